"""What goes wrong most, for which arm, and what accounts for the gap between two."""

import polars as pl
import streamlit as st

from ...models.answers import Ranking
from ...models.causes import IS_POOLED
from ...models.decide.why import Why
from ...models.results import Row
from ...models.wording import numbers
from ...models.wording.numbers import counted
from ...models.wording.why import FACTORS, leading, often, rest_of, spent
from ...pipelines.outputs.charts.styles import NEUTRAL, Point
from ...pipelines.outputs.interval_chart import bar_chart, interval_chart
from ...pipelines.outputs.why import with_words
from ...pipelines.sessions.judge.themes import OTHER, as_question, sample_objections, stored_themes
from ..components import address, cautions, downloads, ui
from ..components.view import View
from ..queries.why import Causes

Side = dict[str, str]

_NONE = "(none)"
_SIDES = ("a.", "b.")
_CARDS, _CHARTS, _CHARTED_ARMS, _ROWS, _EXAMPLES, _REPLIES = 3, 6, 6, 25, 10, 5
_LONGEST = 600


def show(view: View) -> None:
    causes = Causes(view.explorer, view.scope, with_text=view.with_text)
    if (cause := address.text("cause")) is not None:
        _examples(view, causes, cause)
        return
    if (ranking := view.ranking()) is None:
        return
    top = st.container()
    a, b = _controls(view, ranking)
    with st.spinner("Finding the causes…"):
        found = causes.answer(a, b)
    with top:
        lead, *more = found.sentences
        ui.answer(lead, " ".join(more), cautions.if_observational(view))
        if not view.with_text:
            ui.notice("Log text is hidden here, so causes are grouped only by their kind.")
    if b:
        _gap(view, found, a, b)
    elif found.causes.height:
        _dearest(view, causes, ranking, found, a.get(view.component))


def _controls(view: View, ranking: Ranking) -> tuple[Side, Side]:
    """A link from Compare may name a combination, whose other arms are kept."""
    arms, component = {arm["arm"]: arm["arm"] for arm in ranking.arms}, view.component
    with st.container(horizontal=True, vertical_alignment="bottom"):
        a = address.select("What goes wrong for", f"a.{component}", {_NONE: "All arms"} | arms, _NONE, width=240)
        others = {_NONE: "Nothing"} | {arm: arm for arm in arms if a != _NONE}
        b = address.select("compared with", f"b.{component}", others, _NONE, width=240, disabled=a == _NONE)
    first, second = (
        {
            name: arm
            for name in view.explorer.components
            if (arm := address.text(prefix + name)) in view.explorer.arms(name)
        }
        for prefix in _SIDES
    )
    if a == _NONE:
        return {}, {}
    return (first, second) if b != _NONE and first != second else ({component: a}, {})


def _link(row: Row, arm: str | None) -> str:
    return address.link("why", {"kind": row["kind"], "cause": row["cause"], "arm": arm}, keep=_SIDES)


def _name(row: Row, arm: str | None) -> ui.Html:
    return ui.tag("a", row["cause"], href=_link(row, arm))


