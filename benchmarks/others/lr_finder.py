"""torch-lr-finder, on minibatches that are cut beforehand so that its loader costs next to nothing."""

import numpy as np
import torch
from torch_lr_finder import LRFinder

from benchmarks.others import plain


def sweeps(assignments, seeds):
    (x, y), *_ = plain.splits_of("mnist-lr-find", assignments)

    def work(seed):
        torch.manual_seed(seed)
        batches = [(x[rows], y[rows]) for rows in torch.randperm(len(x)).split(32)]
        net = plain.mlp([784, 300, 100, 10], init=None)
        finder = LRFinder(net, torch.optim.SGD(net.parameters(), lr=1e-3), torch.nn.CrossEntropyLoss(), "cpu")
        loader = torch.utils.data.DataLoader(batches, batch_size=None)
        finder.range_test(loader, end_lr=1e-3 * 1.005 ** len(batches), num_iter=len(batches), smooth_f=0.02)
        return finder.history["lr"][np.nanargmin(finder.history["loss"])], len(finder.history["lr"])

    found, seconds = plain.on_every_core(work, range(seeds))
    return {"seconds": seconds, "score": float(np.median([lr for lr, _ in found])), "work": sum(n for _, n in found)}
