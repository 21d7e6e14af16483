"""What the report says of studies whose truth is known."""

import re
from dataclasses import replace

import numpy as np
import pytest
from evaluation.made_up import FULL, RATES, Faces, ablation, by_rate, made_up, paper, reported

from headpose.evaluation.report import plots, study_tables
from headpose.evaluation.report.answer import answer, detectable
from headpose.evaluation.report.comparisons import compare
from headpose.evaluation.report.markdown import markdown
from headpose.evaluation.report.paper_tables import ORIGINALS, beside
from headpose.evaluation.report.standings import Standings
from headpose.evaluation.report.table import Cell, Column, Row, Table, error_cell, mark_best
from headpose.evaluation.statistics import Difference
from headpose.geometry import rotations


def study(root, variants, error, faces=FULL, **grid):
    return Standings(
        made_up(root, {"heads": faces}, {"own": ["heads", "heads"]}, variants, error, **grid), "own"
    )


def opening(standings):
    """Return the champion, and all that is said of it."""
    found = answer(standings, {name: compare(standings, name) for name in standings.datasets})
    statements = [*found.findings[0].statements, *found.caveats]
    return found.champion, " ".join(
        [found.swept, *found.reasons, *(f"{lead} {rest}" for _, lead, rest in statements)]
    )


def test_real_differences_are_told_from_noise_with_the_size_that_would_have_shown(tmp_path):
    champion, said = opening(Standings(ablation(tmp_path), "full"))
    assert champion in ("svd9", "sixd", "svd9_l2")
    assert re.search(r"Worse than svd9: quaternion by \S+ \(95% interval \S+ to \S+\) and euler by", said)
    assert (
        "Not told apart from svd9: svd9_l2 and sixd. The study would have seen a difference of about 0."
        in said
    )
    assert "seed" not in said.partition("°")[2]


def test_a_wide_range_of_what_would_have_shown_names_its_ends():
    gaps = {name: Difference(0, size, 1, size, 9) for name, size in {"a": 0.3, "b": 9.5, "c": 0.2}.items()}
    assert detectable(gaps) == "0.20° (c) to 9.50° (b)"
    del gaps["b"]
    assert detectable(gaps) == "0.20° to 0.30°"


def test_validation_chooses_though_the_test_set_prefers_another(tmp_path):
    results = study(tmp_path, {"a": {}, "b": {}}, lambda job, _: {"a": 5, "b": 8}[job.variant]).results
    a, b = results.done
    done = [a, replace(b, card=replace(b.card, validation_geodesic=1.0))]
    standings = Standings(replace(results, done=done), "own")
    champion, said = opening(standings)
    assert champion == "b" and "Worse than a, for this seed: b by" in said
    assert "One seed compares trained models, not their recipes." in said
    table = markdown(study_tables.error_table(standings))
    assert "| b ★ | **1.00** |" in table and f"**{a.scores['heads']['geodesic']:.2f}**" in table


def test_a_sweep_has_its_values_in_columns_and_its_best_and_its_divergence_marked(tmp_path):
    standings = study(tmp_path, {"small": {}}, by_rate, sweep={"head_lr": RATES[::-1]})
    table, (_, said) = markdown(study_tables.error_table(standings)), opening(standings)
    assert "| Variant | head_lr | Seeds |" in table
    assert "| small ★ | 0.003 | 1 | **" in table and "| small | 0.03 | diverged | – |" in table
    assert said.startswith("head_lr=0.003 ") and "1 job diverged: head_lr=0.03." in said
    assert "than head_lr=0.01" in said  # the first that has a result
    assert "try beyond" not in said


def test_swept_variants_meet_each_at_its_own_best_rate(tmp_path):
    def error(job, _):
        best = {"a": RATES[0], "b": RATES[1]}[job.variant]
        return None if job.settings.head_lr == RATES[2] else 5 if job.settings.head_lr == best else 9

    standings = study(tmp_path, {"a": {}, "b": {}}, error, seeds=range(3), sweep={"head_lr": RATES[:3]})
    (leading,) = (each for each in compare(standings, "heads") if each.leads)
    assert (leading.entry.label, leading.baseline.label) == ("b, head_lr=0.001", "a, head_lr=0.0003")
    _, said = opening(standings)
    assert "Not told apart from a: b." in said and "12 jobs" not in said
    assert "6 jobs diverged: every job with head_lr=0.003." in said
    assert "The lowest head_lr tried is the best for a: try beyond 0.0003." in said


