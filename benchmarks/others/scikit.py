"""scikit-learn: halving with `partial_fit`, and ten forests."""

import itertools
import random
import time

import numpy as np
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier


def iris_halving():
    x, y = load_iris(return_X_y=True)
    x, valid_x, y, valid_y = train_test_split(x, y, test_size=0.3, stratify=y, random_state=0)
    start = time.perf_counter()
    shapes = random.Random(0).sample(list(itertools.product((1, 2, 4, 8), repeat=2)), 8)
    nets = [MLPClassifier([width] * depth, random_state=0) for width, depth in shapes]
    while len(nets) > 1:
        for net, _ in itertools.product(nets, range(100)):
            net.partial_fit(x, y, classes=[0, 1, 2])
        losses = {net: log_loss(valid_y, net.predict_proba(valid_x)) for net in nets}
        nets = sorted(nets, key=losses.get)[: len(nets) // 2]
    return {"seconds": time.perf_counter() - start, "score": losses[nets[0]]}


def ten_forests(file):
    table = np.loadtxt(file, delimiter=",", skiprows=1)
    start = time.perf_counter()
    for seed in range(10):
        RandomForestRegressor(random_state=seed).fit(table[:, :-1], table[:, -1])
    return {"seconds": time.perf_counter() - start}
