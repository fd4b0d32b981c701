"""Tuning tasks that are looked up or predicted, and not trained. docs/search-quality.md gives their sources."""

import functools
import json
import math
from pathlib import Path

import numpy as np

STEPS = 50
"""In a full training."""


@functools.cache
def _surrogate(path):
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(str(path), settings)


def _predict(path, categories, numbers):
    inputs = {"x_cat": np.array(categories, np.int32), "x_cont": np.array(numbers, np.float32)}
    return _surrogate(path).run(None, inputs)[0].astype(float)


class Task:
    """One is made for each search, since it remembers what it has been asked."""

    maximize = True
    priors = {}
    when = {}

    def __init__(self, folder, name):
        self.folder, self.name = Path(folder), name
        self._curves = {}

    @classmethod
    def names(cls, folder):
        raise NotImplementedError

    def scores(self, params, step):
        """The validation and the test score after a step, counted from 1."""
        key = json.dumps(params, sort_keys=True)
        if key not in self._curves:
            self._curves[key] = self._train(params).tolist()
        return self._curves[key][step - 1]

    def _train(self, params):
        """(step, validation and test)"""
        raise NotImplementedError


class LCBench(Task):
    """Validation accuracy and balanced test accuracy of MLPs, in percent."""

    priors = {
        "batch": "loguniform(16, 512, discrete=True)",
        "rate": "loguniform(1e-4, 0.1)",
        "beta": "uniform(0.1, 0.99)",
        "decay": "uniform(1e-5, 0.1)",
        "layers": "uniform(1, 5, discrete=True)",
        "units": "loguniform(64, 1024, discrete=True)",
        "drop": "uniform(0, 1)",
    }

    @classmethod
    def names(cls, folder):
        return list(_read_json(Path(folder) / "lcbench/tasks.json"))

    def _train(self, params):
        code = _read_json(self.folder / "lcbench/tasks.json")[self.name]
        rows = [[step + 1, *(params[name] for name in self.priors)] for step in range(1, STEPS + 1)]
        outputs = _predict(self.folder / "lcbench/model.onnx", [[code]] * STEPS, rows)
        return outputs[:, [1, 5]] * [1, 100]


class TaskSet(Task):
    """Losses of recurrent nets. A point of the unit cube gets the nearest setting that has not been used yet."""

    maximize = False
    priors = {f"x{index}": "uniform(0, 1)" for index in range(8)}

    def __init__(self, folder, name):
        super().__init__(folder, name)
        self._points, self._losses = _read_taskset(self.folder / f"taskset/{name}.npz")
        self._is_used = np.zeros(len(self._points), bool)

    @classmethod
    def names(cls, folder):
        return sorted(path.stem for path in Path(folder).glob("taskset/*.npz"))

    def _train(self, params):
        distances = np.square(self._points - [params[name] for name in self.priors]).sum(axis=1)
        nearest = np.where(self._is_used, np.inf, distances).argmin()
        self._is_used[nearest] = True
        return self._losses[nearest]


class XGBoost(Task):
    """A space with conditions. The scores are accuracy in percent and the logarithm of the seconds of training."""

    priors = {
        "booster": "choices(['gblinear', 'gbtree', 'dart'])",
        "impute": "choices(['impute.mean', 'impute.median', 'impute.hist'])",
        "nrounds": "loguniform(7, 2981, discrete=True)",
        "eta": "loguniform(0.000912, 1)",
        "gamma": "loguniform(4.54e-5, 7.389)",
        "lambda": "loguniform(0.000912, 1096)",
        "alpha": "loguniform(0.000912, 1096)",
        "subsample": "uniform(0.1, 1)",
        "max_depth": "uniform(1, 15, discrete=True)",
        "min_child_weight": "loguniform(2.719, 148.4)",
        "colsample_bytree": "uniform(0.01, 1)",
        "colsample_bylevel": "uniform(0.01, 1)",
        "rate_drop": "uniform(0, 1)",
        "skip_drop": "uniform(0, 1)",
    }
    _OF_TREES = ("eta", "gamma", "max_depth", "min_child_weight", "colsample_bytree", "colsample_bylevel")
    boosters = dict.fromkeys(_OF_TREES, ["gbtree", "dart"]) | dict.fromkeys(("rate_drop", "skip_drop"), ["dart"])  # noqa: RUF024
    """That use each of the conditional names."""
    when = {name: f"booster in {users}" for name, users in boosters.items()}

    @classmethod
    def names(cls, folder):
        """Every tenth."""
        return list(_read_json(Path(folder) / "xgboost/encoding.json")["task_id"])[1::10]

    def _train(self, params):
        codes = _read_json(self.folder / "xgboost/encoding.json")
        chosen = {"task_id": self.name, "booster": params["booster"], "num.impute.selected.cpo": params["impute"]}
        numbers = [params.get(name, 0) for name in list(self.priors)[2:]]
        categories = [codes[name][value] for name, value in chosen.items()]
        outputs = _predict(self.folder / "xgboost/model.onnx", [categories], [[*numbers, 1, 10]])[0]
        return np.array([[100 * outputs[0], math.log10(max(outputs[6], 0.01))]])


SUITES = {suite.__name__: suite for suite in (LCBench, TaskSet, XGBoost)}


@functools.cache
def _read_json(path):
    return json.loads(path.read_text())


@functools.cache
def _read_taskset(path):
    arrays = np.load(path)
    values = arrays["params"].astype(float)
    is_beta = np.char.startswith(arrays["names"], "beta")
    logs = np.log(np.where(is_beta, 1 - values, values))
    return (logs - logs.min(axis=0)) / np.ptp(logs, axis=0), np.stack([arrays["valid"], arrays["test"]], axis=2)
