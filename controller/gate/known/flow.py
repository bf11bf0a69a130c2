"""Bounds on what c x can do between two instants, under dx/dt = a x + f d(t) with |d(t)| <= 1."""

import numpy as np
from scipy.linalg import expm

from controller.arrays import Floats

SLICES = 32


def peak(c: Floats, a: Floats, f: Floats, span_s: float) -> Floats:
    """max |c exp(a t) f| over the span: what a unit impulse can do."""
    return _by_slice(c, a, f, span_s).max(axis=0)


def reach(c: Floats, a: Floats, f: Floats, span_s: float) -> Floats:
    """∫ |c exp(a t) f| dt over the span: what d can do, from rest."""
    return _by_slice(c, a, f, span_s).mean(axis=0) * span_s


def free_bow(c: Floats, a: Floats, span_s: float) -> Floats:
    """How far c x strays from its chord, for each unit of |x| at the start: span² / 8 times its curvature."""
    return span_s**2 / 8 * peak(c @ a @ a, a, np.eye(len(a)), span_s)


def forced_bow(c: Floats, a: Floats, f: Floats, span_s: float) -> Floats:
    """The same for d, from rest. What d adds straight to the slope may turn it at any instant."""
    curvature = np.abs(c @ a @ f) + reach(c @ a @ a, a, f, span_s)
    return span_s / 2 * np.abs(c @ f) + span_s**2 / 8 * curvature


def drift(a: Floats, span_s: float) -> Floats:
    """|exp(a t) - I| for |t| up to the span, entry by entry, by comparing the two power series."""
    return expm(np.abs(a) * span_s) - np.eye(len(a))


def _by_slice(c: Floats, a: Floats, f: Floats, span_s: float) -> Floats:
    slice_s = span_s / SLICES
    at_start = c @ expm(np.multiply.outer(np.arange(SLICES) * slice_s, a))
    return np.abs(at_start @ f) + np.abs(at_start) @ drift(a, slice_s) @ np.abs(f)
