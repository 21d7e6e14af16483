"""`dvc add` and `dvc push` on one side, and a pod's fetch on the other."""

import re
import shutil

import pytest
from driving import IMAGE, Compiled, pipelines, shell, with_own_data
from support import Workspace

from headpose.errors import HeadposeError
from headpose.kubeflow.capture import capture
from headpose.kubeflow.objects import md5_of, object_key
from headpose.kubeflow.snapshot import RemoteFiles
from headpose.stages.plan import LocalFiles
from headpose.storage.buckets import Bucket

NOWHERE = "http://127.0.0.1:1"


@pytest.fixture(scope="module")
def pushed_once(tmp_path_factory, heads):
    study = with_own_data(tmp_path_factory.mktemp("pushed") / "study", heads, 6)
    (study.root / "data" / "images" / "unnamed.txt").write_text("no row names this")
    shell(study.root, "dvc remote add -d data remote && dvc add data/labels.csv data/images && dvc push")
    return study


@pytest.fixture
def pushed(pushed_once, tmp_path):
    return Workspace(shutil.copytree(pushed_once.root, tmp_path / "study"))


def in_a_pod(study, folder):
    return RemoteFiles(capture(study.project, study.project.params, "compile"), folder)


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.suffix in (".jpg", ".csv")
    }


def refusal(study):
    outcome = pipelines("submit", "--project", study.root, "--host", NOWHERE, "--image", IMAGE)
    assert outcome.status == 1
    return outcome.err


def test_a_pod_gets_the_table_and_its_images_even_if_no_one_has_pulled_them(pushed, tmp_path):
    expected = contents(pushed.root / "data")
    shutil.rmtree(pushed.root / "data" / "images")
    (pushed.root / "data" / "labels.csv").unlink()
    in_a_pod(pushed, tmp_path / "pod").fetch_dataset(pushed.study.datasets["mine"])
    assert contents(tmp_path / "pod" / "data") == expected
    assert len(expected) == 7
    assert not (tmp_path / "pod" / "data" / "images" / "unnamed.txt").exists()


def test_a_damaged_object_is_refused(pushed, tmp_path):
    image = next((pushed.root / "data" / "images").glob("*.jpg"))
    stored = pushed.root / "remote" / object_key(md5_of(image))
    stored.unlink()
    stored.write_bytes(b"rot")
    with pytest.raises(HeadposeError, match=f"{image.name}, does not match its hash"):
        in_a_pod(pushed, tmp_path / "pod").fetch_dataset(pushed.study.datasets["mine"])


@pytest.mark.parametrize("path", ["data/labels.csv", "data/images"])
def test_a_pod_gives_a_dataset_the_laptops_hash_and_a_changed_image_must_be_added_again(
    pushed, tmp_path, path
):
    def hashes():
        readers = LocalFiles(pushed.project), in_a_pod(pushed, tmp_path / "pod")
        return {reader.describe("mine", pushed.study.datasets["mine"])[1] for reader in readers}

    pushed.edit({"datasets.mine.path": path})
    image = min((pushed.root / "data" / "images").glob("*.jpg"))
    image.write_bytes(image.read_bytes() + b" ")
    (image.parent / "labels.csv").write_text(f"image,yaw,pitch,roll\n{image.name},1,2,3\n")
    assert "Run: dvc add data/images && dvc push" in Compiled.of(pushed.root).warnings
    shell(pushed.root, "dvc add data/images && dvc push")
    assert len(hashes()) == 1


def test_data_that_dvc_does_not_track_is_refused_by_submit_and_noted_by_compile(pushed):
    (pushed.root / "data" / "images.dvc").unlink()
    assert "names 6 images that DVC does not track" in refusal(pushed)
    (pushed.root / "data" / "labels.csv.dvc").unlink()
    assert "Run: dvc add data/labels.csv" in refusal(pushed)
    assert "Run: dvc add data/labels.csv" in Compiled.of(pushed.root).warnings


@pytest.mark.cluster
def test_submit_checks_s3_with_dvcs_own_credentials_and_keeps_them_out_of_the_pipeline(own_data, s3):
    settings = {"endpointurl": "AWS_ENDPOINT_URL", "access_key_id": "AWS_ACCESS_KEY_ID"}
    settings["secret_access_key"] = "AWS_SECRET_ACCESS_KEY"
    shell(own_data.root, "dvc remote add -d data s3://team/checked && dvc add data/labels.csv data/images")
    for key, name in settings.items():
        shell(own_data.root, f"dvc remote modify --local data {key} {s3[name]}")
    assert re.search(r"s3://team/checked lacks data/\S+ and \d more. Run: dvc push", refusal(own_data))
    shell(own_data.root, "dvc push")
    assert f"Cannot reach {NOWHERE}" in refusal(own_data)  # past the checks
    assert not any(value in Compiled.of(own_data.root).text for value in s3.values())

    image = next((own_data.root / "data" / "images").iterdir())
    Bucket("s3://team/checked").delete(object_key(md5_of(image)))
    assert f"lacks data/images/{image.name}. Run: dvc push" in refusal(own_data)
    shell(own_data.root, "dvc remote modify --local data secret_access_key wrong")
    assert "Check the bucket, AWS_ENDPOINT_URL and the credentials" in refusal(own_data)
