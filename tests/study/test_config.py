import subprocess
import tomllib

import pytest
from support import ROOT, fail, succeed

from headpose.cli.main import STUDIES
from headpose.errors import HeadposeError
from headpose.stages.dvc_yaml import dvc_yaml
from headpose.study.compose import PRESETS, compose
from headpose.study.params import load_study, parse_study


@pytest.mark.parametrize("name", STUDIES)
def test_every_study_is_valid_and_only_the_ablation_has_several_seeds(name):
    assert parse_study(compose(name), name).grid.seeds == ([0, 1, 2] if name == "ablation" else [0])


def test_the_checkout_is_the_demo_that_init_writes():
    assert (ROOT / "params.yaml").read_text() == compose("demo")
    assert (ROOT / "dvc.yaml").read_text() == dvc_yaml()
    assert {*(PRESETS / "gitignore").read_text().split("\n")} <= {
        *(ROOT / ".gitignore").read_text().split("\n")
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  epochs:", "  epoch:", 'defaults: "epoch" is not a key here. Did you mean "epochs"?'),
        ("epochs: 30", "epochs: 0", "defaults.epochs: 0 is not possible"),
        ("schedule: step", "schedule: onecycle", 'Did you mean "one_cycle"?'),
        ("l2: {loss: l2}", "l2: {los: l2}", 'variants.l2: "los" is not a key here. Did you mean "loss"?'),
        ("l2: {loss: l2}", "L2-loss: {}", 'as in "l2_loss"'),
        ("[paper, l2,", "[papre, l2,", 'grid.variants: "papre" is not defined. Did you mean "paper"?'),
        ("seeds: [0]", "seeds: 0", "should be a list"),
        ("seeds: [0]", "seeds: [0, 0]", "listed twice"),
        ("name: headpose", "name: $(reboot)", "is not a name"),
        ("crop_scale: 1.8", "crop_scale: 3", "Lower crop_scale"),
        ("format: 1", "format: 2", "format"),
        ("name: headpose", "name: [", "not valid YAML"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(old, new, message):
    with pytest.raises(HeadposeError) as error:
        parse_study(compose("paper").replace(old, new), "params.yaml")
    assert message in str(error.value) and "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("loss", "geodesik", 'Did you mean "geodesic"?'),
        ("backbone", "resnet18.a1_inlk", 'Did you mean "resnet18.a1_in1k"?'),
        ("backbone", "networks.py:tinny", 'Did you mean "tiny"?'),
        ("loss", "absent.py:loss", "no file absent.py"),
        ("representation", "vectors", "does not go with"),
    ],
)
def test_plan_refuses_a_wrong_choice(workspace, key, value, message):
    workspace.edit({f"variants.brief.{key}": value})
    assert message in workspace.failing_stage("plan")


def test_init_applies_changes_commits_and_overwrites_nothing(tmp_path):
    changes = [
        "--set=epochs=3",
        "--set=backbone_lr=1e-3",
        "--set=grid.seeds=[0, 1]",
        "--set=variants.l2.epochs=5",
    ]
    succeed(
        "init", "new", "--study=paper", "--data=biwi=my data", "--data=aflw2000=new/a", *changes, cwd=tmp_path
    )
    study = load_study(tmp_path / "new/params.yaml")
    assert {job.settings.backbone_lr for job in study.jobs} == {1e-3}
    assert (study.variants["lwposr"].epochs, study.variants["l2"].epochs, study.grid.seeds) == (3, 5, [0, 1])
    assert (study.datasets["biwi"].path, study.datasets["aflw2000"].path) == (str(tmp_path / "my data"), "a")
    assert subprocess.check_output(["git", "status", "--short"], cwd=tmp_path / "new") == b""
    assert "--force" in fail("init", tmp_path / "new")
    said = fail("stage", "plan", cwd=tmp_path / "new")
    assert "300W-LP.zip from http" in said and str(tmp_path / "new/data/300W_LP") in said
    succeed("init", tmp_path / "new", "--force")
    assert "heads" in load_study(tmp_path / "new/params.yaml").datasets


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--set=epoch=1", '"epochs"?'),
        ("--set=epochs=-1", "not possible"),
        ("--data=head=x", '"heads"?'),
        ("--set=x", "="),
    ],
)
def test_a_wrong_init_exits_2_and_writes_nothing(tmp_path, option, message):
    assert message in fail("init", tmp_path / "new", option, status=2)
    assert not (tmp_path / "new").exists()


def test_status_sizes_up_a_new_project_and_says_that_it_guesses(tmp_path):
    succeed("init", tmp_path, "--set=grid.sweep.turn=[0, 10]", "--set=grid.seeds=[0, 1, 2]")
    files = {*tmp_path.rglob("*")}
    said = succeed("status", "--jobs=2", cwd=tmp_path).out
    assert "demo-small-turn=10, 3 seeds" in said and "12 of 12 jobs would train" in said
    assert "`headpose run --jobs 2`" in said and "rough guess" in said and "would stop" not in said
    assert {*tmp_path.rglob("*")} == files
    assert "1 or more" in fail("run", "--jobs=0", cwd=tmp_path, status=2)
    assert "headpose init" in fail("status", cwd=tmp_path / ".dvc")


def test_the_version_is_the_packages():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert succeed("--version").out == f"headpose {declared}\n"


def test_dvc_reads_the_checkouts_pipeline():
    assert "train@demo-paper-0" in subprocess.check_output(
        ["dvc", "stage", "list", "--all"], cwd=ROOT, text=True
    )
