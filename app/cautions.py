"""The design and the checks, in plain sight wherever an effect is shown."""

import polars as pl

from ..pipelines.api import views
from . import address, ui
from .view import View

_DESIGN_LABELS = {
    "randomised": "Randomised: differences are caused by the arm",
    "paired": "Paired: the arms ran the same cases",
    "observational": "Observational: an association, not proof of cause",
}


def findings(view: View, status: str) -> pl.DataFrame:
    """From the published checks, which cover all sessions whatever the filters."""
    checks = view.explorer.tables(views.Scope(), view.component, ("checks",)).tables["checks"]
    return checks.filter(pl.col("status") == status)


def answer(view: View, design: str, lead: str, more: str = "") -> None:
    """The page's answer, with the design beneath it and every failed check in full."""
    failed, warned = findings(view, "fail"), findings(view, "warn")
    health = address.link("health")
    if failed.height:
        checks = ui.chip(f"{views.counted(failed.height, 'check')} failed", "fail", href=health)
    elif warned.height:
        names = views.listed(name.replace("_", " ") for name in warned["check"].unique(maintain_order=True))
        checks = ui.chip(
            f"{views.counted(warned.height, 'warning')}: {names}",
            "warn",
            hint="\n\n".join(warned["message"]),
            href=health,
        )
    else:
        checks = ui.chip("Every check passed", "ok", href=health)
    tone = "warn" if design == "observational" else "ok"
    ui.answer(lead, more, ui.chip(_DESIGN_LABELS[design], tone, hint=views.DESIGNS[design]), checks)
    for check, message in failed.select("check", "message").rows():
        ui.notice(f"The check `{check}` failed. {message}", "fail")
