"""The coil's shading over a whole breast, found without knowing what is fat and what is gland."""

from __future__ import annotations

import numpy as np
from numpy.polynomial import legendre

from breast_dce.core.grid import Array

DEGREE, LAG, PAIRS_PER_AXIS, STEPS = 4, 2, 2500, 4
EDGE = 0.25
"""A step of the log signal, beyond the shading's, that is taken to cross from one tissue into the other."""


def find_shading(shade: Array, region: Array) -> Array:
    """The polynomial whose slopes best match those of a log signal within either tissue, up to a constant.

    A fit to the signal itself would follow the gland too, and flatten a dense breast.
    """
    bases = [legendre.legvander(np.linspace(-1, 1, size), DEGREE).astype(np.float32) for size in shade.shape]
    orders = np.nonzero(np.indices((DEGREE + 1,) * 3).sum(axis=0) <= DEGREE)
    terms = [basis[:, order] for basis, order in zip(bases, orders, strict=True)]
    rows, steps = [], []
    for axis in range(3):
        inside = np.moveaxis(region, axis, 0)
        pairs = np.moveaxis(inside[:-LAG] & inside[LAG:], 0, axis)
        flat = np.flatnonzero(pairs)
        near = np.unravel_index(flat[:: len(flat) // PAIRS_PER_AXIS + 1], pairs.shape)
        far = tuple(index + LAG * (other == axis) for other, index in enumerate(near))
        factors = [term[index] for term, index in zip(terms, near, strict=True)]
        factors[axis] = terms[axis][far[axis]] - factors[axis]
        rows.append(factors[0] * factors[1] * factors[2])
        steps.append(shade[far] - shade[near])
    design, step = np.concatenate(rows).astype(float), np.concatenate(steps)
    fitted = np.zeros(design.shape[1])
    for _ in range(STEPS):
        weighted = design.T * np.maximum(1 - ((step - design @ fitted) / EDGE) ** 2, 0) ** 2
        # The ridge keeps the field flat where a small region says little of it.
        fitted = np.linalg.solve(weighted @ design + 0.1 * np.eye(len(fitted)), weighted @ step)
    field = (terms[0][:, None] * terms[1] * fitted.astype(np.float32)) @ terms[2].T
    inner = field[region]
    return np.clip(field, inner.min(), inner.max()) - inner.mean()
