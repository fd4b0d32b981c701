"""A trainer that looks its scores up in a task."""

import functools

from benchmarks.search.tasks import SUITES


@functools.cache
def _task(suite, folder, name):
    return SUITES[suite](folder, name)


class Trainer:
    def __init__(self, params, context):
        self.task, self.params, self.step = _task(**context["data"]["task"]), dict(params), 0

    def train(self, steps, params):
        self.step += steps

    def evaluate(self):
        score, other = self.task.scores(self.params, self.step)
        return {"score": score, "other": other}

    def state_dict(self):
        return {"step": self.step}

    def load_state_dict(self, state):
        self.step = state["step"]
