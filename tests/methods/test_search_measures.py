"""The arithmetic of the search's benchmarks."""

import math

import numpy as np
import pytest
from optuna._hypervolume import compute_hypervolume
from scipy import stats

from benchmarks.search.clock import seconds_to
from benchmarks.search.measure import first_to_reach, hypervolume, mean_difference


def test_hypervolume_is_optunas():
    gains = np.random.default_rng(0).normal(size=(40, 2))
    assert hypervolume(gains) == pytest.approx(compute_hypervolume(-gains[(gains > 0).all(axis=1)], np.zeros(2)))


def test_the_error_of_a_difference_is_welchs():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(1, 10)), rng.normal(size=(1, 3))
    lead, error = mean_difference(first, second)
    assert lead / error == pytest.approx(stats.ttest_ind(first[0], second[0], equal_var=False).statistic)


def test_steps_are_counted_on_the_mean_curve():
    merits = np.array([[[0, 4, 4, 4], [0, 0, 1, 2]]])
    assert [first_to_reach(merits, np.array([[[0, last]]])) for last in (2, 2.5, 3.5)] == [2, 3, math.inf]


def test_seconds_are_counted_on_the_mean_curve():
    traces = [np.array(trace, float) for trace in ([[1, 4], [3, 2], [4, 9]], [[2, 4], [5, 0]])]
    assert [seconds_to(traces, loss) for loss in (4, 3, 1, 0)] == [2, 3, 5, math.inf]
