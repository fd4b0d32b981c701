"""Welch's t-test for two samples whose variances may differ."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Welch(NamedTuple):
    t: float
    df: float
    p: float
    """One-sided: the chance of a t this high if the means are equal."""


def mean(values: Sequence[float]) -> float:
    # Summed from the first value, so that a constant sample has exactly its own mean and no variance.
    return values[0] + math.fsum(value - values[0] for value in values) / len(values)


def variance(values: Sequence[float]) -> float:
    centre = mean(values)
    return sum((value - centre) * (value - centre) for value in values) / (len(values) - 1)


def welch(higher: Sequence[float], lower: Sequence[float]) -> Welch:
    """Test whether the mean of `higher` really is above that of `lower`. Each has at least two values."""
    from scipy.special import stdtr

    gap = mean(higher) - mean(lower)
    first, second = variance(higher) / len(higher), variance(lower) / len(lower)
    spread, most_df = first + second, len(higher) + len(lower) - 2
    if not 0 < spread < math.inf:
        t, df = math.copysign(math.inf, gap) if gap and not spread else 0.0, float(most_df)
    else:
        t = gap / math.sqrt(spread)
        df = 1 / ((first / spread) ** 2 / (len(higher) - 1) + (second / spread) ** 2 / (len(lower) - 1))
    return Welch(t, df, float(stdtr(df, -t)))
