"""Ridge regression that sets its own penalty, from one eigendecomposition for all targets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logsumexp, softmax

from routerlab.routers.policy import Floats, Positions

EXACT_UP_TO = 3000  # inputs. Beyond it only the busiest columns count, and time grows linearly.
BUSIEST_COLUMNS = 2500
ROWS_AT_ONCE = 4096
MOST_GROUP_PAIRS = 2_000_000  # leaving a group out takes time in the square of its size

Singles = NDArray[np.float32]


class Fit(NamedTuple):
    weights: Floats  # columns x targets
    intercept: Floats
    left_out: Floats  # each input's prediction without its group, or NaN if groups are too large
    evidence: Floats  # per principal component, the log odds of this fit against pure noise


class Ridge:
    """`blocks` are dense or sparse, inputs x columns. Each is scaled to a variance of its share."""

    def __init__(self, blocks: Sequence[Any], shares: Sequence[float], groups: Positions) -> None:
        matrices = [sparse.csr_array(block, dtype=np.float32) for block in blocks]
        scales = [
            np.full(
                matrix.shape[1], np.sqrt(share / sum(shares) / variance) if variance > 1e-6 else 0
            )
            for matrix, share in zip(matrices, shares, strict=True)
            for variance in [_total_variance(matrix)]
        ]
        self._scale, self._groups = np.concatenate(scales), groups
        self._x = sparse.hstack(matrices, format="csr")
        self._x.data *= self._scale[self._x.indices]
        self._mean = self._x.T @ np.ones(len(groups)) / len(groups)
        usage = np.bincount(self._x.indices, minlength=len(self._scale)) * (self._scale > 0)
        if len(groups) <= EXACT_UP_TO:
            values, self._basis = self._by_inputs(usage)
        else:
            values, self._basis = self._by_columns(usage)
        self._values = np.maximum(values, 0).astype(float)[:, None]

    def _by_inputs(self, usage: Positions) -> tuple[Singles, Singles]:
        busy = usage > len(self._groups) / 40  # dense products are faster for these
        dense, rest = self._x[:, busy].toarray(), self._x[:, ~busy]
        dense -= dense.mean(axis=0)
        kernel = dense @ dense.T + (rest @ rest.T).toarray()
        kernel -= kernel.mean(axis=0)
        kernel -= kernel.mean(axis=1, keepdims=True)
        return _eigen(kernel)

    def _by_columns(self, usage: Positions) -> tuple[Singles, Singles]:
        kept = np.argsort(-usage, kind="stable")[:BUSIEST_COLUMNS]
        self._scale = self._scale * np.isin(np.arange(len(usage)), kept)
        basis = self._x[:, kept].toarray()
        basis -= self._mean[kept]
        values, directions = _eigen(basis.T @ basis)
        real = values > max(values.max() * 1e-6, 1e-6)
        whitening = directions[:, real] / np.sqrt(values[real])
        for start in range(0, len(basis), ROWS_AT_ONCE):  # in place, as this is the largest array
            rows = basis[start : start + ROWS_AT_ONCE]
            rows[:, : real.sum()] = rows @ whitening
        return values[real], basis[:, : real.sum()]

    def fit(self, targets: Floats, penalties: Floats) -> Fit:
        """Fit centred targets, inputs x targets.

        Each principal component gets its own penalty, so that what the models share is learned
        and their noise is not. Penalties are averaged by marginal likelihood, which is steadier
        than picking one.
        """
        directions = np.linalg.svd(targets, full_matrices=False)[2]
        components = targets @ directions.T
        spectrum = (components.T.astype(np.float32) @ self._basis).T.astype(float)
        kept = self._values / (self._values + penalties)
        explained = kept.T @ spectrum**2 / ((components**2).sum(axis=0) + 1e-12)
        log_odds = np.log1p(-kept).sum(axis=0)[:, None] / 2
        log_odds = log_odds - (len(targets) - 1) / 2 * np.log(np.maximum(1 - explained, 1e-6))
        inverse = (1 / (self._values + penalties)) @ softmax(log_odds, axis=0)

        duals = self._from_spectrum(spectrum * inverse)
        duals -= duals.mean(axis=0)
        weights = (self._x.T @ duals) @ directions * (self._scale > 0)[:, None]
        residuals = components - self._from_spectrum(spectrum * inverse * self._values)
        left_out = components - self._left_out(residuals, inverse * self._values)
        return Fit(
            weights=weights * self._scale[:, None],
            intercept=-self._mean @ weights,
            left_out=left_out @ directions,
            evidence=logsumexp(log_odds, axis=0) - np.log(len(penalties)),
        )

    def _from_spectrum(self, spectrum: Floats) -> Floats:
        return (self._basis @ spectrum.astype(np.float32)).astype(float)

    def _left_out(self, residuals: Floats, kept: Floats) -> Floats:
        """What the residuals would be if each group had been left out of the fit."""
        sizes, gains = np.bincount(self._groups), kept.astype(np.float32)
        if (sizes * (sizes - 1)).sum() > MOST_GROUP_PAIRS:
            return np.full_like(residuals, np.nan)
        parts = np.array_split(self._basis, len(residuals) // ROWS_AT_ONCE + 1)
        left_out = residuals / (1 - np.concatenate([part**2 @ gains for part in parts]))
        order, ends = np.argsort(self._groups), np.cumsum(sizes)
        for group in np.flatnonzero(sizes > 1):
            rows = order[ends[group] - sizes[group] : ends[group]]
            basis = self._basis[rows]
            for target, gain in enumerate(gains.T):
                rest = np.eye(len(rows)) - (basis * gain) @ basis.T
                left_out[rows, target] = np.linalg.solve(rest, residuals[rows, target])
        return left_out


def _total_variance(matrix: Any) -> float:
    count = matrix.shape[0]
    mean = matrix.T @ np.ones(count) / count
    return float(np.einsum("i,i", matrix.data, matrix.data, dtype=float) / count - mean @ mean)


def _eigen(symmetric: Singles) -> tuple[Singles, Singles]:
    values, vectors = scipy.linalg.eigh(symmetric, overwrite_a=True, driver="evd")
    return values, vectors