def _dearest(view: View, causes: Causes, ranking: Ranking, found: Why, arm: str | None) -> None:
    rows, by_arm = found.causes.filter(~IS_POOLED).to_dicts(), causes.by_arm(view.component)
    first = leading(rows)
    ui.section("Most worth fixing")
    ui.cards(
        *(
            ui.card(f"{often(row)}{', ' + row['trend'] if row['trend'] else ''}", _name(row, arm), _until(row))
            for row in first[:_CARDS]
        )
    )
    # An arm with a handful of sessions has an interval that would flatten the others.
    drawn = [each["arm"] for each in ranking.ranked or ranking.arms][:_CHARTED_ARMS]
    drawn += [arm] * (arm is not None and arm not in drawn)
    ui.section("Causes by arm", "Plain rates with 95% intervals. Compare two arms above to allow for their traffic.")
    for start in range(0, min(len(first), _CHARTS), 2):
        for column, row in zip(st.columns(2, gap="large"), first[start : start + 2], strict=False):
            with column:
                ui.show(ui.tag("p", ui.tag("b", _name(row, arm))), _chart(view, by_arm, row, drawn))

    def cells(row: Row) -> list[ui.Html]:
        return [
            ui.cell(_name(row, arm), " ", ui.chip(row["trend"], "warn") if row["trend"] else None),
            ui.figure(numbers.number(row["count"]), f"in {counted(row['sessions'], 'session')}", href=_link(row, arm)),
            ui.estimate(row, "per_100_turns", numbers.amount, ends="ci"),
            ui.figure(numbers.number(row["calls"])),
            ui.figure(numbers.duration(row["seconds"])),
            ui.figure(numbers.money(row["cost_usd"], rough=True)),
        ]

    ui.section("All causes", f"The first {_ROWS} of {len(rows):,}; the download has them all." * (len(rows) > _ROWS))
    head = ["Cause", "Times", "Per 100 turns", "Calls", "Time", "Money"]
    ui.show(ui.table("Causes", head, map(cells, rows[:_ROWS]), sortable=False), *map(ui.caption, found.notes))
    downloads.offer(view, {"friction": by_arm})
    if view.with_text and arm is None:
        _objections(view, causes)


def _until(row: Row) -> str:
    return f"{spent(row)} until the agent recovered" if spent(row) else ""


def _chart(view: View, by_arm: pl.DataFrame, cause: Row, arms: list[str]) -> ui.Html | None:
    seen = {row["arm"]: row for row in by_arm.filter(kind=cause["kind"], cause=cause["cause"]).to_dicts()}
    points = [
        view.charts.point(seen[arm], "per_100_turns", "ci_low", "ci_high")
        if arm in seen
        else Point(arm, view.explorer.style(view.component, arm), 0, 0, 0, hollow=True, note="seen")
        for arm in arms
    ]
    return interval_chart(points, "Per 100 turns", "number", limit=2.5 * max(point.value or 0 for point in points) or 1)


def _gap(view: View, found: Why, a: Side, b: Side) -> None:
    rows = found.causes.to_dicts()
    shown, rest = rows[:_ROWS], rows[_ROWS:]
    parts = [row for row in rows if abs(row["part"] or 0) >= 5e-5]
    points = [
        Point(_cause(view, row), NEUTRAL, row["part"], hollow=not row["differs"])
        for row in sorted(parts, key=lambda row: -abs(row["part"]))[:_EXAMPLES]
    ]
    if points:
        ui.section("What the gap is made of")
        title = f"{found.a} minus {found.b}, in points"
        ui.chart(interval_chart(points, title, "points"), "A filled symbol is a cause that differs beyond chance.")

    def cells(row: Row) -> list[ui.Html]:
        if row["kind"] is None:
            return [ui.cell(_cause(view, row)), ui.cell(), ui.cell(), ui.cell(), ui.figure(numbers.points(row["part"]))]
        rates = (
            ui.figure(
                numbers.amount(row[f"per_100_turns_{name}"]),
                counted(row[f"count_{name}"], "time"),
                href=_link(row, side.get(view.component)),
            )
            for name, side in (("a", a), ("b", b))
        )
        return [
            ui.cell(_name(row, None), " ", ui.chip("differs", "warn") if row["differs"] else None),
            *rates,
            ui.estimate(row, "difference", numbers.amount, ends="ci"),
            ui.figure(numbers.points(row["part"])),
        ]

    if rows:
        if rest and found.gap is not None:
            shown.append({"kind": None, "cause": f"{len(rest)} more", "part": sum(row["part"] for row in rest)})
        ui.section("Cause by cause", "Per 100 turns.")
        head = ["Cause", found.a or "", found.b or "", "Adjusted difference", "Points of the gap"]
        head = head if found.is_adjusted else head[:3]
        body = (cells(row)[: len(head)] for row in shown)
        ui.show(ui.table("The gap", head, body, sortable=False), *map(ui.caption, found.notes))
    if found.cost is not None and found.cost.height:
        ui.section("The difference in cost", f"What each adds to a session of {found.a}, against one of {found.b}.")
        ui.cards(
            *(
                ui.card(
                    numbers.capitalised(FACTORS[factor]),
                    "+" * (part > 5e-7) + numbers.money(round(part, 6), rough=True),
                )
                for factor, part in found.cost.select("factor", "part").rows()
            )
        )
    downloads.offer(view, {"gap": found.causes.with_columns(a=pl.lit(found.a), b=pl.lit(found.b))})


