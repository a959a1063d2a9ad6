"""The cluster-robust variance, as each cluster's influence on the coefficients.

    influence_g = (Xc' W Xc)^- Xc_g' r_g        Var(beta) = sum over clusters of influence_g influence_g'

r are the weighted residuals. With G clusters, n sessions and k parameters:

    CR1         r times sqrt(G / (G - 1) * (n - 1) / (n - k))
    jackknife   r from the fit without cluster g, times sqrt((G - 1) / G)

The second makes the sandwich the delete-one-cluster jackknife (CR3). It takes one small solve a cluster, and no new
fit. The two agree for a cluster with no leverage, so the solve is made only for the others.
"""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Ints, Mask, dense, ratio, sums, through
from .regression import Regression

ARM_SHARE = 0.005  # a cluster with more of an arm's weight than this has noticeable leverage
ROW_LEVERAGE = 0.02  # as has one with a session above this
_FEW_COLUMNS = 16  # up to here, one pass over the sessions is quicker than a sum for each factor
_BATCHED_CELLS = 96
_BATCH_VALUES = 2_000_000
# A cluster that holds a whole block, or a whole arm, makes its system singular, in a direction with no residual.
_RIDGE = 1 + 1e-9


class ClusterSums:
    """Sums values by scored session into one factor's arms by clusters. The last arm is that of sessions with none."""

    def __init__(self, fit: Regression, place: int) -> None:
        self._shape = (len(fit.matrix.arms[place]) + 1, fit.matrix.clusters)
        self._keys = (fit.matrix.cell_arm(place) * self._shape[1])[fit.cell]
        self._keys += fit.cluster

    def __call__(self, values: Floats) -> Floats:
        return sums(self._keys, values, self._shape[0] * self._shape[1]).reshape(self._shape)


def influence(fit: Regression, residual: Floats, places: Sequence[int]) -> list[Floats]:
    """For each of these factors, its rows of (Xc' W Xc)^- Xc_g' r_g, as arms by clusters."""
    matrix, spans = fit.matrix, [fit.matrix.spans[place] for place in places]
    inverse = np.hstack([fit.inverse[:, span] for span in spans])
    by_block = fit.shares @ inverse
    if inverse.shape[1] <= _FEW_COLUMNS:
        by_cell = inverse[matrix.cell_columns].sum(axis=0) - by_block[fit.block]
        found = through(fit.cluster, fit.cell, residual, by_cell, matrix.clusters).T
    else:
        found = inverse.T @ np.vstack([ClusterSums(fit, place)(residual) for place in range(len(matrix.spans))])
        found -= through(fit.cluster, fit.block[fit.cell], residual, by_block, matrix.clusters).T
    return np.split(found, np.cumsum([span.stop - span.start for span in spans[:-1]], dtype=int))


def corrected_residuals(fit: Regression, *, jackknife: bool) -> Floats:
    """r, by scored session."""
    cluster_weight = sums(fit.cluster, fit.weight, fit.matrix.clusters)
    present = cluster_weight if fit.weight.all() else np.bincount(fit.cluster)
    clusters, size = np.count_nonzero(present), len(fit.cell)
    # A block inside one cluster goes when the cluster is deleted, and so costs the jackknife nothing.
    blocks = 1 if jackknife and fit.matrix.nested else np.count_nonzero(fit.block_weight)
    residual = fit.residual * np.sqrt(clusters / max(clusters - 1, 1) * (size - 1) / max(size - fit.rank - blocks, 1))
    if jackknife and (levered := _has_leverage(fit, cluster_weight.max())).any():
        rows = np.flatnonzero(levered[fit.cluster])
        residual[rows] = _deleted_residuals(fit, rows) * np.sqrt((clusters - 1) / clusters)
    return residual


