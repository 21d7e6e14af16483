"""How `grid.sweep` multiplies the grid, and names what it makes."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headpose.errors import HeadposeError
from headpose.study.params import parse_study

STUDY = """
name: study
datasets: {heads: {render: {count: 9}}, more: {render: {count: 9, seed: 1}}}
protocols: {p: {train: [heads], test: [heads]}}
variants: {a: {head_lr: 0.5}, b: {loss: l2}}
grid: {protocols: [p], variants: [a, b], seeds: [0, 1], sweep: {%s}}
"""


def swept(text):
    return parse_study(STUDY % text, "params.yaml")


def test_without_a_sweep_an_arm_is_its_variant():
    assert [(job.name, job.arm, job.swept) for job in swept("").jobs[1:3]] == [
        ("p-a-1", "a", {}),
        ("p-b-0", "b", {}),
    ]


def test_lists_multiply_the_grid_and_replace_a_variants_own_value():
    study = swept("head_lr: [1e-5, 4e-3], mirror: [true, false], extra_data: [[], [more]]")
    assert len({job.name for job in study.jobs}) == 2 * 2 * 8
    job = study.job("p-a-head_lr=1e-05-mirror=false-extra_data=more-1")
    assert job in study.jobs and (job.variant, job.seed) == ("a", 1)
    assert job.swept == {"head_lr": 1e-5, "mirror": False, "extra_data": ["more"]}
    assert (job.settings.head_lr, job.settings.mirror) == (1e-5, False)
    assert study.used_datasets == ["heads", "more"]


def test_tied_settings_take_each_value_together():
    arms = swept("backbone_lr+head_lr: [1e-3, 1]").arms
    assert [(arm.settings.backbone_lr, arm.settings.head_lr) for arm in arms.values()] == [
        (1e-3, 1e-3),
        (1, 1),
    ] * 2
    assert arms["b-backbone_lr+head_lr=1"].swept == {"backbone_lr": 1.0, "head_lr": 1.0}


def test_an_arm_is_compared_with_the_baseline_at_the_same_values():
    study = swept("turn: [0, 10]")
    assert {arm: study.baseline_of(arm) for arm in study.arms} == {
        "a-turn=0": None,
        "a-turn=10": "a-turn=0",
        "b-turn=0": "a-turn=0",
        "b-turn=10": "a-turn=10",
    }


@given(st.lists(st.text(max_size=300), min_size=2, max_size=4, unique=True))
def test_any_text_gives_names_that_are_safe_short_and_distinct(values):
    params = swept("").model_dump()
    params["grid"]["sweep"] = {"init_from": values, "teacher": values, "weights": values[:1]}
    study = type(swept("")).model_validate(params)
    assert len({job.name.lower() for job in study.jobs}) == 4 * len(values) ** 2
    for job in study.jobs:
        assert re.fullmatch(r"[a-z0-9_.+=-]{1,100}", job.name) and study.job(job.name) == job


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ("head_lrr: [1]", 'grid.sweep: "head_lrr" is not a setting. Did you mean "head_lr"?'),
        ("head_lr: 0.1", "grid.sweep.head_lr: 0.1 should be a list"),
        ("head_lr: []", "grid.sweep.head_lr: [] is not possible"),
        ("head_lr: [0.1, 7]", "grid.sweep.head_lr: 7 is not possible"),
        ("head_lr: [1e-3, 0.001]", "0.001 is listed twice"),
        ("turn: [1, 1.0]", "1 is listed twice"),
        ("head_lr: [0.1], backbone_lr+head_lr: [0.1]", '"head_lr" is swept twice'),
        ("optimizer: [adam, muno]", 'Did you mean "muon"?'),
        ("device: [cpu, cuda]", "changes no result"),
        ("crop_scale: [1, 3]", "a-crop_scale=3: with its shifts"),
        ("extra_data: [more]", "should be a list"),
        ("extra_data: [[mor]]", 'Did you mean "more"?'),
        ("extra_data: [[heads]]", 'already uses "heads"'),
        (", ".join(f"{key}: {[*range(99)]}" for key in ("turn", "clip", "epochs")), "10,000 is the most"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(sweep, message):
    with pytest.raises(HeadposeError) as error:
        swept(sweep)
    assert message in str(error.value) and "\n" not in str(error.value)
