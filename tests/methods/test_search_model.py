"""The search's model, against scikit-learn, SciPy and exact values."""

from random import Random

import numpy as np
import pytest
from scipy import integrate, stats
from search_support import preset_of
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from tui_hpt.methods.search import acquisition
from tui_hpt.methods.search.encoding import Cube
from tui_hpt.methods.search.gaussian_process import GaussianProcess, Kernel, fit_kernel, likelihood_gradient

RNG = np.random.default_rng(0)
INPUTS, QUERIES = RNG.random((60, 3)), RNG.random((9, 3))
TARGETS = np.sin(6 * INPUTS[:, 0]) + 0.1 * RNG.standard_normal(60)
KERNEL = Kernel(np.array([0.3, 1.0, 2.0]), 1.5, 0.02)
SIGNAL = ConstantKernel(KERNEL.variance) * Matern(KERNEL.length_scales, nu=2.5)
JITTER = 1e-4

MIXED = {
    "rate": "loguniform(1e-5, 1)",
    "layers": "loguniform(1, 9, discrete=True)",
    "shift": "normal(2, 3)",
    "count": "normal(0, 2, discrete=True)",
    "batch": "choices([64, 16, 32])",
    "kind": "choices(['a', [1, 2], true])",
    "grid": "uniform(-1, 1, shape=(2, 2))",
}


def test_predictions_are_scikit_learns():
    theirs = GaussianProcessRegressor(SIGNAL, alpha=KERNEL.noise + JITTER, optimizer=None).fit(INPUTS, TARGETS)
    ours = GaussianProcess(KERNEL, INPUTS, TARGETS)
    found = ours.mean(QUERIES), ours.spread(QUERIES).deviation
    np.testing.assert_allclose(found, theirs.predict(QUERIES, return_std=True), atol=1e-6)


def test_queries_under_way_narrow_the_deviations_as_observations_do():
    ours = GaussianProcess(KERNEL, INPUTS, TARGETS).spread(QUERIES)
    ours.observe(0)
    ours.observe(1)
    noise = np.append(np.full(60, KERNEL.noise), [0, 0]) + JITTER
    theirs = GaussianProcessRegressor(SIGNAL, alpha=noise, optimizer=None)
    theirs.fit(np.vstack([INPUTS, QUERIES[:2]]), np.append(TARGETS, [0, 0]))
    np.testing.assert_allclose(ours.deviation, theirs.predict(QUERIES, return_std=True)[1], atol=1e-6)


def test_the_gradient_is_scikit_learns():
    theirs = GaussianProcessRegressor(SIGNAL + WhiteKernel(KERNEL.noise), alpha=JITTER, optimizer=None)
    _, (variance, *scales, noise) = theirs.fit(INPUTS, TARGETS).log_marginal_likelihood(theirs.kernel_.theta, True)
    np.testing.assert_allclose(likelihood_gradient(KERNEL, INPUTS, TARGETS), [*scales, variance, noise], rtol=1e-5)


def test_a_fit_finds_the_input_that_matters_and_the_noise():
    kernel = fit_kernel(INPUTS, TARGETS)
    assert kernel.length_scales[1:].min() > 5 * kernel.length_scales[0]
    assert kernel.noise == pytest.approx(0.01, rel=0.5)


@pytest.mark.parametrize("mean", [-7.0, -1.234, 0.5, 3.0, 40.0])
def test_expected_improvement_is_the_integral(mean):
    exact, _ = integrate.quad(lambda value: (value - 1) * stats.norm.pdf(value, mean, 2), 1, 70, epsabs=0)
    found = acquisition.log_expected_improvement(np.array([mean]), np.array([2.0]), 1.0)
    assert np.exp(found[0]) == pytest.approx(exact, rel=1e-3)


def test_the_normal_tables_are_scipys():
    shares, z = np.linspace(1e-5, 1 - 1e-5, 99), np.linspace(-7, 7, 99)
    np.testing.assert_allclose(acquisition.normal_quantile(shares), stats.norm.ppf(shares), atol=1e-3)
    np.testing.assert_allclose(acquisition.log_probability_above(z, np.ones(99), 0), stats.norm.logcdf(z), atol=1e-3)


def test_hypervolume_improvement_is_in_proportion_to_the_area():
    known, candidates = np.array([[1.0, 0.0], [0.0, 1.0]]), np.array([[1.0, 1.0], [0.5, 0.5], [2.0, 0.0]])
    improvements = (acquisition.HypervolumeImprovement(known, np.random.default_rng(seed)) for seed in range(300))
    gains = np.mean([np.exp(one.log_expected(candidates, np.zeros((3, 2)))) for one in improvements], axis=0)
    np.testing.assert_allclose(gains * np.pi / 4, [1, 0.25, 1], rtol=0.1)


def test_a_configuration_survives_encoding():
    space, rng = preset_of(MIXED, when={"rate": "kind == 'a'"}, trials=1).space, Random(0)
    cube = Cube(space)
    for params in (space.draw(rng) for _ in range(100)):
        again = cube.decode(cube.encode(params))
        np.testing.assert_allclose(again.pop("grid"), params.pop("grid"))
        assert {name: type(value) for name, value in again.items()} == {name: type(params[name]) for name in params}
        assert again.pop("kind") == params.pop("kind")
        assert again == pytest.approx(params)


def test_a_snapped_point_is_that_of_its_configuration():
    cube = Cube(preset_of(MIXED, when={"rate": "kind == 'a' and shift > 1"}, trials=1).space)
    points = cube.snap(np.random.default_rng(0).uniform(-0.2, 1.2, (200, len(cube.axes))))
    np.testing.assert_allclose([cube.encode(cube.decode(point)) for point in points], points, atol=1e-6)
    assert 0 < np.isnan(points[:, 0]).mean() < 1


def test_a_uniform_point_is_a_draw_from_the_priors():
    space, rng = preset_of(MIXED, trials=1).space, Random(0)
    cube = Cube(space)
    ours = [cube.decode(point) for point in np.random.default_rng(0).random((2000, len(cube.axes)))]
    theirs = [space.draw(rng) for _ in ours]
    for name in ("rate", "layers", "shift", "count", "batch"):
        assert stats.ks_2samp([one[name] for one in ours], [one[name] for one in theirs]).pvalue > 0.01
