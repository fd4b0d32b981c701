import time
from pathlib import Path


class Trainer:
    """A step does nothing for `data.seconds`. Each call notes when it began and ended, in a file of `data.folder`."""

    def __init__(self, params, context):
        self.data, self.step = context["data"], 0

    def train(self, steps, params):
        self.step, self.gain = self.step + steps, params["gain"]
        if seconds := self.data.get("seconds"):
            began = time.time()
            time.sleep(seconds * steps)
            with Path(self.data["folder"], "calls").open("a") as file:
                print(began, time.time(), file=file)

    def evaluate(self):
        return {"sum": self.step * self.gain}

    def state_dict(self):
        return {"step": self.step}

    def load_state_dict(self, state):
        self.step = state["step"]
