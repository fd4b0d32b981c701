import torch


class Trainer:
    """A step is a fixed amount of arithmetic on one thread. The state is 4 MB or `data.megabytes`."""

    def __init__(self, params, context):
        self.square = torch.eye(256)
        self.weights = torch.zeros(context["data"].get("megabytes", 4) * 250_000)

    def train(self, steps, params):
        for _ in range(steps):
            self.square @ self.square
        self.weights += params["gain"]

    def evaluate(self):
        return {"sum": self.weights[0].item()}

    def state_dict(self):
        return {"weights": self.weights}

    def load_state_dict(self, state):
        self.weights = state["weights"]
