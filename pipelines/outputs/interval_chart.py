"""One row for each estimate, as a symbol on its interval or as a bar.

These are plain HTML, styled by intervals.css: a browser draws that at once, where Vega takes it half a second.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from markupsafe import Markup

from ...models.wording.numbers import money, span
from .charts.styles import FIGURES, Kind, Point
from .markup import render_html

_MOST_TICKS = 11
_TRACK_LETTERS = 70  # that fit across a narrow plot; a caption that would pass its end needs room beside it
_IN_VIEW: dict[Kind, list[float]] = {"points": [0], "money": [0], "percent": [0, 1], "number": [], "gap": [0]}


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    kind: Kind
    least_step: float = 0

    def at(self, value: float) -> str:
        return f"{100 * (value - self.low) / (self.high - self.low):.2f}%"

    def across(self, start: float, end: float) -> str:
        return f"left:{self.at(start)};width:{self.at(self.low + end - start)}"

    def ticks(self) -> list[float]:
        rough = max((self.high - self.low) / _MOST_TICKS, self.least_step)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
        return [place * step for place in range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)]

    def label(self, value: float) -> str:
        if self.kind == "money":
            return money(value)
        text = {"points": f"{100 * value:+g}" if value else "0", "percent": f"{100 * value:g}%"}
        return text.get(self.kind, f"{value:,.10g}").replace("-", "−")


def interval_chart(
    points: Sequence[Point],
    title: str,
    kind: Kind,
    *,
    margin: float | None = None,
    band: Point | None = None,
    limit: float = math.inf,
) -> Markup | None:
    """`margin` draws the largest acceptable loss. `band` shades one interval behind the others, to show overlap.

    An interval that goes further from 0 than `limit` fades out there.
    """
    known = [(point, point.value) for point in points if point.value is not None]
    if not known:
        return None
    values = [value for point, _ in known for value in (point.value, point.low, point.high) if value is not None]
    values = [min(max(value, -limit), limit) for value in values] + _IN_VIEW[kind] + ([-margin] if margin else [])
    room = 0.02 * (max(values) - min(values)) or 0.01
    axis = _Axis(min(values) - room, max(values) + room, kind)
    behind = [("guide", f"left:{axis.at(0)}")] if kind in ("points", "gap") else []
    if margin:
        behind.append(("guide dashed", f"left:{axis.at(-margin)}"))
    if band and band.low is not None and band.high is not None:
        behind.append(("band", axis.across(band.low, band.high)))
    rows = []
    for point, value in known:
        shapes, end = [(f"swatch {point.style.shape}" + " hollow" * point.hollow, f"left:{axis.at(value)}")], value
        if point.low is not None and point.high is not None:
            start, end = max(point.low, -limit), min(point.high, limit)
            cut = " from-beyond" * (start > point.low) + " to-beyond" * (end < point.high)
            shapes.insert(0, (f"interval{cut}", axis.across(start, end)))
        elif any(other.low is not None for other in points):  # a bare symbol would look the surest of all
            point = replace(point, note="(no range yet)")
        rows.append(_row(point, shapes, end, kind))
    return _plot(rows, behind, axis, title)


def bar_chart(points: Sequence[Point], title: str, kind: Kind) -> Markup | None:
    known = [(point, point.value) for point in points if point.value is not None]
    if not known:
        return None
    axis = _Axis(0, max(value for _, value in known) or 1, kind, least_step=kind == "number")
    return _plot([_row(point, [("bar", axis.across(0, end))], end, kind) for point, end in known], [], axis, title)


def _row(point: Point, shapes: list[tuple[str, str]], end: float, kind: Kind) -> dict[str, Any]:
    """The caption follows the value `end`."""
    figure, interval = FIGURES[kind](point.value), span(point.low, point.high, FIGURES[kind])
    hint = f"{point.label}: {figure}" + f" (95% interval {interval})" * bool(interval)
    caption = f"{figure}\u2002{point.note}".strip()
    return {"point": point, "shapes": shapes, "end": end, "caption": caption, "hint": hint}


def _plot(rows: list[dict[str, Any]], behind: list[tuple[str, str]], axis: _Axis, title: str) -> Markup:
    over = (len(row["caption"]) - _TRACK_LETTERS * (axis.high - row["end"]) / (axis.high - axis.low) for row in rows)
    room = round(max(2, *over))
    return render_html("intervals.html", title=title, rows=rows, behind=behind, axis=axis, caption_room=room)