def test_the_survivors_of_a_diverged_arm_are_never_the_best(tmp_path):
    def error(job, _):
        return 6 if job.variant == "steady" else None if job.seed else 4

    standings = study(tmp_path, {"steady": {}, "wild": {}}, error, seeds=range(3))
    champion, said = opening(standings)
    assert champion == "steady" and "wild (2 of 3 seeds). A mean of the seeds that survived flatters." in said
    assert re.search(r"\| wild \| 1 of 3, 2 diverged \|[^*]*$", markdown(study_tables.error_table(standings)))


def test_a_study_in_which_every_job_diverges_has_a_report(tmp_path):
    page = (reported(study(tmp_path, {"a": {}, "b": {}}, lambda *_: None).results) / "index.html").read_text()
    assert "No job has a model." in page and "2 jobs diverged:</b> a and b." in page


def test_one_seed_claims_no_power_over_recipes(tmp_path):
    _, said = opening(study(tmp_path, {"a": {}, "b": {}}, lambda *_: 5))
    assert re.search(r"Not told apart from a, for this seed: b. .* about \S+° between these models", said)


def test_one_person_gives_no_verdict(tmp_path):
    standings = study(tmp_path, {"a": {}, "b": {}}, lambda job, _: 5 + (job.variant == "b"), Faces(3, 1))
    assert "Not compared with a: b. One person gives no interval." in opening(standings)[1]
    assert "nan" not in (reported(standings.results) / "tables.md").read_text()


@pytest.mark.parametrize(("start", "champion"), [(6, "tuned"), (3, "the starting model of tuned")])
def test_fine_tuning_is_shown_against_its_starting_model(tmp_path, start, champion):
    standings = study(tmp_path, {"tuned": {"init_from": "model"}}, lambda *_: 4, start=start)
    found, said = opening(standings)
    before, after = map(float, re.search(r"took the error from (\S+)° to (\S+)°", said).groups())
    assert found == champion and (before, after) == pytest.approx((start, 4), rel=0.15)
    assert ("Fine-tuning helped:" if start > 4 else "Fine-tuning hurt:") in said and "95% interval" in said


def test_substitute_data_is_never_shown_as_a_reproduction(tmp_path):
    results = paper(tmp_path)
    protocols = {name: Standings(results, name) for name in ("p1", "p2")}
    _, third, fourth, _ = (markdown(*beside(original, protocols)) for original in ORIGINALS)
    assert "| Published | 9D-EfficientNet | **2.62** | **2.36** | 2.51 | **2.50** |" in third
    assert "| Ours: partial or substitute data, other recipe, 5,000 training faces | lwposr |" in third
    assert "Not a reproduction: biwi has 200 samples, and BIWI has 15,678." in third
    assert re.findall(r"faces \| (\w+) \|", fourth) == ["l2", "paper"]


def test_a_head_seen_from_behind_has_one_place_whichever_way_its_label_is_written():
    angles = np.array([[150.0, 0, 0], [-170, 0, 20], [10, 0, 175], [0, 60, 0]])
    for written in angles, rotations.other_euler(angles):
        assert pytest.approx(angles) == plots.directions(rotations.from_euler(written)).T


def test_a_tie_is_marked_twice_and_a_lone_row_never():
    rows = [Row(["a"], [error_cell([each])]) for each in (1.001, 1.004, 1.01)]
    assert [row.cells[0].best for row in mark_best(rows)] == [True, True, False]
    assert not mark_best(rows[:1])[0].cells[0].best


def test_markdown_escapes_its_cells():
    table = Table(
        "name", "Title", ["a"], [Column("b")], [Row([r"my_net|<b>[x](y)\ *"], [Cell("1.0", "± 0.1")])]
    )
    assert r"| my_net\|\<b\>[x\](y)\\ \* | 1.0 ± 0.1 |" in markdown(table)
