"""SGD on a noisy quadratic, where a good rate starts high and ends low, on workers of uneven speed."""

import functools
import os
import time
from pathlib import Path

import numpy as np

CURVATURES = 1 / np.arange(1, 101)


@functools.cache
def _worker_number(folder):
    """Workers are numbered in the order in which they first train."""
    path = Path(folder, "workers")
    with path.open("a") as file:
        print(os.getpid(), file=file)
    return path.read_text().split().index(str(os.getpid()))


class Trainer:
    """A call of `train` sleeps for `data.seconds` times its worker's entry in `data.slowness`."""

    def __init__(self, params, context):
        self.data, self.seed = context["data"], context["seed"]
        self.weights, self.step = np.ones(len(CURVATURES)), 0

    def train(self, steps, params):
        rng = np.random.default_rng([self.seed, self.step])
        for noise in rng.normal(0, 0.3 * np.sqrt(CURVATURES), (steps, len(CURVATURES))):
            self.weights -= params["lr"] * (CURVATURES * self.weights + noise)
        self.step += steps
        slowness = self.data["slowness"]
        time.sleep(self.data["seconds"] * slowness[_worker_number(self.data["folder"]) % len(slowness)])

    def evaluate(self):
        return {"loss": float(CURVATURES @ self.weights**2) / 2}

    test = evaluate

    def state_dict(self):
        return {"weights": self.weights.tolist(), "step": self.step}

    def load_state_dict(self, state):
        self.weights, self.step = np.array(state["weights"]), state["step"]
