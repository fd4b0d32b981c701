"""W&B's distributions, against scipy."""

import math
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np
import pytest
from scipy import stats

from tui_hpt.config import loading
from tui_hpt.config.priors import parse_prior
from tui_hpt.config.space import Space
from tui_hpt.methods.search.encoding import Cube
from tui_hpt.views.form import picture

DRAWS = 3000
CONTINUOUS = {
    "min: -1, max: 2.0": stats.uniform(-1, 3),
    "min: 1e0, max: 1e3": stats.uniform(1, 999),
    "distribution: uniform, min: 0, max: 3": stats.uniform(0, 3),
    "distribution: log_uniform, min: -9, max: -2": stats.loguniform(math.exp(-9), math.exp(-2)),
    "distribution: log_uniform_values, min: 1e-5, max: 1e-1": stats.loguniform(1e-5, 0.1),
    "distribution: inv_log_uniform, min: 2, max: 9": stats.loguniform(math.exp(-9), math.exp(-2)),
    "distribution: inv_log_uniform_values, min: 0.01, max: 5": stats.loguniform(0.01, 5),
    "distribution: normal": stats.norm(),
    "distribution: normal, mu: 5, sigma: 2": stats.norm(5, 2),
    "distribution: log_normal, mu: -7, sigma: 1.5": stats.lognorm(1.5, scale=math.exp(-7)),
    "distribution: beta": stats.beta(1, 1),
    "distribution: beta, a: 0.5, b: 3": stats.beta(0.5, 3),
}
ROUNDED = {
    "min: 1, max: 4": (stats.uniform(0.5, 4), 1),
    "distribution: int_uniform, min: -2, max: 2": (stats.uniform(-2.5, 5), 1),
    "distribution: q_uniform, min: 0, max: 3": (stats.uniform(0, 3), 1),
    "distribution: q_uniform, min: 0.05, max: 0.52, q: 0.1": (stats.uniform(0.05, 0.47), 0.1),
    "distribution: q_log_uniform, min: 0, max: 4, q: 5": (stats.loguniform(1, math.exp(4)), 5),
    "distribution: q_log_uniform_values, min: 32, max: 256, q: 8": (stats.loguniform(32, 256), 8),
    "distribution: q_log_uniform_values, min: 1, max: 900": (stats.loguniform(1, 900), 1),
    "distribution: q_normal, mu: -1, sigma: 2, q: 0.5": (stats.norm(-1, 2), 0.5),
    "distribution: q_log_normal": (stats.lognorm(1), 1),
    "distribution: q_beta, a: 2, b: 5, q: 0.05": (stats.beta(2, 5), 0.05),
}


def space_of(keys):
    text = f"{{program: a.py, method: random, parameters: {{x: {{{keys}}}}}}}"
    return loading.from_text(text, Path("sweep.yaml")).space


def draws(keys, by_model=False):
    """The search's model draws its candidates evenly from a cube."""
    space, rng = space_of(keys), Random(0)
    cube, prior = Cube(space), space.priors["x"]
    if by_model:
        values = [cube.decode(point)["x"] for point in cube.snap(np.random.default_rng(0).random((DRAWS, 1)))]
    else:
        values = [space.draw(rng)["x"] for _ in range(DRAWS)]
    assert all(map(prior.contains, values)) and picture(prior)
    assert parse_prior(str(prior)).flat_bounds == pytest.approx(prior.flat_bounds)
    for value in values[:50]:
        assert cube.decode(cube.encode({"x": value}))["x"] == pytest.approx(value)
    return values


@pytest.mark.parametrize("by_model", [False, True])
@pytest.mark.parametrize("keys", CONTINUOUS)
def test_draws_follow_the_distribution(keys, by_model):
    assert stats.kstest(draws(keys, by_model), CONTINUOUS[keys].cdf).pvalue > 0.005


@pytest.mark.parametrize("by_model", [False, True])
@pytest.mark.parametrize("keys", ROUNDED)
def test_quantised_draws_are_rounded_draws(keys, by_model):
    (distribution, q), values = ROUNDED[keys], draws(keys, by_model)
    assert all(type(value) is type(q) and value == round(round(value / q) * q, 9) for value in values)
    gaps = [np.mean(np.array(values) <= value) - distribution.cdf(value + q / 2) for value in set(values)]
    assert max(map(abs, gaps)) < stats.kstwo(DRAWS).isf(0.005)


@pytest.mark.parametrize(
    ("keys", "shares"),
    [
        ("values: [a, b, c, d], probabilities: [0.1, 0.2, 0.7, 0]", {"a": 0.1, "b": 0.2, "c": 0.7}),
        ("values: [a, b, a, a]", {"a": 0.75, "b": 0.25}),
    ],
)
def test_choices_have_their_probabilities(keys, shares):
    counts = Counter(draws(keys))
    assert counts.keys() == shares.keys()
    assert stats.chisquare([counts[one] for one in shares], [DRAWS * one for one in shares.values()]).pvalue > 0.005


def test_a_quantised_prior_is_finite_and_serves_any_preset():
    space = Space({"batch_size": "uniform(12, 44, q=8)", "lr": "choices([0.1, 1], weights=[9, 1])"}, "mlp")
    assert sorted({params["batch_size"] for params in space.grid()}) == [16, 24, 32, 40]
    assert space.priors["lr"].weights == (9, 1) and not space.priors["batch_size"].contains(20)
    params = {"dropout": "uniform(0, 0.5, q=0.1)", "lr": 0.1}
    table = {"data": {"source": "iris"}, "params": params, "method": {"name": "search", "trials": 6}}
    grid = loading.build(table | {"when": {"lr": "dropout == 0.3"}}, "test").space.grid()
    assert [one["dropout"] for one in grid if "lr" in one] == [0.3]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("uniform(0, 1, q=0)", "above 0"),
        ("uniform(0, 1, q=1e-30)", "too fine"),
        ("uniform(0, 9, q=2, discrete=True)", "either"),
        ("choices([1, 2], weights=[1])", "for each choice"),
        ("choices([1, 2], q=1)", "no option 'q'"),
        ("beta(0, 1)", "above 0"),
        ("lognormal(1000, 1)", "too large"),
    ],
)
def test_bad_priors_are_refused(text, words):
    with pytest.raises(ValueError, match=words):
        parse_prior(text)
