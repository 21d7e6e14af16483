import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat, savemat
from scipy.spatial.transform import Rotation

from headpose.datasets import shards
from headpose.datasets.face_alignment import read_label
from headpose.datasets.formats import list_dataset
from headpose.datasets.preparation import prepare_listing
from headpose.errors import HeadposeError
from headpose.geometry import rotations
from headpose.inference.sources import GivenBoxes, Source
from headpose.storage import images
from headpose.study.dataset import Dataset


def prepared(path, folder, **options):
    prepare_listing("data", list_dataset(path), Dataset(path=str(path), **options), folder)
    return shards.read_labels(folder)


def content(path):
    return [(each.name, each.subject, each.split, each.read_label()) for each in list_dataset(path).samples]


@pytest.fixture(scope="module")
def aflw2000(real_data):
    """The samples within the protocol's range, with their labels and MATLAB fields."""
    read = [
        (each.read_label(), loadmat(each.label_file)) for each in list_dataset(real_data / "AFLW2000").samples
    ]
    return [(label, fields) for label, fields in read if max(map(abs, label.angles)) <= 99]


def test_aflw2000_labels_agree_with_its_3d_landmarks(aflw2000):
    assert len(aflw2000) == 1969
    seen = []
    for _, fields in aflw2000:
        points = fields["pt3d_68"].T * [1, 1, -1]  # its z points at the camera
        across, down = points[45] - points[36], points[8] - points[27]  # eye to eye, and nose bridge to chin
        seen.append(Rotation.align_vectors([across, down], np.eye(3)[:2], weights=[np.inf, 1])[0].as_matrix())

    def disagreement(signs):
        """A chin sits a few degrees behind the nose bridge, so take the mean offset out."""
        offsets = rotations.from_euler([np.multiply(label.angles, signs) for label, _ in aflw2000]).mT @ seen
        return rotations.geodesic(offsets, rotations.project(offsets.mean(axis=0))).mean()

    assert disagreement([1, 1, 1]) < 4
    assert all(disagreement(signs) > 15 for signs in 1 - 2 * np.eye(3))


def test_the_mean_faces_box_frames_like_real_landmarks(aflw2000, tmp_path):
    gaps = []
    for label, fields in aflw2000[:300]:
        savemat(tmp_path / "pose.mat", {"Pose_Para": fields["Pose_Para"]})
        gaps.append(np.abs(read_label(str(tmp_path / "pose.mat")).box - label.box) / label.box[2:].mean())
    assert (np.median(gaps, axis=0) < 0.06).all()


def test_300w_lp_as_it_unpacks(real_data, tmp_path):
    root = tmp_path / "my data" / "300W_LP"
    for folder in "AFW", "AFW_Flip", "HELEN":
        shutil.copytree(real_data / "300W_LP" / folder, root / folder, copy_function=shutil.copyfile)
    for clutter in "landmarks/AFW/a_pts.mat", "Code/Model.mat", "../__MACOSX/a.jpg", "._a.jpg", ".DS_Store":
        (root / clutter).parent.mkdir(parents=True, exist_ok=True)
        (root / clutter).write_text("clutter")
    (tmp_path / "link").symlink_to(root.parent)
    labels = prepared(tmp_path / "link", tmp_path / "out").set_index("name")
    assert len(labels) == 64 and (labels.dropped == "").all()
    face, twin = (labels.loc[f"300W_LP/{folder}/AFW_134212_1_0.jpg"] for folder in ("AFW", "AFW_Flip"))
    assert face.subject == twin.subject
    assert face.yaw == pytest.approx(-twin.yaw, abs=2)


def test_biwi_angles_agree_with_its_binary_labels_and_the_sitter_is_found(real_data, tmp_path):
    labels = prepared(real_data / "BIWI", tmp_path)
    binary = np.array(
        [np.fromfile(path, np.float32) for path in sorted(real_data.glob("BIWI/01/*_pose.bin"))]
    )
    assert np.allclose(
        shards.matrices(labels), Rotation.from_euler("xyz", binary[:, 3:], True).as_matrix(), atol=1e-4
    )
    assert (labels.dropped == "").all() and labels.width.between(50, 120).all()


def test_biwi_skips_bystanders_and_counts_empty_and_doubled_frames_once(real_data, tmp_path):
    frame = images.decode((real_data / "BIWI/01/frame_00166_rgb.png").read_bytes())
    elsewhere = np.roll(frame, -220, axis=1)
    frames = {
        "hpdb/02": np.hstack([elsewhere[:, :240], frame[:, 240:]]),
        "hpdb/04": elsewhere,
        "hpdb/21": 0 * frame,
    }
    for video, image in (frames | {"z_copy/02": frame}).items():
        (tmp_path / "biwi" / video).mkdir(parents=True)
        (tmp_path / "biwi" / video / "frame_00001_rgb.png").write_bytes(images.encode(image, ".png"))
        (tmp_path / "biwi" / video / "frame_00001_depth.bin").write_bytes(b"depth")
        shutil.copyfile(
            real_data / "BIWI/01/frame_00166_pose.txt", tmp_path / "biwi" / video / "frame_00001_pose.txt"
        )
    labels = prepared(tmp_path / "biwi", tmp_path / "out")
    assert labels.dropped.tolist() == ["", "no face", "no face"] and labels.x[0] > 280
    assert labels.held_out.tolist() == [False, True, False]
    assert labels.subject[0] == labels.subject[2]


