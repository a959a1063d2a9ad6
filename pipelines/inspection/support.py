"""Which signals some logs support, and what to log for the others."""

from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from ...models.sessions import PROPENSITY, UNITS
from ...signals.builtin import BUILT_IN
from ...signals.schema import NATIVE_FORMATS


@dataclass(frozen=True)
class Support:
    name: str
    sessions: int
    units: int | None
    advice: str | None  # given where no session has it


def signal_support(sessions: pl.DataFrame) -> list[Support]:
    """The signals, then the other things that an analysis can use."""
    is_native = sessions["format"].is_in(NATIVE_FORMATS).all()
    measured = UNITS.names(sessions.columns)
    needs = {signal.spec.name: signal.spec.needs for signal in BUILT_IN if signal.spec.needs}
    support = []
    for signal in dict.fromkeys([*needs, *measured]):
        units = sessions.get_column(UNITS(signal), default=pl.Series(dtype=pl.Float64))
        count = int((units > 0).sum())
        advice = None if count or signal not in needs else needs[signal].native if is_native else needs[signal].other
        support.append(Support(signal, count, int(units.sum()), advice))

    def having(name: str, columns: cs.Selector, advice: str) -> Support:
        known = sessions.select(pl.any_horizontal(pl.lit(False), columns.is_not_null()).sum()).item()
        return Support(name, known, None, None if known else advice)

    odds = "`propensities` in the `session` event" if is_native else "`tautrace.propensity.<component>`, or map it"
    return [
        *support,
        having(
            "cost",
            cs.matches("^cost_usd$"),
            "Log tokens or cost; give a model that has no public price one in [prices].",
        ),
        having(
            "propensities", PROPENSITY.all, f"For causal effects, draw each arm at random and log its odds as {odds}."
        ),
        having("user ids", cs.matches("^user_id$"), "Log a user id, or one user's sessions count as independent."),
        having(
            "case ids",
            cs.matches("^case_id$"),
            "If arms ran the same problems, log a case id to compare them in pairs.",
        ),
    ]
