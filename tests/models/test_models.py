import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from safetensors.torch import save_file
from scipy.spatial.transform import Rotation

from headpose.errors import HeadposeError
from headpose.geometry import rotations
from headpose.models import lwposr
from headpose.models.backbones import timm_key
from headpose.models.error_head import ErrorHead
from headpose.models.geometry import project
from headpose.models.losses import LOSSES, orthogonality
from headpose.models.network import PoseNetwork, check_choices
from headpose.models.onnx_export import write_onnx
from headpose.models.representations import REPRESENTATIONS
from headpose.study.compose import compose
from headpose.study.params import parse_study
from headpose.study.settings import Settings

numbers = st.floats(-1e4, 1e4, width=32) | st.sampled_from([0.0, 1.0, -1.0, 2.0**-24])
FACES = np.random.default_rng(0).integers(0, 256, (5, 32, 32, 3), dtype=np.uint8)


def matrices(*angles):
    return torch.tensor(rotations.from_euler(angles), dtype=torch.float32)


def network(**settings):
    return PoseNetwork(Settings(**{"weights": "random"} | settings))


@pytest.mark.parametrize("name", REPRESENTATIONS)
@given(outputs=arrays(np.float32, (1, 9), elements=numbers))
def test_any_output_gives_a_rotation(name, outputs):
    representation = REPRESENTATIONS[name]
    matrix = representation.to_matrix(torch.tensor(outputs[:, : len(representation.frontal)]))
    rotation = project(matrix) if representation.svd or not representation.is_rotation else matrix
    assert torch.allclose(rotation @ rotation.mT, torch.eye(3), atol=1e-4)
    assert torch.det(rotation).item() == pytest.approx(1, abs=1e-4)


def test_each_representation_means_what_its_name_says():
    turn = Rotation.from_matrix(expected := rotations.from_euler([40, -20, 10]))
    outputs = {
        "svd9": expected.ravel(),
        "vectors": expected.ravel(),
        "sixd": [*2 * expected[:, 0], *expected[:, 1] + expected[:, 0]],
        "quaternion": -3 * turn.as_quat(),
        "euler": np.radians([40, -20, 10]),
    }
    for name, representation in REPRESENTATIONS.items():
        both = torch.tensor(np.array([outputs[name], representation.frontal]), dtype=torch.float32)
        assert np.allclose(representation.to_matrix(both), [expected, np.eye(3)], atol=1e-6), name


def test_loss_values():
    predicted, true = matrices([30, 0, 0]), matrices([0, 0, 0])
    assert LOSSES["geodesic"](predicted, true).item() == pytest.approx(np.radians(30))
    assert LOSSES["l2"](predicted, true).item() == pytest.approx(4 * (1 - np.cos(np.radians(30))) / 9)
    assert LOSSES["mae"](predicted, true).item() == pytest.approx(10, abs=1e-3)
    assert LOSSES["mae"](matrices([87, 5, 5]), matrices([93, 5, 5])).item() == pytest.approx(2, abs=1e-2)
    sheared = torch.tensor([[[1, 0.5, 0], [0, 1, 0], [0, 0, 1.0]]])
    assert orthogonality(sheared).item() == pytest.approx(2 * 0.5**2)
    assert (
        LOSSES["mae_ortho"](sheared, true) - LOSSES["mae"](project(sheared), true)
    ).item() == pytest.approx(0.25)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    "output",
    [
        np.eye(3),
        np.diag([-1, 1, -1]),
        np.diag([1, 1, -1]),
        np.zeros((3, 3)),
        [[0, 0, 1], [0, 1, 0], [-1, 0, 0]],
    ],
    ids=["zero error", "180 degrees", "reflection", "singular", "profile"],
)
def test_gradients_are_finite(loss, output):
    matrix = torch.tensor(np.array([output]), dtype=torch.float32, requires_grad=True)
    LOSSES[loss](project(matrix), torch.eye(3)[None]).sum().backward()
    assert matrix.grad.isfinite().all()


