"""The two sides of the regression: an outcome, and the design matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..arrays import Floats, Ints, Labels, Mask, crossed, determines, examples, ratio, sums


@dataclass(frozen=True, eq=False)
class Outcome:
    """A ratio of sums, given for the sessions in `rows`.

    With the units held fixed, every level is linear in `total`: parts of a total give parts of an effect.
    """

    rows: Ints
    total: Floats
    units: Floats
    bounded: bool  # a rate from 0 to 1, whose variance has a binomial floor

    def within(self, rows: Mask) -> Self:
        if rows.all() or (kept := rows[self.rows]).all():
            return self
        return replace(self, rows=self.rows[kept], total=self.total[kept], units=self.units[kept])

    def capped(self, most: int) -> Self:
        """Each session keeps its rate, and counts for at most so many units."""
        if self.units.max(initial=0) <= most:
            return self
        units = np.minimum(self.units, most)
        return replace(self, total=self.total * ratio(units, self.units, 1.0), units=units)


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """Indicators of blocks and arms. Sessions with the same row are one cell, so only cells are stored.

    A block is a period crossed with a stratum, and is absorbed. With several sets of fixed effects, such as people and
    periods, the largest is the strata and the others are the first factors.
    """

    factors: tuple[str, ...]  # where two are collinear, the earlier keeps the effect
    arms: tuple[tuple[str, ...], ...]  # of each factor
    held: int  # so many of the first factors are only fixed effects
    spans: tuple[slice, ...]  # each factor's columns: its arms, then one for no arm
    rows: Mask  # by session, as are the next three: whether it takes part
    weight: Floats  # q / p
    cluster: Ints
    cell: Ints
    cell_day: Ints  # from 1; 0 where time plays no part
    cell_stratum: Ints
    cell_columns: Ints  # factors by cells
    clusters: int
    period_sessions: int
    nested: bool  # every block lies inside one cluster

    @property
    def width(self) -> int:
        return self.spans[-1].stop

    def cell_arm(self, place: int) -> Ints:
        """Each cell's arm of the factor at this place."""
        return self.cell_columns[place] - self.spans[place].start

    def blocks(self, cell_scored: Floats) -> Ints:
        """Each cell's block, once days are merged until they hold enough scored sessions."""
        periods = merge_days(sums(self.cell_day, cell_scored).astype(np.int64), self.period_sessions)
        return crossed(periods[self.cell_day], self.cell_stratum)

    def by_column(self, values: Floats) -> Floats:
        """X'v, for values by cell."""
        return np.sum([sums(columns, values, self.width) for columns in self.cell_columns], axis=0)

    def reweighted(self, rows: Mask, weight: Floats, stratum: Ints) -> Self:
        """On these sessions, with the weights multiplied by `weight` and the blocks split by `stratum`."""
        cell = crossed(self.cell, stratum)
        example = examples(cell)
        parent = self.cell[example]
        return replace(
            self,
            rows=rows,
            weight=self.weight * weight,
            cell=cell,
            cell_day=self.cell_day[parent],
            cell_stratum=crossed(self.cell_stratum[parent], stratum[example]),
            cell_columns=self.cell_columns[:, parent],
        )


def design_matrix(
    factors: Mapping[str, Labels],
    *,
    rows: Mask,
    weight: Floats,
    cluster: Ints,
    day: Ints,
    stratum: Ints,
    period_sessions: int,
    held: int = 0,
) -> DesignMatrix:
    """Every array is by session."""
    columns = list(factors.values())
    starts = np.cumsum([0, *(len(column.names) + 1 for column in columns)]).tolist()
    cell = crossed(day, stratum, *(column.codes for column in columns))
    example = examples(cell)
    return DesignMatrix(
        factors=tuple(factors),
        arms=tuple(column.names for column in columns),
        held=held,
        spans=tuple(map(slice, starts, starts[1:])),
        rows=rows,
        weight=weight,
        cluster=cluster,
        cell=cell,
        cell_day=day[example],
        cell_stratum=stratum[example],
        cell_columns=np.array([column.codes[example] + start for column, start in zip(columns, starts, strict=False)]),
        clusters=int(cluster.max(initial=0)) + 1,
        period_sessions=period_sessions,
        nested=not day.any() and determines(stratum[rows], cluster[rows]),
    )


def merge_days(counts: Ints, least: int) -> Ints:
    """Each day's period: a day joins the next ones until they hold `least` sessions, and a short tail joins the last.

    Place 0 stands for sessions without a time, which are a period of their own.
    """
    periods = np.zeros(len(counts), np.int64)
    period, held = 1, 0
    for day, count in enumerate(counts[1:].tolist(), 1):
        periods[day] = period
        held += count
        if held >= least:
            period, held = period + 1, 0
    return np.minimum(periods, max(period - 1, 1))