def _cause(view: View, row: Row) -> str:
    return rest_of(view.explorer.title(row["signal"])) if row.get("signal") else row["cause"]


def _examples(view: View, causes: Causes, cause: str) -> None:
    ui.show(ui.tag("a", "← Back to the causes", href=address.link("why", keep=_SIDES)))
    arm = address.text("arm")
    found = causes.examples(view.component, address.text("kind") or "", cause, arm)
    if found.is_empty():
        ui.answer("No session in view has this cause.")
        return
    counts = {"count": found.height, "sessions": found["row"].n_unique()}
    arms = found.drop_nulls("arm").group_by("arm").len().sort("len", "arm", descending=[True, False]).rows()
    ui.answer(
        f"“{cause}”: {often(counts)}.", f"By arm: {numbers.listed((f'{n:,} with {name}' for name, n in arms), 6)}."
    )
    first = address.start(found.height)
    _events(view, found.slice(first, _EXAMPLES))
    address.pager(first, _EXAMPLES, found.height, "example")


def _events(view: View, events: pl.DataFrame) -> None:
    """Each as it was logged, with the way to its place in the transcript."""
    if view.with_text:
        key = ("words", *events.select("session_id", "index").rows())
        events = events.hstack(view.explorer.kept(key, lambda: _words(view, events)))

    def entry(row: Row) -> ui.Html:
        link = address.link("sessions", {"session": row["session_id"], "event": str(row["index"])}, keep=("cause",))
        head = (
            view.arm(row["arm"]) if row.get("arm") else None,
            ui.tag("small", f"{numbers.moment(row['ts'])} UTC") if row.get("ts") else None,
            ui.tag("b", row["name"][:80]) if row.get("name") else None,
            ui.tag("a", "Open in the transcript →", href=link, kind="place"),
        )
        texts = (_text(row.get(name), tag) for name, tag in (("text", "div"), ("arguments", "pre"), ("output", "pre")))
        return ui.tag("article", ui.tag("header", *head), *texts, kind="entry lost")

    ui.show(*map(entry, events.to_dicts()))


def _words(view: View, events: pl.DataFrame) -> pl.DataFrame:
    return with_words(view.explorer.snapshot, events.select("session_id", "index")).drop("session_id", "index")


def _text(text: str | None, name: str) -> ui.Html | None:
    if text and len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]} […] {text[-_LONGEST // 2 :]}"
    return ui.tag(name, text, kind="text") if text else None


def _objections(view: View, causes: Causes) -> None:
    title, themes = "What users object to", stored_themes(view.explorer.snapshot)
    if themes is None:
        if (sample := sample_objections(causes.study.sessions, _REPLIES)).height:
            ui.section(title, "Drawn at random. With a judge, `tautrace why --themes` sorts them into themes.")
            _events(view, sample)
        return
    ui.section(
        title,
        f"A judge, blind to the arm, sorted {themes.replies.height} complaints and corrections that were drawn "
        "at random when `tautrace why --themes` last ran. The filters do not apply.",
    )
    options = {
        row["theme"]: f"{row['theme']} ({numbers.rough_percent(row['share'])})" for row in themes.table.to_dicts()
    }
    bars = [Point(theme, NEUTRAL, count) for theme, count in themes.table.select("theme", "replies").rows()]
    ui.chart(bar_chart(bars, "Replies", "number"))
    theme = address.select("Show replies about", "theme", options, next(iter(options)), width=480)
    _events(view, themes.replies.filter(theme=theme).head(_REPLIES))
    if theme != OTHER:
        ask = ui.tag("pre", as_question(theme), kind="text")
        ui.show(ui.caption("To measure this theme for each arm, add it to the config, and run again:"), ask)