def _has_leverage(fit: Regression, heaviest: float) -> Mask:
    """By cluster. `heaviest` is the largest weight of any, which spares the sums where every arm is large."""
    matrix, levered = fit.matrix, np.zeros(fit.matrix.clusters, bool)
    for place, span in enumerate(matrix.spans[matrix.held :], matrix.held):
        contested = fit.contested(place)
        by_arm = matrix.by_column(fit.cell_weight * contested)[span]
        if (small := (by_arm > 0) & (heaviest > 0.99 * ARM_SHARE * by_arm)).any():
            weight = ClusterSums(fit, place)(fit.weight * contested[fit.cell])
            for arm in np.flatnonzero(small):
                levered |= weight[arm] / weight[arm].sum() > ARM_SHARE

    # A session's leverage is w x' (Xc' W Xc)^- x, where x is its cell's indicators less its block's shares.
    columns, by_block = matrix.cell_columns, fit.shares @ fit.inverse
    leverage = sum(fit.inverse[first, second] for first in columns for second in columns)
    leverage += (by_block * fit.shares).sum(axis=1)[fit.block] - 2 * by_block[fit.block, columns].sum(axis=0)
    if leverage[fit.cell_weight > 0].max() * fit.weight.max() > ROW_LEVERAGE:
        levered[fit.cluster[fit.weight * leverage[fit.cell] > ROW_LEVERAGE]] = True
    return levered


def _deleted_residuals(fit: Regression, rows: Ints) -> Floats:
    """r + W d for these sessions, where d is how far a fitted value falls without the session's cluster.

    With H the hat matrix among the cluster's cells, d solves (I - H W) d = H r.
    """
    cells = len(fit.block)
    keys, pair = dense(fit.cluster[rows] * cells + fit.cell[rows])
    cluster, cell = np.divmod(keys, cells)
    weight, residual = sums(pair, fit.weight[rows]), sums(pair, fit.residual[rows])
    starts = np.flatnonzero(np.diff(cluster, prepend=-1))
    sizes = np.diff(starts, append=len(cluster))
    # Where the clusters share a few cells, each pair of cells is worked out once.
    whole = _hat(fit, np.arange(cells)[None])[0] if cells**2 <= min(_BATCH_VALUES, 4 * sizes @ sizes) else None

    fall = np.empty(len(keys))
    for size in np.unique(sizes).tolist():
        members = starts[sizes == size, None] + np.arange(size)  # clusters with so many cells, by those cells
        if size > _BATCHED_CELLS:
            for own in members:
                fall[own] = _fall_of_large(fit, cell[own], weight[own], residual[own])
            continue
        step = max(_BATCH_VALUES // (size * max(size, fit.matrix.width)), 1)
        for batch in np.split(members, range(step, len(members), step)):
            own = cell[batch]
            hat = _hat(fit, own) if whole is None else whole.take(own[:, :, None] * cells + own[:, None, :])
            system = _RIDGE * np.eye(size) - hat * weight[batch][:, None, :]
            fall[batch] = np.linalg.solve(system, hat @ residual[batch][:, :, None])[:, :, 0]
    return fit.residual[rows] + fit.weight[rows] * fall[pair]


def _hat(fit: Regression, cells: Ints) -> Floats:
    """For each row of `cells`: H = Xc (Xc' W Xc)^- Xc', plus 1 / the block's weight for two cells of one block."""
    centred, block = fit.centred(cells), fit.block[cells]
    hat = (centred.reshape(cells.size, -1) @ fit.inverse).reshape(centred.shape) @ centred.transpose(0, 2, 1)
    if not fit.matrix.nested:
        hat += (block[:, :, None] == block[:, None, :]) * ratio(1.0, fit.block_weight[block])[:, :, None]
    return hat


def _fall_of_large(fit: Regression, cells: Ints, weight: Floats, residual: Floats) -> Floats:
    """d for a cluster with many cells: take its sums out of the normal equations, and absorb the blocks again."""
    centred = fit.centred(cells)
    blocks, block = dense(fit.block[cells])
    in_block = np.zeros((len(blocks), centred.shape[1]))
    np.add.at(in_block, block, centred * weight[:, None])
    rest = fit.block_weight[blocks] - sums(block, weight)
    per_rest = np.where(rest > 1e-9 * fit.block_weight[blocks], ratio(1.0, rest), 0)
    block_residual = sums(block, residual)
    lost = centred.T @ (centred * weight[:, None]) + in_block.T @ (in_block * per_rest[:, None])
    score = residual @ centred + (block_residual * per_rest) @ in_block
    change = np.linalg.solve(_RIDGE * np.eye(len(lost)) - fit.inverse @ lost, fit.inverse @ score)
    return centred @ change + ((block_residual + in_block @ change) * per_rest)[block]
