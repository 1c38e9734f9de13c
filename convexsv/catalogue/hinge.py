"""The one-dimensional problem behind every bias and every radius."""

import numpy as np

from convexsv.arrays import Array


def best_thresholds(
    d: Array, y: Array | float, u: Array | float, slope: float
) -> tuple[float, float]:
    """The interval of t that minimise slope·t + Σ uᵢ max(0, yᵢ(dᵢ − t)).

    At an optimum it is the single point dᵢ if some αᵢ is free; otherwise it has a width.
    """
    order, ones = d.argsort(), np.ones(len(d))
    signs, caps = (y * ones)[order], (u * ones)[order]
    # Entry k is for t just above the k smallest dᵢ. Summing the two signs apart keeps `slope`
    # from being lost beside huge caps.
    rising = slope + np.concatenate([[0.0], (caps * (signs < 0)).cumsum()])
    falling = np.concatenate([[0.0], (caps * (signs > 0))[::-1].cumsum()])[::-1]
    kinks = np.concatenate([[-np.inf], d[order], [np.inf]])
    level = 1e-10  # sums of caps that agree to this are equal but for rounding
    first_not_falling = np.count_nonzero(rising < falling * (1 - level))
    first_rising = np.count_nonzero(rising <= falling * (1 + level))
    return float(kinks[first_not_falling]), float(kinks[first_rising])


def best_squared_radius(d: Array, y: Array | float, u: Array | float) -> float:
    """The middle of the optimal t = r² ≥ 0 for squared distances d (2.47, with no free vector)."""
    low, high = best_thresholds(d, y, u, slope=1.0)
    return (max(low, 0.0) + max(high, 0.0)) / 2
