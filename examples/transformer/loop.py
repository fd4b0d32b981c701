"""A small transformer that learns to reverse sequences, with its own loop, data and optimizer."""

import torch
from torch import nn

TOKENS = 12


class Reverser(nn.Module):
    def __init__(self, width, length):
        super().__init__()
        self.tokens = nn.Embedding(TOKENS, width)
        self.places = nn.Parameter(torch.randn(length, width))
        self.layer = nn.TransformerEncoderLayer(width, 2, 2 * width, dropout=0.05, batch_first=True)
        self.head = nn.Linear(width, TOKENS)

    def forward(self, sequences):
        return self.head(self.layer(self.tokens(sequences) + self.places))


class Trainer:
    def __init__(self, params, context):
        self.device, self.length = context["device"], context["data"]["length"]
        self.model = Reverser(params["width"], self.length).to(self.device)
        self.optimizer = torch.optim.AdamW(self.model.parameters())
        self.order = torch.Generator().manual_seed(context["data_seed"])

    def sequences(self, count, generator):
        return torch.randint(TOKENS, (count, self.length), generator=generator).to(self.device)

    def train(self, steps, params):
        # On every call, since a loaded optimizer brings its donor's values.
        for group in self.optimizer.param_groups:
            group.update(lr=params["lr"], weight_decay=params["weight_decay"])
        self.model.train()
        total = 0.0
        for _ in range(steps):
            batch = self.sequences(32, self.order)
            loss = nn.functional.cross_entropy(self.model(batch).mT, batch.flip(1))
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            total += loss.detach()
        return total / steps

    @torch.no_grad()
    def score(self, seed):
        batch = self.sequences(256, torch.Generator().manual_seed(seed))
        logits, wanted = self.model.eval()(batch), batch.flip(1)
        exact = (logits.argmax(2) == wanted).all(1).float().mean()
        return {"loss": nn.functional.cross_entropy(logits.mT, wanted), "exact": exact}

    def evaluate(self):
        return self.score(1)

    def test(self):
        return self.score(2)

    def state_dict(self):
        # Dropout draws from torch's global stream, which is saved for us. Our own generator is not.
        return {
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "order": self.order.get_state(),
        }

    def load_state_dict(self, state):
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.order.set_state(state["order"])
