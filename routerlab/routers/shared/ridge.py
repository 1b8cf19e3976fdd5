"""Ridge regression that sets its own penalty, from one eigendecomposition for all targets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logsumexp, softmax

from routerlab.arrays import Floats, Indices

MAX_EXACT_INPUTS = 3000  # beyond it only the most used columns count, in linear time
MAX_COLUMNS = 2500
ROWS_AT_ONCE = 4096
MAX_GROUP_PAIRS = 2_000_000  # leaving a group out takes time in the square of its size
HARMLESS_DUPLICATES = 0.01  # so small a share is not worth a second decomposition
MAX_JUDGED = 10_000

Float32s = NDArray[np.float32]


class RidgeFit(NamedTuple):
    weights: Floats  # columns x targets
    intercept: Floats
    left_out: Floats  # each input's prediction without its group, or NaN if groups are too large
    evidence: Floats  # per principal component, the log odds of this fit against pure noise


class Ridge:
    """Features, decomposed once so that any targets can be fitted at any penalty.

    Args:
        blocks: Dense or sparse matrices of shape (inputs, columns).
        shares: Each block is scaled to have this share of the total variance.
        groups: Inputs with the same number are left out together.
        near_duplicates: Inputs with the same number agree in their results, which would pass for
            a signal with no noise. So the penalty is judged on one input of each set.
    """

    def __init__(
        self,
        blocks: Sequence[Any],
        shares: Sequence[float],
        groups: Indices,
        near_duplicates: Indices | None = None,
    ) -> None:
        self._blocks, self._groups = blocks, groups
        self._judge: Ridge | None = None
        self._copies = 1.0  # inputs per set
        if near_duplicates is not None:
            distinct = _one_of_each(near_duplicates)
            if len(distinct) < (1 - HARMLESS_DUPLICATES) * len(groups):
                self._copies, self._judged = len(groups) / len(distinct), distinct[:MAX_JUDGED]
                rows = self._judged
                self._judge = Ridge([block[rows] for block in blocks], shares, groups[rows])
        means, squares, usage = zip(*map(_moments, blocks), strict=True)
        variances = np.array(
            [square - mean @ mean for mean, square in zip(means, squares, strict=True)]
        )
        scales = np.sqrt(
            np.divide(shares, sum(shares)) / np.where(variances > 1e-6, variances, np.inf)
        )
        self._widths = [len(mean) for mean in means]
        self._mean, self._scale = np.concatenate(means), np.repeat(scales, self._widths)
        decompose = (
            self._decompose_by_inputs
            if len(groups) <= MAX_EXACT_INPUTS
            else self._decompose_by_columns
        )
        values, self._basis = decompose(np.concatenate(usage) * (self._scale > 0))
        self._values = np.maximum(values, 0).astype(float)[:, None]

    def _decompose_by_inputs(self, usage: Indices) -> tuple[Float32s, Float32s]:
        """Return the eigenvalues and eigenvectors of the inputs' centred kernel matrix."""
        is_common = usage > len(self._groups) / 40  # dense products are faster for these columns
        dense = self._dense_columns(is_common)
        rest = self._sparse_columns((usage > 0) & ~is_common, slice(None))
        kernel = dense @ dense.T + (rest @ rest.T).toarray()
        kernel -= kernel.mean(axis=0)
        kernel -= kernel.mean(axis=1, keepdims=True)
        return _eigen(kernel)

    def _decompose_by_columns(self, usage: Indices) -> tuple[Float32s, Float32s]:
        """Return the same from the covariance of the most used columns, for many inputs."""
        most_used = np.argsort(-usage, kind="stable")[:MAX_COLUMNS]
        kept = np.isin(np.arange(len(usage)), most_used)
        self._scale = self._scale * kept
        basis = self._dense_columns(kept)
        values, directions = _eigen(basis.T @ basis)
        real = values > max(values.max() * 1e-6, 1e-6)
        whitening = directions[:, real] / np.sqrt(values[real])
        for rows in _chunks(len(basis)):  # in place, as this is the largest array
            basis[rows, : real.sum()] = basis[rows] @ whitening
        return values[real], basis[:, : real.sum()]

    def _sparse_columns(self, wanted: NDArray[np.bool_], rows: slice) -> Any:
        """Return some of the scaled columns, as one sparse matrix."""
        masks = np.split(wanted, np.cumsum(self._widths)[:-1])
        parts = [sparse.csr_array(b[rows][:, m]) for b, m in zip(self._blocks, masks, strict=True)]
        matrix = sparse.hstack(parts, format="csr", dtype=np.float32)
        matrix.data *= self._scale[wanted][matrix.indices]
        return matrix

    def _dense_columns(self, wanted: NDArray[np.bool_]) -> Float32s:
        """Return some of the scaled columns, centred."""
        dense = np.empty((len(self._groups), wanted.sum()), np.float32)
        for rows in _chunks(len(dense)):
            self._sparse_columns(wanted, rows).toarray(out=dense[rows])
        dense -= (self._mean * self._scale)[wanted].astype(np.float32)
        return dense

    def fit(self, targets: Floats, penalties: Floats) -> RidgeFit:
        """Fit centred targets, inputs x targets.

        Each principal component gets its own penalty, so that what the models share is learned
        and their noise is not. Penalties are averaged by marginal likelihood, which is steadier
        than picking one.
        """
        directions = np.linalg.svd(targets, full_matrices=False)[2]
        components = targets @ directions.T
        spectrum = self._to_spectrum(components)
        if self._judge:
            judged = components[self._judged]
            log_odds = self._judge._log_odds(judged - judged.mean(axis=0), penalties)
        else:
            log_odds = self._log_odds(components, penalties)
        inverse = (1 / (self._values + self._copies * penalties)) @ softmax(log_odds, axis=0)

        duals = self._from_spectrum(spectrum * inverse)
        duals -= duals.mean(axis=0)
        totals = np.vstack([_weighted_sums(block, duals) for block in self._blocks])
        weights = totals @ directions * self._scale[:, None] ** 2
        residuals = components - self._from_spectrum(spectrum * inverse * self._values)
        left_out = components - self._left_out(residuals, inverse * self._values)
        return RidgeFit(
            weights=weights,
            intercept=-self._mean @ weights,
            left_out=left_out @ directions,
            evidence=logsumexp(log_odds, axis=0) - np.log(len(penalties)),
        )

    def _log_odds(self, components: Floats, penalties: Floats) -> Floats:
        """Return the log odds of a fit against pure noise, shaped penalties x components."""
        kept = self._values / (self._values + penalties)
        total = (components**2).sum(axis=0) + 1e-12
        explained = kept.T @ self._to_spectrum(components) ** 2 / total
        misfit = (len(components) - 1) * np.log(np.maximum(1 - explained, 1e-6))
        return np.asarray((np.log1p(-kept).sum(axis=0)[:, None] - misfit) / 2)

    def _to_spectrum(self, components: Floats) -> Floats:
        return np.asarray((components.T.astype(np.float32) @ self._basis).T, float)

    def _from_spectrum(self, spectrum: Floats) -> Floats:
        return (self._basis @ spectrum.astype(np.float32)).astype(float)

    def _left_out(self, residuals: Floats, kept: Floats) -> Floats:
        """Return what the residuals would be if each group had been left out of the fit."""
        sizes, gains = np.bincount(self._groups), kept.astype(np.float32)
        if (sizes * (sizes - 1)).sum() > MAX_GROUP_PAIRS:
            return np.full_like(residuals, np.nan)
        leverage = np.vstack([self._basis[rows] ** 2 @ gains for rows in _chunks(len(residuals))])
        left_out: Floats = residuals / (1 - leverage)
        order, ends = np.argsort(self._groups), np.cumsum(sizes)
        for group in np.flatnonzero(sizes > 1):
            rows = order[ends[group] - sizes[group] : ends[group]]
            basis = self._basis[rows]
            for target, gain in enumerate(gains.T):
                rest = np.eye(len(rows)) - (basis * gain) @ basis.T
                left_out[rows, target] = np.linalg.solve(rest, residuals[rows, target])
        return left_out