TABLE = pd.DataFrame(
    {"image": ["a/é 1.jpg", "a/2.jpg"], "yaw": [1.5, -20.25], "pitch": [0.0, 3.125], "roll": [-4.0, 5.5]}
    | {"subject": ["Ann", "Bo"], "split": ["train", "test"]}
)


@given(
    st.permutations([*TABLE, "note"]),
    st.sampled_from([(",", "."), (",", ","), (";", ","), ("\t", "."), ("\t", ",")]),
    st.sampled_from([str, str.upper, " {} ".format]),
    st.sampled_from(["", "\ufeff", "Poses; lab 2, spring\n\n", "sep=;\n"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["/", "\\"]),
)
def test_a_label_file_reads_the_same_however_it_is_saved(
    tmp_path_factory, columns, marks, case, top, end, slash
):
    folder = tmp_path_factory.mktemp("labels")
    TABLE.to_csv(folder / "clean.csv", index=False)
    table = TABLE.assign(
        note='a, "b"; c', image=TABLE.image.str.replace("/", slash), split=TABLE.split.map(case)
    )
    text = table[columns].rename(columns=case).to_csv(index=False, sep=marks[0], decimal=marks[1])
    (folder / "saved.csv").write_bytes((top + text + marks[0] * 3 + "\n").replace("\n", end).encode())
    assert content(folder / "saved.csv") == content(folder / "clean.csv")


@given(
    st.lists(
        st.sampled_from(["Hélène", "Søren", "Muñoz", "Zoë", "Œuvre", "Ann", "9f8a7c"]), min_size=1, max_size=4
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([0, 3000]),
)
def test_excels_encodings_give_the_same_names(tmp_path_factory, names, encoding, plain_rows):
    names = ["x"] * plain_rows + names + ["y"] * (plain_rows // 7)
    table = pd.DataFrame({"image": [f"{name}/1.jpg" for name in names], "yaw": 1, "pitch": 2, "roll": 3})
    table.to_csv(
        path := tmp_path_factory.mktemp("labels") / "labels.txt", index=False, sep="\t", encoding=encoding
    )
    assert [sample.name for sample in list_dataset(path).samples] == table.image.tolist()


@pytest.mark.parametrize("row", ["a;1;2;3;1,200;5;90;90", "a;1,5;2;3;1.200;5;90;90"])
def test_a_mark_that_could_mean_thousands_is_not_guessed(tmp_path, row):
    (tmp_path / "labels.csv").write_text(f"image;yaw;pitch;roll;x;y;width;height\n{row}")
    with pytest.raises(ValueError, match="thousands"):
        content(tmp_path / "labels.csv")


def test_a_name_whose_accents_a_mac_has_split_finds_its_image(tmp_path):
    (image := tmp_path / "\u00e9.jpg").touch()
    (table := tmp_path / "labels.csv").write_text(
        "image,yaw,pitch,roll,x,y,width,height\ne\u0301.jpg,1,2,3,4,5,60,70"
    )
    assert list_dataset(table).samples[0].image == str(image)
    assert GivenBoxes(table, [source := Source(str(image), "")])(source, 0, (99, 99)).tolist() == [
        [4, 5, 60, 70]
    ]


def test_an_excel_workbook_reads_like_its_csv(tmp_path):
    TABLE.to_csv(tmp_path / "labels.csv", index=False)
    with pd.ExcelWriter(tmp_path / "labels.xlsx") as workbook:
        pd.DataFrame({"about": ["notes"]}).to_excel(workbook, sheet_name="notes")
        TABLE.to_excel(workbook, sheet_name="poses", index=False, startrow=2, startcol=1)
    assert content(tmp_path / "labels.xlsx") == content(tmp_path / "labels.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "no column image"),
        (b'image,yaw,pitch,roll,note\na,1,2,3,"tall\nb,1,2,3,\n', "row 2 is never closed"),
        (b"image,yaw,pitch\na,1,2", "no column roll"),
        (b"image,yaw,pitch,roll\n", "no rows"),
        (b"image,yaw,Yaw,pitch,roll\na,1,1,2,3", 'two columns named "yaw"'),
        (b"image,yaw,pitch,roll,x,y,w,h\na,1,2,3,4,5,6,7", "width and height"),
        (b"image,yaw,pitch,roll,split\na,1,2,3,tets", 'row 2: split is "tets"'),
    ],
)
def test_a_faulty_label_file_names_its_fault(tmp_path, text, message):
    (tmp_path / "labels.csv").write_bytes(text)
    with pytest.raises(HeadposeError, match=message):
        list_dataset(tmp_path / "labels.csv")
