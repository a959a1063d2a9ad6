"""How a check is declared, and the rows that it gives to the `checks` table."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np

from ..arrays import Floats, Mask
from ..estimator.intervals import Estimate, holm

# These run every night on every arm, and an alarm that cries wolf is soon ignored.
ALPHA = 0.001

Status = Literal["ok", "warn", "fail"]
Remarks = Iterator[tuple[Status, str]]
Subject = TypeVar("Subject")


class Finding(NamedTuple):
    check: str
    status: Status
    component: str | None
    message: str


@dataclass(frozen=True)
class Check(Generic[Subject]):
    name: str
    asks: str
    table: str  # the table, and so the Dagster asset, that it checks
    test: Callable[[Subject], Iterable[tuple[Status, str]]]  # yields nothing where the check does not apply
    quotes_logs: bool = True  # its messages could hold a path or an id, so the report leaves them out
    title: str = ""  # what a warning is about, where the name would not tell a reader

    def findings(self, subject: Subject, component: str | None = None) -> list[Finding]:
        return [Finding(self.name, status, component, message) for status, message in self.test(subject)]


def check(
    asks: str, *, table: str, quotes_logs: bool = True, title: str = ""
) -> Callable[[Callable[[Subject], Remarks]], Check[Subject]]:
    """Declares the function below it as a check of the same name."""
    return lambda test: Check(test.__name__, asks, table, test, quotes_logs, title)


def significant(statistics: Floats, df: float, alpha: float = ALPHA) -> Mask:
    """Which of these t statistics are beyond chance, allowing for their number. NaN is no evidence."""
    p_values = [Estimate(statistic, 1, max(df, 1)).p_value for statistic in np.nan_to_num(statistics)]
    # The correction only raises them, and statsmodels collects the whole heap's garbage each time that it is asked.
    return np.array(holm(p_values) if min(p_values, default=1) < alpha else p_values) < alpha