def _one_of_each(labels: Indices) -> Indices:
    """Return the position of a random input of each label, in a random order."""
    order = np.random.default_rng(0).permutation(len(labels))
    return order[np.sort(np.unique(labels[order], return_index=True)[1])]


def _chunks(count: int) -> list[slice]:
    return [slice(start, start + ROWS_AT_ONCE) for start in range(0, count, ROWS_AT_ONCE)]


def _weighted_sums(block: Any, weights: Floats) -> Floats:
    """Return `block.T @ weights`, without a copy of the whole block in double precision."""
    return np.asarray(sum(block[rows].T @ weights[rows] for rows in _chunks(len(weights))))


def _moments(block: Any) -> tuple[Floats, float, Indices]:
    """Return the mean row, the mean squared length of a row, and how many rows use each column."""
    count, width = block.shape
    if sparse.issparse(block):
        values = block.data
        usage = sum(np.bincount(block[rows].indices, minlength=width) for rows in _chunks(count))
    else:
        values, usage = block.ravel(), np.full(width, count)
    square = np.einsum("i,i", values, values, dtype=float) / count
    return _weighted_sums(block, np.ones(count)) / count, square, np.asarray(usage)


def _eigen(symmetric: Float32s) -> tuple[Float32s, Float32s]:
    values, vectors = scipy.linalg.eigh(symmetric, overwrite_a=True, driver="evd")
    return values, vectors
