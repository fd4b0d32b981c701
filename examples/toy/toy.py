"""The toy problem of the PBT paper (Jaderberg et al., 2017).

The aim is to maximise Q = 1.2 - (θ0² + θ1²), but gradient steps see only 1.2 - (h0 θ0² + h1 θ1²).
"""


class Trainer:
    def __init__(self, params, context):
        self.theta = [0.9, 0.9]

    def train(self, steps, params):
        for _ in range(steps):
            self.theta = [
                value - 0.05 * 2 * params[h] * value for value, h in zip(self.theta, ("h0", "h1"), strict=True)
            ]

    def evaluate(self):
        return {"q": 1.2 - sum(value**2 for value in self.theta)}

    def state_dict(self):
        return {"theta": self.theta}

    def load_state_dict(self, state):
        self.theta = state["theta"]
