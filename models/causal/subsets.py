"""The board's own estimator on part of the sessions, with each cluster's influence so that parts can be combined."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Mask
from ..core.levels import Levels, levels
from ..core.regression import regress
from ..core.sample import Sample, lay_out
from ..design import Design
from ..fit import Estimate
from ..study import Study
from .adjust import adjusted_levels, balance


@dataclass(frozen=True)
class Subset:
    """A weighted mix of outcomes, by arm."""

    level: Floats  # NaN where any of the outcomes cannot be estimated
    influence: Floats  # clusters by arms
    floor: Floats  # variance added for outcomes that almost never vary
    clusters: Floats  # the effective number, on the outcome that has fewest

    @property
    def covariance(self) -> Floats:
        return self.influence.T @ self.influence + np.diag(self.floor)


def sample_for(study: Study, design: Design) -> Sample:
    balanced = balance(study, design)
    return balanced.sample if balanced else study.once(("subset sample", design), lambda: lay_out(study, design))


def fit_subset(study: Study, design: Design, mix: Mapping[str, float], within: Mask) -> Subset | None:
    """None if an outcome has no unit there. Arms are in the order of the design's sample."""
    parts = [(weight, found) for name, weight in mix.items() if (found := _levels(study, design, name, within))]
    if len(parts) < len(mix) or not parts:
        return None
    return Subset(
        level=np.sum([weight * found.level for weight, found in parts], axis=0),
        influence=np.sum([weight * found.influence for weight, found in parts], axis=0),
        floor=np.sum([w**2 * np.maximum(found.least_variance - found.own_variance, 0) for w, found in parts], axis=0),
        clusters=np.min([found.effective_clusters for _, found in parts], axis=0),
    )


def _levels(study: Study, design: Design, name: str, within: Mask) -> Levels | None:
    if balance(study, design):
        return adjusted_levels(study, design, study.outcome(name), within)
    sample, settings = sample_for(study, design), study.settings
    outcome = study.outcome(name).within(sample.rows & within).capped(settings.max_units)
    if not len(outcome.rows):
        return None
    return levels(regress(sample, outcome, settings.period_sessions), settings)[
        sample.components.index(design.component)
    ]


def combine(terms: list[tuple[Subset, Floats]]) -> Estimate:
    """The sum of contrasts among arms, one for each subset."""
    value = sum(float(np.where(across != 0, subset.level, 0) @ across) for subset, across in terms)
    influence = np.sum([subset.influence @ across for subset, across in terms], axis=0)
    variance = influence @ influence + sum(subset.floor @ across**2 for subset, across in terms)
    fewest = min(subset.clusters[across != 0].min() for subset, across in terms)
    return Estimate(value, float(np.sqrt(variance)), float(fewest) - 1)
