"""Gaussian process regression with a Matérn 5/2 kernel and a length scale for each input.

It needs NumPy alone, since importing SciPy's optimizers takes as long as a whole search of small nets.
Targets are expected to have a mean near 0 and a deviation near 1.
"""

import math
from typing import NamedTuple

import numpy as np

from tui_hpt.methods.search.encoding import Array

_FIT_STEPS = 16
_PRIOR_VARIANCE = 1 / 3
"""Of the logarithm of each of the kernel's settings."""
_USUAL_NOISE = 0.05
_LEAST_NOISE = 1e-4


class Kernel(NamedTuple):
    length_scales: Array
    variance: float
    noise: float

    @classmethod
    def from_logs(cls, logs: Array) -> "Kernel":
        values = np.exp(logs)
        return cls(values[:-2], values[-2], values[-1])

    def between(self, first: Array, second: Array) -> Array:
        distance = distances(self.scaled(first), self.scaled(second))
        return self.variance * (1 + distance + distance**2 / 3) * np.exp(-distance)

    def scaled(self, inputs: Array) -> Array:
        return inputs * (math.sqrt(5) / self.length_scales)


def fit_kernel(inputs: Array, targets: Array) -> Kernel:
    """The most probable kernel under log-normal priors, by Rprop (Riedmiller and Braun, 1993).

    The usual length scale grows as distances do, with the root of the number of inputs.
    """
    width = inputs.shape[1]
    prior = np.log([*[math.sqrt(width / 8)] * width, 1.0, _USUAL_NOISE])
    logs, steps, previous = prior.copy(), np.full(width + 2, 0.3), np.zeros(width + 2)
    for _ in range(_FIT_STEPS):
        gradient = likelihood_gradient(Kernel.from_logs(logs), inputs, targets)
        direction = np.sign(gradient - (logs - prior) / _PRIOR_VARIANCE)
        steps = np.minimum(1.0, steps * np.where(direction == -previous, 0.5, 1.2))
        logs, previous = logs + steps * direction, direction
    return Kernel.from_logs(logs)


def likelihood_gradient(kernel: Kernel, inputs: Array, targets: Array) -> Array:
    """Of the log marginal likelihood, by the logarithms of the length scales, the variance and the noise."""
    scaled = kernel.scaled(inputs)
    distance = distances(scaled, scaled)
    decay = kernel.variance * np.exp(-distance)
    covariance = (1 + distance + distance**2 / 3) * decay
    precision = np.linalg.inv(covariance + (kernel.noise + _LEAST_NOISE) * np.eye(len(inputs)))
    weights = precision @ targets
    by_covariance = (np.outer(weights, weights) - precision) / 2
    by_pair = by_covariance * (1 + distance) * decay / 3
    # The sum over pairs of their squared differences, expanded so that no (point, point, input) array is needed.
    by_scale = 2 * (by_pair.sum(axis=1) @ scaled**2 - (scaled * (by_pair @ scaled)).sum(axis=0))
    return np.array([*by_scale, np.vdot(by_covariance, covariance), kernel.noise * np.trace(by_covariance)])


class GaussianProcess:
    def __init__(self, kernel: Kernel, inputs: Array, targets: Array) -> None:
        self._kernel, self._inputs = kernel, inputs
        covariance = kernel.between(inputs, inputs) + (kernel.noise + _LEAST_NOISE) * np.eye(len(inputs))
        self._whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        self._weights = self._whitening.T @ (self._whitening @ targets)

    def mean(self, queries: Array) -> Array:
        return self._weights @ self._kernel.between(self._inputs, queries)

    def spread(self, queries: Array) -> "Spread":
        explained = self._whitening @ self._kernel.between(self._inputs, queries)
        return Spread(self._kernel, queries, explained)


class Spread:
    """How uncertain the function is at some queries, without the noise."""

    def __init__(self, kernel: Kernel, queries: Array, explained: Array) -> None:
        """`explained.T @ explained` is what the data takes from the queries' covariance."""
        self._kernel, self._queries, self._explained = kernel, queries, explained
        self._variance = kernel.variance - np.einsum("ij,ij->j", explained, explained)

    @property
    def deviation(self) -> Array:
        return np.sqrt(np.maximum(self._variance, 1e-12))

    def observe(self, query: int) -> None:
        """Narrow the deviations as an exact value at one query would, whatever that value is."""
        covariance = self._kernel.between(self._queries[[query]], self._queries)[0]
        covariance -= self._explained[:, query] @ self._explained
        row = covariance / math.sqrt(max(covariance[query], 0) + _LEAST_NOISE)
        self._explained = np.vstack([self._explained, row])
        self._variance -= row**2


def distances(first: Array, second: Array) -> Array:
    squares = first @ (-2 * second.T)
    squares += (first**2).sum(axis=1, keepdims=True)
    squares += (second**2).sum(axis=1)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
