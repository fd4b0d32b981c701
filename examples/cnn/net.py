"""A small CNN with BatchNorm and dropout, for the 8×8 digits."""

from torch import nn


def build(params):
    channels = params["channels"]
    return nn.Sequential(
        nn.Unflatten(1, (1, 8, 8)),
        nn.Conv2d(1, channels, 3, padding=1),
        nn.BatchNorm2d(channels),
        nn.ReLU(),
        nn.Conv2d(channels, channels, 3, stride=2, padding=1),
        nn.BatchNorm2d(channels),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(params["dropout"]),
        nn.Linear(channels * 16, 10),
    )
