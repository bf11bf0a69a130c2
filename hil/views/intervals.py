"""Means and paired ratios, with their 95 % confidence intervals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from hil.views.charts import digits

CONFIDENCE = 0.95


class Interval(NamedTuple):
    """What the data cannot give is NaN, such as the ends from a single trial."""

    value: float
    low: float
    high: float

    def text(self, factor: float = 1.0) -> str:
        """Such as `1.23 ± 0.05`: three digits, and the half-width to the same place."""
        value, half_width = self.value * factor, (self.high - self.value) * factor
        if math.isnan(value):
            return "–"
        return digits(value) + ("" if math.isnan(half_width) else f" ± {digits(half_width, like=value)}")


def mean_interval(values: ArrayLike) -> Interval:
    """The mean of independent trials, by Student's t."""
    values = np.asarray(values, dtype=float)
    count = len(values)
    mean = float(values.mean()) if count else math.nan
    if count < 2:
        return Interval(mean, math.nan, math.nan)
    half_width = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * values.std(ddof=1) / math.sqrt(count))
    return Interval(mean, mean - half_width, mean + half_width)


def ratio_interval(values: ArrayLike, reference: ArrayLike) -> Interval:
    """mean(values) / mean(reference), where trial i of each met the same road.

    By the delta method: what a pair has in common cancels in values - ratio × reference.
    """
    values, reference = np.asarray(values, dtype=float), np.asarray(reference, dtype=float)
    if not reference.sum():
        return Interval(math.nan, math.nan, math.nan)
    ratio = values.mean() / reference.mean()
    return mean_interval(ratio + (values - ratio * reference) / reference.mean())
