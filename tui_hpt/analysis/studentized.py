"""Critical values of the studentized range. SciPy's own take a second to import and compute; these take 10 ms."""

from functools import lru_cache

import numpy as np


@lru_cache(maxsize=256)
def critical_range(groups: int, df: int, level: float) -> float:
    """The range of `groups` normal values, in estimated deviations, that is exceeded with chance `level`."""
    from scipy.special import chdtr, ndtr

    lowest, step = np.linspace(-8, 8, 161, retstep=True)
    density = np.exp(-(lowest**2) / 2) / np.sqrt(2 * np.pi)
    widths = np.linspace(0, 14, 701)
    others_within = (ndtr(lowest + widths[:, None]) - ndtr(lowest)) ** (groups - 1)
    chances = np.diff(groups * step * (others_within * density).sum(axis=1))
    middles = (widths[1:] + widths[:-1]) / 2

    low, high = 0.1, 1e5
    while high > low * 1.00001:
        guess = (low * high) ** 0.5
        exceeded = (chances * chdtr(df, df * (middles / guess) ** 2)).sum()
        low, high = (guess, high) if exceeded > level else (low, guess)
    return high
