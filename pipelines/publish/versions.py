"""What a snapshot is made under, with digests by stage, so that a run redoes only what a change touches."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import polars as pl
import xxhash

from ...models.answers import NET
from ...models.sessions import UNITS
from ...models.settings import Settings
from ...signals.annotate.events import annotation_version
from ...signals.builtin import BUILT_IN
from ...signals.scoring import index_weights, needs_text, scoring_version
from ..config import Config
from ..ingest.intake import reader_versions
from ..ingest.mask import MASK_VERSION
from ..io.errors import UsageError
from ..store.folder import FORMAT_VERSION
from ..store.frames import fingerprint
from ..store.manifest import SignalStamp, Versions
from ..store.snapshot import Snapshot

# Raise this when a change to assembly or to the session rows alters what is stored for a session.
ROWS_VERSION = "4"
_MEASURED_SHRINKAGE = {signal.spec.name: signal.spec.shrinkage for signal in BUILT_IN if signal.spec.shrinkage}


def current_versions(config: Config) -> Versions:
    release, mapping = version("tautrace"), config.mapping.model_dump(mode="json")
    if config.metrics:
        mapping["metrics"] = [(metric.name, metric.column, metric.combine) for metric in config.metrics]
    judge = None
    if config.judge:
        from ..sessions.judge.apply import judge_version

        judge = judge_version(config.judge)
    return Versions(
        reading=fingerprint(release, FORMAT_VERSION, config.readers, reader_versions(config.readers), mapping),
        storing=fingerprint(annotation_version(config.signals), MASK_VERSION, config.privacy.model_dump()),
        scoring=fingerprint(release, ROWS_VERSION, scoring_version(config.signals), mapping, judge),
        labels=_file_digest(config.labels) if config.labels else "",
        results=fingerprint(release, version("genai-prices"), config.model_dump(mode="json", exclude={"inputs"})),
    )


def step_versions(versions: Versions) -> dict[str, str]:
    """The same digests, by the step of a run that answers for them."""
    return {
        "events": fingerprint(versions.reading, versions.storing),
        "scores": fingerprint(versions.scoring, versions.labels),
        "sessions": versions.results,
    }


def signal_stamps(config: Config) -> list[SignalStamp]:
    from ...signals.scoring import signal_specs

    specs = signal_specs(config.signals)
    if config.judge:
        from ..sessions.judge.apply import question_specs

        specs += question_specs(config.judge)
    names = [spec.name for spec in specs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"Two signals are named {repeated[0]!r}; give the judge's question another name.")
    metrics = [metric.name for metric in config.metrics]
    if taken := [name for name in metrics if name in (*names, NET, "cost") or metrics.count(name) > 1]:
        raise UsageError(f"A signal or another metric is named {taken[0]!r}; give the metric another name.")
    if weighted := sorted(set(config.analysis.weights) & set(metrics)):
        raise UsageError(f"`analysis.weights` names the metric {weighted[0]!r}; metrics stay out of Net Improvement.")
    if unknown := sorted(set(config.analysis.weights) - set(names)):
        raise UsageError(f"`analysis.weights` names {unknown[0]!r}, which is no signal. They are: {', '.join(names)}.")
    return [SignalStamp(spec.name, spec.version, spec.title, spec.description, spec.weight) for spec in specs]


def analysis_settings(config: Config, signals: Sequence[SignalStamp], sessions: pl.DataFrame) -> Settings:
    """With the index chosen, from all the sessions, so that no filter changes it."""
    has_outcomes = {"confirmed_success", "verified_success"} & set(UNITS.filled(sessions))
    index = config.analysis.index or ("task" if has_outcomes else "turn")
    own = config.analysis.model_copy(update={"default_weights": {signal.name: signal.weight for signal in signals}})
    own = own.model_copy(update={"shrinkage": _MEASURED_SHRINKAGE | own.shrinkage, "metrics": config.metrics})
    return under_index(own.model_copy(update={"index": index}), own)


def under_index(asked: Settings, stored: Settings) -> Settings:
    """`asked`, with the default weights of its index, or those that are stored if it names none."""
    weights = stored.default_weights | (index_weights(asked.index) if asked.index else {})
    filled = {"index": asked.index or stored.index, "default_weights": weights, "metrics": stored.metrics}
    return asked.model_copy(update=filled | {"shrinkage": stored.shrinkage | asked.shrinkage})


def _file_digest(path: Path) -> str:
    try:
        return xxhash.xxh3_64_hexdigest(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read the labels file {path}: {error.strerror}.") from None


def refuse_impossible_changes(previous: Snapshot | None, config: Config) -> None:
    batches = previous.manifest.batches if previous else []
    textless = any(not batch.has_text for batch in batches)
    if needs_text(config.signals) and (textless or not config.privacy.keep_text):
        raise UsageError("A signal in the config needs the logs' text, which this store does not keep.")
    if previous is None or not batches:
        return
    if config.mapping.session != previous.config.mapping.session:
        raise UsageError(
            "`mapping.session` differs from what this store was built with, so its sessions would be counted twice. "
            "Change it back, or read the logs into a new --store."
        )
    reads_differently = annotation_version(config.signals) != annotation_version(previous.config.signals)
    if textless and (reads_differently or config.judge):
        raise UsageError(
            "The changed settings need the logs' text, which this store did not keep. Change them back, or read the "
            "logs into a new --store."
        )
