import numpy as np
import pytest
from scipy import stats

from benchmarks.intervals import Simulation, called_different
from headpose.evaluation.statistics import Difference, difference, stand_together


@pytest.mark.parametrize(
    "simulation",
    [
        Simulation(people=100, faces=3, seeds=3),
        Simulation(people=4, faces=50, seeds=3),
        Simulation(people=2, faces=50, seeds=3),
        Simulation(people=8, faces=20, seeds=3, by_seed=1),
        Simulation(people=4, faces=50, seeds=1, by_seed=0),
    ],
)
def test_about_5_in_100_equal_variants_are_called_different(simulation):
    assert 0.02 < called_different(simulation.studies(600)) < 0.075


def test_a_difference_that_the_study_would_see_is_found_about_three_times_in_four():
    simulation = Simulation(people=24, faces=10, seeds=3)
    gap = np.median([each.detectable for each in simulation.studies(100)])
    assert 0.68 < called_different(simulation.studies(300, gap)) < 0.86


def test_one_seed_gives_students_paired_test_on_people_however_many_their_frames():
    first, second = np.random.default_rng(0).gamma(4, size=(2, 1, 7))
    found = difference(first.repeat(30, axis=1), second.repeat(30, axis=1), np.arange(7).repeat(30))
    expected = stats.ttest_rel(first[0], second[0])
    assert found.p == pytest.approx(expected.pvalue)
    assert [found.mean - found.margin, found.mean + found.margin] == pytest.approx(
        expected.confidence_interval()
    )


def test_seeds_alone_give_welchs_test():
    first, second = np.array([5.0, 5.4, 5.1]), np.array([4.1, 4.9, 4.2])
    found = difference(np.c_[first].repeat(50, axis=1), np.c_[second].repeat(50, axis=1), np.arange(50))
    expected = stats.ttest_ind(first, second, equal_var=False)
    assert found.p == pytest.approx(expected.pvalue)
    assert found.mean + found.margin == pytest.approx(expected.confidence_interval().high)


def test_the_interval_leaves_out_zero_when_p_is_under_5_in_100():
    found = Simulation(people=6, faces=5, seeds=3).studies(200, gap=0.8)
    assert [abs(each.mean) > each.margin for each in found] == [each.p < 0.05 for each in found]


def test_equal_errors_do_not_differ_and_one_person_gives_no_interval():
    errors = np.random.default_rng(0).gamma(4, size=(1, 20))
    assert difference(errors, errors, np.arange(20))[:3] == (0, 0, 1)
    alone = difference(errors + 1, errors, np.zeros(20))
    assert alone.mean == pytest.approx(1) and np.isnan(alone.margin)


def test_holms_correction_stops_at_the_first_that_fails():
    found = [Difference(1, 1, p, 1, 9) for p in (0.03, 0.001, np.nan, 0.016, 0.04)]
    assert stand_together(found) == [False, True, False, True, False]