def test_sizes_are_the_published_ones():
    parameters, operations = network().count()
    assert round(parameters / 1e6, 3) == 20.189
    assert operations / 1e9 == pytest.approx(2.901, rel=0.025)  # THOP also counts batch norm
    shipped = parse_study(compose("paper"), "params.yaml").variants["sixdrepnet"]
    parameters, operations = PoseNetwork(shipped.model_copy(update={"weights": "random"})).count()
    three_more_outputs = 3 * (2048 + 1)  # the published count is that of nine outputs, not six
    assert (
        round(parameters / 1e6, 3) == 43.746 and round((parameters + three_more_outputs) / 1e6, 3) == 43.752
    )
    assert operations / 1e9 == pytest.approx(9.844, rel=0.01)
    assert 0.12e6 < network(backbone="lwposr", representation="euler", image_size=64).count()[0] < 0.16e6


def test_only_the_sine_embedding_breaks_permutation_equivariance():
    torch.manual_seed(0)
    encoder, features, order = lwposr.Encoder(side=4), torch.randn(2, 32, 4, 4), torch.randperm(16)

    def shuffle(maps):
        return maps.flatten(2)[..., order].reshape(maps.shape)

    assert not torch.allclose(encoder(shuffle(features)), shuffle(encoder(features)), atol=1e-3)
    encoder.position.zero_()
    assert torch.allclose(encoder(shuffle(features)), shuffle(encoder(features)), atol=1e-5)


def test_sine_embedding_follows_the_supplement():
    at_row_1_column_3 = lwposr.sine_embedding(4, 8, channels=8)[1 * 8 + 3]
    phases = 2 * np.pi * np.array([1 / 4, 1 / 4 / 100, 3 / 8, 3 / 8 / 100])
    assert np.allclose(at_row_1_column_3, np.stack([np.sin(phases), np.cos(phases)], 1).ravel(), atol=1e-6)


@pytest.mark.parametrize("representation", REPRESENTATIONS)
def test_lwposr_exports_with_every_representation(representation, tmp_path):
    model = network(backbone="lwposr", representation=representation, image_size=32)
    for parameter in model.backbone.get_classifier().parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    write_onnx(model, FACES, tmp_path / "model.onnx")  # traced with two faces, checked with five
    assert (tmp_path / "model.onnx").stat().st_size > 4 * 0.09e6


def test_an_export_that_differs_from_torch_fails(tmp_path):
    class DependsOnTheBatch(torch.nn.Module):
        def forward(self, images):
            return images.flatten(1)[:, :9] * (int(images.shape[0]) - 2)

    model = network(backbone="lwposr", image_size=32)
    model.backbone, model.error_head = DependsOnTheBatch(), ErrorHead(9)
    with pytest.raises(HeadposeError, match="differs from torch"):
        write_onnx(model, FACES, tmp_path / "model.onnx")


def test_local_weights_fill_all_but_the_head(tmp_path):
    source = network(backbone="resnet18", representation="euler").backbone
    save_file(source.state_dict(), file := tmp_path / "weights.safetensors")
    assert torch.equal(
        network(backbone="resnet18", weights=str(file)).backbone.conv1.weight, source.conv1.weight
    )
    with pytest.raises(HeadposeError, match="does not fit"):
        network(backbone="resnet34", weights=str(file))
    torch.save(source.state_dict(), file)
    with pytest.raises(HeadposeError, match="not a safetensors file"):
        network(backbone="resnet18", weights=str(file))


def test_the_repvgg_authors_names_map_onto_the_backbone():
    names = network(backbone="repvgg_b1g2").backbone.state_dict()
    theirs = ["stage0.rbr_dense.conv.weight", "stage3.15.rbr_identity.bias", "stage4.0.rbr_1x1.bn.weight"]
    assert all(timm_key(name) in names for name in theirs)


def test_a_failed_download_is_an_error_and_never_a_random_start(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(HeadposeError, match=r"could not be downloaded.*safetensors"):
        network(backbone="resnet18.a1_in1k", weights="pretrained")


@pytest.mark.parametrize(
    ("representation", "loss"), [("vectors", "geodesic"), ("vectors", "mae"), ("sixd", "mae_ortho")]
)
def test_senseless_pairings_are_refused(representation, loss):
    with pytest.raises(HeadposeError, match="does not go with"):
        check_choices(Settings(representation=representation, loss=loss))
