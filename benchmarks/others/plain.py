"""Plain PyTorch at its best: tensors in memory, fused optimizers, and a one-thread process for each core."""

import gzip
import itertools
import multiprocessing
import random
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

from benchmarks.harness import CORES

OPTIMIZERS = {
    "sgd": (torch.optim.SGD, {"fused": True}),
    "adagrad": (torch.optim.Adagrad, {"fused": True}),
    "rmsprop": (torch.optim.RMSprop, {}),
    "adadelta": (torch.optim.Adadelta, {}),
    "adam": (torch.optim.Adam, {"fused": True}),
    "adamw": (torch.optim.AdamW, {"fused": True}),
}


def mnist(folder):
    def read(name, header):
        path = next(Path(folder).rglob(f"{name}*"))
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        return torch.from_numpy(np.frombuffer(content, np.uint8, offset=header).copy())

    x, y = read("train-images", 16).view(-1, 784).float(), read("train-labels", 8).long()
    x.sub_(x[:50_000].mean()).div_(x[:50_000].std())
    return (x[:50_000], y[:50_000]), (x[50_000:], y[50_000:])


def splits_of(preset, assignments=(), flat=True):
    """The very rows that one of our presets trains on, where reading them is not timed."""
    from tui_hpt.config import library, loading
    from tui_hpt.data import sources

    splits = sources.load(loading.load(library.find(preset).path, assignments))
    return [(torch.from_numpy(one.x).flatten(1 if flat else -1), torch.from_numpy(one.y)) for one in splits.each()]


def mlp(widths, init=nn.init.kaiming_normal_):
    layers = []
    for before, after in itertools.pairwise(widths):
        layers += [nn.Linear(before, after), nn.ReLU(inplace=True)]
        if init:
            init(layers[-2].weight)
            nn.init.zeros_(layers[-2].bias)
    return nn.Sequential(*layers[:-1])


class Member:
    def __init__(self, data, net, batch, optimizer="sgd", **settings):
        (self.x, self.y), self.valid = data[:2]
        self.net, self.batch = net.to(self.x.device), batch
        kind, fast = OPTIMIZERS[optimizer]
        self.optimizer = kind(net.parameters(), **settings, **fast if optimizer != "adagrad" or self.x.is_cpu else {})
        self.loss = nn.functional.mse_loss if self.y.is_floating_point() else nn.functional.cross_entropy
        self.batches = itertools.chain.from_iterable(
            torch.randperm(len(self.x), device=self.x.device).split(batch) for _ in itertools.count()
        )

    def train(self, steps):
        for rows in itertools.islice(self.batches, steps):
            self.optimizer.zero_grad()
            self.loss(self.net(self.x[rows]), self.y[rows]).backward()
            self.optimizer.step()

    @torch.inference_mode()
    def evaluate(self, split=None):
        """Accuracy, or for numbers R², and the loss."""
        x, y = split or self.valid
        outputs = torch.cat([self.net(chunk) for chunk in x.split(1000 if x.ndim == 2 else 128)])
        loss = self.loss(outputs, y).item()
        score = 1 - loss / y.var(correction=0) if y.is_floating_point() else (outputs.argmax(1) == y).float().mean()
        return score.nan_to_num(-1, neginf=-1).item(), loss


def on_every_core(work, items):
    """`work` is inherited through fork, so it may be a closure."""
    torch.optim.SGD([nn.Parameter(torch.zeros(1))])  # The first optimizer imports much, and imports are not timed.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    on_every_core.work = work
    start = time.perf_counter()
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        results = pool.map(_call, items, chunksize=1)
    return results, time.perf_counter() - start


def _call(item):
    return on_every_core.work(item)


def search(data, build, batch, settings, steps, every):
    """A member for each of `settings`, scored `every` so many steps."""

    def work(number):
        torch.manual_seed(number)
        member, best = Member(data, build(), batch, **settings[number]), 0
        for _ in range(steps // every):
            member.net.train()
            member.train(every)
            member.net.eval()
            best = max(best, member.evaluate()[0])
        return best

    scores, seconds = on_every_core(work, range(len(settings)))
    return {"seconds": seconds, "score": max(scores), "work": len(settings) * steps}


def rates(count, low, high):
    rng = random.Random(0)
    return [10 ** rng.uniform(low, high) for _ in range(count)]


def mnist_population(folder, steps):
    settings = [{"lr": lr} for lr in rates(16, -5, 0)]
    return search(mnist(folder), lambda: mlp([784, 128, 128, 128, 10]), 128, settings, steps, 100)


def optimizer_row(assignments, seeds, settings):
    data = splits_of("mnist-optimizers", assignments)
    cells = [settings | {"lr": lr} for lr in (1, 0.1, 0.01, 1e-3, 1e-4) for _ in range(seeds)]
    found = search(data, lambda: mlp([784, 500, 300, 10], nn.init.xavier_uniform_), 100, cells, 600, 600)
    return found | {"score": 1 - found["score"]}


def own_loop(preset, model, params, members, steps, every):
    """The user's loop as it is before any tuning tool: one process, one member after another."""
    from tui_hpt import usercode

    data, build = splits_of(preset), usercode.load(model, "model")
    Member(data, build(params), 32).train(1)
    start, best = time.perf_counter(), 0
    for lr in rates(members, -4, -1):
        member = Member(data, build(params), params["batch_size"], "adam", lr=lr)
        for _ in range(steps // every):
            member.net.train()
            member.train(every)
            member.net.eval()
            best = max(best, member.evaluate()[0])
    return {"seconds": time.perf_counter() - start, "score": best, "work": members * steps}


def own_loops(preset, assignments, model, steps):
    """Sixteen members of a user's model, each scored twice."""
    from tui_hpt import usercode

    data, build = splits_of(preset, assignments, flat=False), usercode.load(model, "model")
    settings = [{"optimizer": "adam", "lr": lr} for lr in rates(16, -4, -1)]
    return search(data, lambda: build({}), 32, settings, steps, steps // 2)


def augmented(source, steps):
    from tui_hpt import usercode

    train, valid = usercode.load(source, "source")()

    def work(lr):
        net, best = mlp([64, 32, 32, 10]), 0
        optimizer = torch.optim.Adam(net.parameters(), lr, fused=True)
        loader = torch.utils.data.DataLoader(train, 32, shuffle=True)
        for step, (x, y) in zip(
            range(1, steps + 1), itertools.chain.from_iterable(itertools.repeat(loader)), strict=False
        ):
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(x), y).backward()
            optimizer.step()
            if step % 100 == 0:
                right = sum((net(x).argmax(1) == y).sum() for x, y in torch.utils.data.DataLoader(valid, 128))
                best = max(best, right.item() / len(valid))
        return best

    scores, seconds = on_every_core(work, rates(16, -4, -1))
    return {"seconds": seconds, "score": max(scores), "work": 16 * steps}
