"""A trainer with 500 MB of state, and a function of any number of values."""


class Trainer:
    def __init__(self, params, context):
        import torch

        self.weights = torch.ones(125_000_000)

    def train(self, steps, params):
        self.weights[0] += params["lr"]

    def evaluate(self):
        return {"loss": -float(self.weights[0])}

    def state_dict(self):
        return {"weights": self.weights}

    def load_state_dict(self, state):
        self.weights.copy_(state["weights"])


def score(params):
    return sum((value - 0.3) ** 2 / place for place, value in enumerate(params.values(), 1))
