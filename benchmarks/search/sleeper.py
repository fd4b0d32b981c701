"""A trainer whose step sleeps for `seconds`, and which reports when its last step began and ended."""

import time


class Trainer:
    def __init__(self, params, context):
        self.params, self.step, self.began, self.ended = dict(params), 0, 0.0, 0.0

    def train(self, steps, params):
        self.began = time.monotonic()
        time.sleep(steps * self.params["seconds"])
        self.step, self.ended = self.step + steps, time.monotonic()

    def evaluate(self):
        score = -((self.params["x"] - 0.3) ** 2) - (self.params["y"] - 0.7) ** 2 - 0.1 / max(1, self.step)
        return {"score": score, "began": self.began, "ended": self.ended}

    def state_dict(self):
        return {"step": self.step}

    def load_state_dict(self, state):
        self.step = state["step"]
