import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from headpose.geometry.crop import Crop, Window
from headpose.inference import pixels

CROP = Crop(32, 1.3, 0.05)
SMOOTH = cv2.resize(np.random.default_rng(0).integers(0, 256, (8, 10, 3), np.uint8), (641, 483))


@given(st.floats(-200, 800), st.floats(-200, 700), st.floats(5, 300), st.floats(-np.pi, np.pi))
def test_the_quick_cut_is_the_crop_of_training(x, y, size, turn):
    quick, exact = pixels.cut(SMOOTH, CROP, window := Window(x, y, size, turn)), CROP.cut(SMOOTH, window)
    assert np.median(np.abs(quick.astype(int) - exact)) <= 1 and abs(quick.mean() - exact.mean()) < 6


@given(st.floats(60, 2000), st.floats(-np.pi, np.pi))
def test_fine_stripes_do_not_alias(size, turn):
    stripes = np.zeros((600, 600, 3), np.uint8)
    stripes[:, ::2] = 200
    assert np.abs(pixels.cut(stripes, CROP, Window(300, 300, size, turn))[15:18, 15:18] - 100.0).max() < 3


@given(st.integers(1, 9), st.integers(1, 9), st.floats(1, 1e6))
def test_any_window_can_be_cut_from_any_image(height, width, size):
    assert pixels.cut(SMOOTH[:height, :width], CROP, Window(3, 3, size)).shape == (32, 32, 3)


def test_only_a_dark_picture_is_lit():
    assert pixels.lit(SMOOTH) is SMOOTH
    assert abs(np.percentile(pixels.lit(SMOOTH // 10), 90) - pixels.LIT) < 10
