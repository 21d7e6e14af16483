"""The built-in model's tracks, on films of rendered heads."""

import io

import cv2
import films
import numpy as np
import pandas as pd
import pytest
from films import RATE, Head
from support import succeed

import headpose
from headpose.geometry import rotations
from headpose.inference.recording import video_writer
from headpose.rendering.scene import render_empty, render_pose

ROOM = render_empty(3, 1, 240)
BOARD = Head(render_empty(3, 2, 170), np.ones((170, 170, 1), np.float32))


@pytest.fixture(scope="module")
def estimator():
    return headpose.load()


@pytest.fixture(scope="module")
def people():
    views = render_pose(3, 5, [10, 0, 0]), render_pose(3, 3, [-10, 0, 0])
    return [Head.of(view.image, view.box) for view in views]


def test_a_full_turn_keeps_one_track(estimator):
    pictures, yaws = zip(*films.turning(lambda yaw: render_pose(3, 3, [yaw, 0, 0]).image, 8), strict=True)
    frames = films.watch(estimator.tracker(), pictures)[5:]
    assert [[pose.track for pose in poses] for poses in frames] == [[0]] * len(frames)
    true = rotations.from_euler([[yaw, 0, 0] for yaw in yaws[5:]])
    errors = rotations.geodesic(np.array([pose.matrix for (pose,) in frames]), true)
    assert errors.mean() < 10 and errors.max() < 25


@pytest.mark.parametrize("back_stands", [False, True])
def test_two_who_cross_keep_their_numbers(estimator, people, back_stands):
    frames = films.numbers(estimator.tracker(), films.crossing(ROOM, *people, 2, back_stands))
    assert frames[-1] == frames[8] and frames[8].keys() == {"front", "back"}


def test_a_hidden_head_gives_no_rows_and_keeps_its_number(estimator, people):
    frames = films.numbers(estimator.tracker(), films.passing_thing(ROOM, people[0], BOARD))
    assert frames[8] == frames[-1] == {"head": 0} and frames[round(1.5 * RATE)] == {}


@pytest.mark.parametrize("how", ["cut", "fade", "walk"])
def test_a_head_that_has_gone_leaves_no_ghost(estimator, people, how):
    frames = films.numbers(estimator.tracker(), films.leaving(ROOM, people[0], how))
    assert frames[RATE - 1] == {"head": 0} and not any(frames[2 * RATE :])


@pytest.mark.parametrize("company, seconds", [(False, 0.25), (True, 1)])
@pytest.mark.parametrize("arrival", [11, 27])
def test_a_new_face_is_soon_found(estimator, people, company, seconds, arrival):
    film = films.arriving(ROOM, people[0], arrival, people[1] if company else None)
    assert "guest" in films.numbers(estimator.tracker(), film)[arrival + int(seconds * RATE)]


def test_the_command_track_and_tracker_agree(estimator, people, tmp_path):
    with video_writer(path := tmp_path / "crossing.mp4", RATE) as write:
        for shot in films.crossing(ROOM, *people, 1.5):
            write(shot.image)
    frames, tracker = list(estimator.track(path, fov=60)), estimator.tracker(fov=60)
    by_hand = [
        tracker(cv2.cvtColor(each.image, cv2.COLOR_RGB2BGR), each.time, color="bgr") for each in frames
    ]
    rows = pd.read_csv(io.StringIO(succeed("predict", "builtin", path, "--fov=60").out))
    columns = ["track", "yaw", "pitch", "roll", "confidence", "head_x", "head_y", "head_z"]
    for poses in by_hand, [frame.poses for frame in frames]:
        table = [[getattr(pose, name) for name in columns] for each in poses for pose in each]
        assert len(table) > len(frames) and np.allclose(table, rows[columns], atol=0.1)


def test_time_must_not_run_backwards(estimator):
    tracker = estimator.tracker()
    tracker(ROOM, 1.0, color="rgb")
    with pytest.raises(ValueError, match="new tracker"):
        tracker(ROOM, 0.5, color="rgb")
