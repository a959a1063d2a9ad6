"""Integer codes and grouped sums, from which every estimate is built."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Labels:
    """A text column as codes into its sorted values. A null has the code `len(names)`."""

    names: tuple[str, ...]
    codes: Ints

    @property
    def known(self) -> Mask:
        return self.codes < len(self.names)

    def counts(self, rows: Mask | Ints) -> Ints:
        codes = self.codes if rows.dtype == bool and rows.all() else self.codes[rows]
        return np.bincount(codes, minlength=len(self.names) + 1)[:-1]

    def keep(self, wanted: Mask) -> "Labels":
        """The same column with the other values made null."""
        if wanted.all():
            return self
        recode = np.append(np.where(wanted, np.cumsum(wanted) - 1, wanted.sum()), wanted.sum())
        return Labels(tuple(name for name, kept in zip(self.names, wanted, strict=True) if kept), recode[self.codes])


def labels(column: pl.Series) -> Labels:
    if column.dtype in (pl.Categorical, pl.Enum):  # already coded, which spares hashing every value
        present = column.unique().drop_nulls()
        present = present.gather(present.cast(pl.String).arg_sort())
        physical = present.to_physical().to_numpy().astype(np.int64)
        recode = np.full(physical.max(initial=0) + 2, len(present))
        recode[physical] = np.arange(len(present))
        codes = recode[column.to_physical().fill_null(len(recode) - 1).to_numpy()]
        return Labels(tuple(present.cast(pl.String).to_list()), codes)
    text = column.cast(pl.String)
    names = text.unique().drop_nulls().sort()
    codes = text.cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(len(names))
    return Labels(tuple(names.to_list()), codes.to_numpy())


def dense(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys in order, and each key's place among them. Keys are not negative."""
    if len(keys) and keys.max() < 4 * len(keys) + 1000:
        seen = np.bincount(keys) > 0
        return np.flatnonzero(seen), (np.cumsum(seen) - 1)[keys]
    return np.unique(keys, return_inverse=True)


def crossed(*columns: Ints) -> Ints:
    """One dense code for each combination of codes."""
    keys, size = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        width = int(column.max(initial=0)) + 1
        if size * width > 2**40:
            distinct, keys = dense(keys)
            size = len(distinct)
        if width > 1:
            keys *= width
            keys += column
            size *= width
    return dense(keys)[1]


def examples(codes: Ints) -> Ints:
    """The place of one row for each dense code."""
    places = np.zeros(codes.max(initial=-1) + 1, np.int64)
    places[codes] = np.arange(len(codes))
    return places


def determines(first: Ints, second: Ints) -> bool:
    """Whether each code of `first` always comes with one code of `second`."""
    implied = np.zeros(first.max(initial=0) + 1, np.int64)
    implied[first] = second
    return bool((implied[first] == second).all())


def sums(codes: Ints, values: Floats | Mask | None, size: int = 0) -> Floats:
    return np.bincount(codes, values, size).astype(np.float64, copy=False)


def grid(rows: Ints, columns: Ints, values: Floats | None, shape: tuple[int, int]) -> Floats:
    """Values summed into a matrix."""
    return sums(rows * shape[1] + columns, values, shape[0] * shape[1]).reshape(shape)


def through(rows: Ints, columns: Ints, values: Floats, matrix: Floats, height: int) -> Floats:
    """`grid(rows, columns, values) @ matrix`, without building a grid that would be large."""
    shape = (height, len(matrix))
    if shape[0] * shape[1] <= 2_000_000:
        return grid(rows, columns, values, shape) @ matrix
    from scipy.sparse import coo_array

    return np.asarray(coo_array((values, (rows, columns)), shape=shape) @ matrix)


def ratio(above: Floats | Ints | Mask | float, below: Floats | Ints | float, otherwise: float = 0.0) -> Floats:
    """Division that gives `otherwise` where there is nothing to divide by."""
    result = np.full(np.broadcast(above, below).shape, otherwise)
    return np.divide(above, below, out=result, where=np.not_equal(below, 0))


def squares(matrix: Floats) -> Floats:
    """Each column's sum of squares."""
    return np.einsum("ij,ij->j", matrix, matrix)
