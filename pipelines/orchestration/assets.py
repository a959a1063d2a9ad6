"""The steps of a run as Dagster assets. The CLI and the schedule both execute these."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import dagster as dg
import polars as pl

from ..io.errors import TautraceError, UsageError
from ..outputs.formats import render
from ..outputs.hiding import hidden_findings
from ..publish.results import ALL_CHECKS, ALL_TABLES
from ..sessions.judge.cache import spend_of
from ..store.commit import STEPS
from ..store.frames import fingerprint
from .run import Run

STORE = "tautrace_store"  # the resource's key, which has to stay clear of a team's own
_PREVIEW_ROWS = 20
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}

Reports = Iterator[dg.MaterializeResult | dg.AssetCheckResult]


class Store:
    """The resource through which a step reaches the store.

    Steps that share a process share one `Run`, with its lock and what it has in memory. A step that fails lets go of
    both, so that the next try starts from what is on disk.
    """

    def __init__(self, open_run: Callable[[], AbstractContextManager[Run]]) -> None:
        self._open_run, self._held = open_run, ExitStack()
        self._run: Run | None = None
        self.error: BaseException | None = None

    @contextmanager
    def step(self) -> Iterator[Run]:
        try:
            with self._held.pop_all() as held:
                run, self._run = self._run or held.enter_context(self._open_run()), None
                yield run
                self._run, self._held = run, held.pop_all()
        except BaseException as error:
            self.error = error
            if isinstance(error, TautraceError):
                raise dg.Failure(str(error), allow_retries=not isinstance(error, UsageError)) from None
            raise

    def close(self) -> None:
        self._run = None
        self._held.close()


def key(name: str) -> dg.AssetKey:
    return dg.AssetKey(["tautrace", name])


def build_assets(
    code_versions: Mapping[str, str], *, blocking: bool = False, freshness: dg.FreshnessPolicy | None = None
) -> list[dg.AssetsDefinition]:
    """`code_versions` are by step. With `blocking`, a failed check stops everything downstream of its asset."""

    def spec(name: str, deps: Iterable[str], description: str, step: str, **more: Any) -> dg.AssetSpec:
        options = {"group_name": "tautrace", "code_version": code_versions[step], "skippable": True}
        return dg.AssetSpec(key(name), deps=map(key, deps), description=description, **options, **more)

    def step(*specs: dg.AssetSpec, **options: Any) -> Callable[[Callable[..., Reports]], dg.AssetsDefinition]:
        checks = [
            dg.AssetCheckSpec(check.name, asset=key(check.table), description=check.asks, blocking=blocking)
            for check in ALL_CHECKS.values()
            if key(check.table) in {one.key for one in specs}
        ]
        return dg.multi_asset(specs=specs, check_specs=checks, required_resource_keys={STORE}, **options)

    source = dg.AssetSpec(key("logs"), description="The log files that the inputs name.", group_name="tautrace")
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        observed = dg.multi_observable_source_asset(specs=[source], required_resource_keys={STORE})

    @observed
    def tautrace_logs(context: dg.AssetExecutionContext) -> Iterator[dg.ObserveResult]:
        with _run(context) as run:
            files = sorted((file.path, file.size, file.version) for file in run.logs)
        metadata = {"files": len(files), "bytes": sum(size for _, size, _ in files)}
        yield dg.ObserveResult(key("logs"), metadata=metadata, data_version=dg.DataVersion(fingerprint(files)))

    @step(spec("events", ["logs"], "Every log's events: masked, annotated and stored in batches.", "events"))
    def tautrace_events(context: dg.AssetExecutionContext) -> Reports:
        with _run(context) as run:
            if run.has_work:
                run.read()
                rows = sum(batch.rows for batch in run.state.batches)
                results = [_result("events", rows, added=run.events_read), *_checked(context, run)]
            else:  # with nothing materialised here, Dagster skips the other steps
                snapshot = run.deliver()
                context.log.info(f"Nothing is new; snapshot {snapshot.run_id} stands.")
                results = _check_results(context, snapshot.table("checks"))
        yield from results

    @step(spec("scores", ["events"], "Each session's scored units, with the events behind them.", "scores"))
    def tautrace_scores(context: dg.AssetExecutionContext) -> Reports:
        with _run(context) as run:
            run.score()
            if run.config.judge:
                context.log.info(spend_of(run.folder.judge_cache, run.draft.record.run_id))
            results = [
                _result("scores", run.state.scored.height, rescored=run.sessions_scored),
                *_checked(context, run),
            ]
        yield from results

    @step(spec("sessions", ["scores"], "One row for each session, with its arms, scores and cost.", "sessions"))
    def tautrace_sessions(context: dg.AssetExecutionContext) -> Reports:
        with _run(context) as run:
            run.assemble()
            results = [_result("sessions", run.sessions.height), *_checked(context, run)]
        yield from results

    # One step, as the tables share their fits.
    tables = [
        spec(name, STEPS if name == "checks" else [table.source], table.description, "sessions")
        for name, table in ALL_TABLES.items()
    ]

    @step(*tables, can_subset=True)
    def tautrace_tables(context: dg.AssetExecutionContext) -> Reports:
        names = [name for name in ALL_TABLES if key(name) in context.selected_asset_keys]
        with _run(context) as run:
            made = run.tabulate(names) if names else {}
            results = [_table_result(run, name, made[name]) for name in names] + _checked(context, run)
        yield from results

    published = "The published, immutable snapshot that the CLI, the exports and the app read."

    @step(spec("snapshot", ["sessions", *ALL_TABLES], published, "sessions", freshness_policy=freshness))
    def tautrace_snapshot(context: dg.AssetExecutionContext) -> Reports:
        with _run(context) as run:
            run.publish()
            if "events" not in run.draft.record.steps and run.intake.changed:
                run.warnings.append("Some logs are not in the snapshot yet. Materialise `events`, or the whole job.")
            snapshot = run.deliver()
        getattr(context.resources, STORE).close()  # a team's own steps may follow in this process
        if run.published:
            path = dg.MetadataValue.path(snapshot.path)
            yield _result("snapshot", snapshot.manifest.counts.sessions, run_id=snapshot.run_id, path=path)

    return [tautrace_logs, tautrace_events, tautrace_scores, tautrace_sessions, tautrace_tables, tautrace_snapshot]


def execute(run: Run) -> None:
    """For the CLI: in this process, with no server, history or telemetry.

    No check blocks here, so that under `strict` the refusal to publish can list every one that failed.
    """
    store = Store(lambda: nullcontext(run))
    with dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance:
        try:
            assets = build_assets(run.step_versions)
            dg.materialize_to_memory(assets, instance=instance, resources={STORE: store}, run_config=_QUIET)
            return
        except BaseException as error:
            cause = store.error or error  # Dagster wraps a step's error, and the caller wants the error itself
    raise KeyboardInterrupt if isinstance(cause, dg.DagsterExecutionInterruptedError) else cause


@contextmanager
def _run(context: dg.AssetExecutionContext) -> Iterator[Run]:
    with getattr(context.resources, STORE).step() as run:
        yield run
        while run.request.scheduled and run.warnings:
            context.log.warning(run.warnings.pop(0))


def _checked(context: dg.AssetExecutionContext, run: Run) -> list[dg.AssetCheckResult]:
    return _check_results(context, run.check([check.name for check in context.selected_asset_check_keys]))


def _result(name: str, rows: int, **metadata: Any) -> dg.MaterializeResult:
    return dg.MaterializeResult(asset_key=key(name), metadata={"dagster/row_count": rows, **metadata})


def _table_result(run: Run, name: str, table: pl.DataFrame) -> dg.MaterializeResult:
    metadata: dict[str, Any] = {"path": dg.MetadataValue.path(run.draft.path(name))}
    if name in ("leaderboard", "checks"):
        shown = hidden_findings(table) if name == "checks" else table
        metadata["preview"] = dg.MetadataValue.md(render(shown.head(_PREVIEW_ROWS), "markdown").decode())
    return _result(name, table.height, **metadata)


def _check_results(context: dg.AssetExecutionContext, findings: pl.DataFrame) -> list[dg.AssetCheckResult]:
    """For the checks of this step that were selected. `forget` cannot reach Dagster's history, so it quotes no logs."""
    findings, results = hidden_findings(findings), []
    for check in sorted(context.selected_asset_check_keys):
        own = findings.filter(pl.col("check") == check.name)
        statuses = set(own["status"])
        results.append(
            dg.AssetCheckResult(
                asset_key=check.asset_key,
                check_name=check.name,
                passed=statuses <= {"ok"},
                severity=dg.AssetCheckSeverity.ERROR if "fail" in statuses else dg.AssetCheckSeverity.WARN,
                metadata={"message": " ".join(own["message"].head(_PREVIEW_ROWS)) or "Nothing to report."},
            )
        )
    return results
