"""What leaves the store: export files, and the calls to a webhook that the config asks for after a run."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl
from pydantic import TypeAdapter

from ...models.alert import Alert
from ...models.wording.alerts import closing_message
from ..config import Config, Export, WebhookEvent
from ..io.errors import TautraceError, UsageError
from ..publish.standings import Change
from ..store.snapshot import Snapshot
from .catalogue import CATALOGUE
from .formats import format_named, replace_file
from .site_folder import replace_site
from .tables import exported
from .webhook import call_webhook


def export_table(snapshot: Snapshot, name: str, *, format: str, by: str | None = None) -> bytes:
    """A table as the bytes of a file. The name `report` gives the HTML report."""
    if name != "report":
        return exported(snapshot, name, by=by).render(format_named(format).name)
    if format_named(format).name != "html" or by:
        raise UsageError("The report is one HTML file: name a path that ends in .html, and no `by`.")
    from .report import report

    return report(snapshot).encode()


def check_exports(exports: Sequence[Export]) -> None:
    """A misspelt export is refused before the run, not found after it."""
    names = (*CATALOGUE, "report", "site")
    for export in exports:
        if export.table != "site":
            format_named(export.format or export.path.suffix)
        elif export.format:
            raise UsageError("[[exports]] of the `site` writes a folder, so it takes no `format`.")
        if export.table not in names:
            raise UsageError(f"[[exports]] names {export.table!r}, which is no table. They are: {', '.join(names)}.")


def write_exports(snapshot: Snapshot, exports: Sequence[Export]) -> list[str]:
    """Each is replaced whole or not at all. Returns what went wrong."""
    problems = []
    for export in exports:
        try:
            _write(snapshot, export)
        except (TautraceError, OSError) as error:
            problems.append(f"The export {export.path} was not written: {getattr(error, 'strerror', None) or error}")
    return problems


def _write(snapshot: Snapshot, export: Export) -> None:
    if export.table == "site":
        from .site import site

        replace_site(export.path, site(snapshot, by=export.by))
    else:
        format = export.format or export.path.suffix
        replace_file(export.path, export_table(snapshot, export.table, format=format, by=export.by))


def announce(snapshot: Snapshot, previous: Snapshot | None, changes: Sequence[Change], config: Config) -> list[str]:
    failed = snapshot.table("checks").filter(pl.col("status") == "fail")
    messages: dict[WebhookEvent, list[str]] = {
        "check_failed": [f"{check}: {message}" for check, message in failed.select("check", "message").rows()],
        "standing_changed": [change.message for change in changes],
    }
    calls = (call_webhook(config, event, lines, snapshot.run_id) for event, lines in messages.items() if lines)
    return [*announce_alerts(snapshot, previous, config), *filter(None, calls)]


def announce_alerts(snapshot: Snapshot, previous: Snapshot | None, config: Config) -> list[str]:
    """After a failed call, a file holds those that the webhook takes to be open, for the next run to call again."""
    if config.webhook is None:
        return []
    path, stored = snapshot.folder.path / "cache" / "announced.json", TypeAdapter(list[Alert])
    try:
        announced = stored.validate_json(path.read_bytes())
    except (OSError, ValueError):
        announced = previous.manifest.alerts if previous else []
    before, now = ({alert.subject: alert for alert in alerts} for alerts in (announced, snapshot.manifest.alerts))
    opened = [one for key, one in now.items() if key not in before]
    closed = [one for key, one in before.items() if key not in now]

    def call(event: WebhookEvent, lines: list[str]) -> str | None:
        return call_webhook(config, event, lines, snapshot.run_id) if lines else None

    not_opened = call("alert_opened", [f"{one.message} In the app: /{one.link}" for one in opened])
    not_closed = call("alert_closed", [closing_message(one) for one in closed])
    problems = [problem for problem in (not_opened, not_closed) if problem]
    known = [one for one in now.values() if not (not_opened and one in opened)] + (closed if not_closed else [])
    try:
        if problems:
            replace_file(path, stored.dump_json([replace(one, message="") for one in known]))
        else:
            path.unlink(missing_ok=True)
    except OSError as error:
        problems.append(f"What the webhook has been told was not saved in {path}: {error.strerror}")
    return problems
