"""Charts with two axes, as Vega-Lite. Ink is `currentColor`, so that one chart suits a light and a dark page."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time
from typing import Any

from ....models.wording.numbers import days, span
from ..text import visible
from .styles import FIGURES, Kind, Point

Chart = dict[str, Any]
Period = tuple[date, date]  # its first and last day

_MOST_BANDS = 5  # more overlapping intervals than this hide the lines
_DAYS = {"field": "at", "type": "temporal", "title": None, "scale": {"type": "utc", "padding": 12}}
_DAY_AXIS = {"format": "%-d %b", "grid": False, "tickMinStep": 86_400_000, "labelOverlap": True}
_DAY_AXIS |= {"tickCount": 8, "labelSeparation": 12}

_ALL_LABELLED = 10
_HEIGHT, _USUAL_WIDTH, _LONGEST_NAME, _LETTER, _LINE = 330, 850, 220, 6.5, 14  # pixels
_NARROW = 450  # pixels
_LOG_RATIO = 8  # the dearest arm over the cheapest, from which the cost axis is logarithmic


_INK = "currentColor"
_AXES: dict[Kind, Chart] = {
    "points": {"labelExpr": "datum.value == 0 ? '0' : format(datum.value * 100, '+.3~r')"},
    "percent": {"format": ".1~%"},
    "money": {
        "labelExpr": "format(datum.value, abs(datum.value * 100 - round(datum.value * 100)) < 1e-9 ? '$,.2f' : '$.3~r')"
    },
    "number": {"format": ",.4~r"},
}
_TEXT = {"labelColor": _INK, "titleColor": _INK, "labelFontSize": 13, "titleFontSize": 13, "titleFontWeight": "normal"}
_CONFIG = {
    "font": "Source Sans, system-ui, sans-serif",
    "view": {"stroke": None},
    "axis": {**_TEXT, "gridColor": "#8a93a5", "gridOpacity": 0.18, "domain": False, "ticks": False}
    | {"labelPadding": 8, "titlePadding": 10, "titleOpacity": 0.7, "labelOpacity": 0.85},
    "legend": {
        **_TEXT,
        "orient": "top",
        "title": None,
        "labelLimit": 240,
        "columns": {"expr": f"width < {_NARROW} ? 2 : 6"},
        "symbolOpacity": 1,
    },
    "text": {"color": _INK, "fontSize": 13},
}


def _datum(point: Point, kind: Kind) -> Chart:
    figure = FIGURES[kind]
    return {
        "label": visible(point.label),
        "colour": point.style.colour,
        "shape": point.style.shape,
        "fill": "transparent" if point.hollow else point.style.colour,
        "value": point.value,
        "low": point.low,
        "high": point.high,
        "figure": figure(point.value),
        "interval": span(point.low, point.high, figure) or "none",
    }


def _chart(rows: list[Chart], layers: list[Chart], height: int, description: str) -> Chart:
    # Streamlit sends data at the top level through pandas, which is slow to import, and leaves a layer's alone.
    return {
        "layer": [{"data": {"values": rows}, "layer": layers}],
        "height": height,
        "background": "transparent",
        "description": description,
        "autosize": {"type": "fit-x", "contains": "padding"},
        "config": _CONFIG,
    }


def _amount(field: str, **more: Any) -> Chart:
    return {"field": field, "type": "quantitative", **more}


def _literal(field: str) -> Chart:
    """A channel whose data holds the colour or shape itself."""
    return {"field": field, "type": "nominal", "scale": None, "legend": None}


def _tooltip(**fields: str) -> list[Chart]:
    return [{"field": field, "type": "nominal", "title": title} for field, title in fields.items()]


def _guide(channel: str, value: float, *, dashed: bool = False) -> Chart:
    """A line across the whole chart."""
    mark = {"type": "rule", "color": _INK, "opacity": 0.45, "strokeDash": [5, 4] if dashed else []}
    return {"data": {"values": [{"at": value}]}, "mark": mark, "encoding": {channel: _amount("at")}}


def _by_width(narrow: float, wide: float) -> Chart:
    return {"expr": f"width < {_NARROW} ? {narrow} : {wide}"}


def line_chart(series: Sequence[tuple[Period | int, Point]], title: str, kind: Kind, *, along: str = "") -> Chart:
    """A line with a band for each arm. `along` names the x axis where it is not time."""
    rows = [
        _datum(point, kind) | ({"at": at, "when": str(at)} if isinstance(at, int) else _middle(*at))
        for at, point in series
        if point.value is not None
    ]
    steps = {
        "title": along,
        "scale": {"zero": False, "nice": False, "padding": 12},
        "axis": {"tickMinStep": 1, "format": "d", "grid": False},
    }
    x = _amount("at", **steps) if along else _DAYS | {"axis": _DAY_AXIS}
    if not along and len({row["at"][:4] for row in rows}) > 1:
        x["axis"] = _DAY_AXIS | {"format": "%-d %b %Y"}
    y = _amount("value", title=title, scale={"zero": kind == "percent"}, axis=_AXES[kind] | {"tickCount": 6})
    colour, shape = _by_arm(rows, "colour"), _by_arm(rows, "shape")
    band = {
        "mark": {"type": "area", "opacity": 0.09},
        "encoding": {"x": x, "y": _amount("low"), "y2": {"field": "high"}, "color": colour},
    }
    has_bands = len(colour["scale"]["domain"]) <= _MOST_BANDS and any(row["low"] is not None for row in rows)
    hover = _tooltip(label="Arm", when=along or "Period", figure=title, interval="95% interval")
    layers = [
        *([_guide("y", 0)] if kind == "points" else []),
        *([band] if has_bands else []),
        {"mark": {"type": "line", "strokeWidth": 2}, "encoding": {"x": x, "y": y, "color": colour}},
        {
            "mark": {"type": "point", "filled": True, "size": 80, "opacity": 1},
            "encoding": {"x": x, "y": y, "color": colour, "shape": shape, "tooltip": hover},
        },
    ]
    return _chart(rows, layers, 280, f"{title} for each arm, with 95% intervals")


def _middle(first: date, last: date) -> Chart:
    at = datetime.combine(first, time(), UTC) + (last - first) / 2
    return {"at": at.isoformat(), "when": days(first, last)}


def _by_arm(rows: list[Chart], field: str) -> Chart:
    values = {row["label"]: row[field] for row in rows}
    return {
        "field": "label",
        "type": "nominal",
        "title": None,
        "scale": {"domain": list(values), "range": [*values.values()]},
    }


def frontier_chart(
    arms: Sequence[tuple[Point, Point]], title: str, *, floor: float | None = None, kind: Kind = "points"
) -> Chart:
    """Each arm is its score (hollow if off the frontier) and its cost. `floor` is the least acceptable."""
    rows = [_frontier_row(net, cost, kind, labelled=len(arms) <= _ALL_LABELLED) for net, cost in arms]
    costs, estimates = _values(rows, "cost", "cost_low", "cost_high"), _values(rows, "cost")
    logarithmic = min(costs) > 0 and (
        max(estimates) / min(estimates) >= _LOG_RATIO or max(costs) / min(costs) >= _LOG_RATIO**2
    )
    _place_names(rows, math.log if logarithmic else float)
    x = _amount(
        "cost",
        title="Cost a session" + ", on a ratio scale" * logarithmic,
        scale={"nice": False, "padding": _by_width(12, 60)} | ({"type": "log"} if logarithmic else {"zero": False}),
        axis={"labelExpr": f"datum.value < 0 ? '' : {_AXES['money']['labelExpr']}", "labelOverlap": True}
        | {"labelSeparation": 12, "labelFlush": False}
        | ({"values": _round_amounts(min(costs), max(costs))} if logarithmic else {"tickCount": _by_width(4, 8)}),
    )
    y = _amount("value", title=title, scale={"zero": False, "padding": 20}, axis=_AXES[kind] | {"tickCount": 7})
    whisker = {"type": "rule", "strokeWidth": 2, "opacity": 0.55 if len(arms) <= _ALL_LABELLED else 0.3}
    hover = _tooltip(label="Arm", figure=title, interval="95% interval", price="Cost", price_interval="Cost interval")
    layers = [
        *([_guide("y", floor, dashed=True)] if floor is not None else []),
        {
            "transform": [{"filter": "datum.on_frontier"}],
            "mark": {"type": "line", "color": _INK, "opacity": 0.25, "strokeWidth": 1.5},
            "encoding": {"x": x, "y": y},
        },
        {
            "mark": whisker,
            "encoding": {"x": x, "y": _amount("low"), "y2": {"field": "high"}, "color": _literal("colour")},
        },
        {
            "mark": whisker,
            "encoding": {"y": y, "x": _amount("cost_low"), "x2": {"field": "cost_high"}, "color": _literal("colour")},
        },
        {
            "mark": {"type": "point", "size": 130, "opacity": 1, "strokeWidth": 2},
            "encoding": {"x": x, "y": y, "tooltip": hover}
            | {"shape": _literal("shape"), "fill": _literal("fill"), "stroke": _literal("colour")},
        },
        {
            # The names are placed for a wide chart. On a narrow one they would lie beside the wrong symbols.
            "mark": {"type": "text", "fontWeight": 600, "limit": _LONGEST_NAME, "opacity": _by_width(0, 1)}
            | {name: {"expr": f"datum.{name}"} for name in ("align", "dx", "dy")},
            "encoding": {"x": x, "y": y, "text": {"field": "name"}},
        },
    ]
    return _chart(rows, layers, _HEIGHT, f"{title} against cost a session, with 95% intervals on both")


def _frontier_row(net: Point, cost: Point, kind: Kind, *, labelled: bool) -> Chart:
    row, price = _datum(net, kind), _datum(cost, "money")
    return row | {
        "name": row["label"] if labelled or not net.hollow else "",
        "on_frontier": not net.hollow,
        "cost": cost.value,
        "cost_low": cost.low,
        "cost_high": cost.high,
        "price": price["figure"],
        "price_interval": price["interval"],
    }


def _values(rows: list[Chart], *fields: str) -> list[float]:
    return [row[field] for row in rows for field in fields if row[field] is not None]


def _place_names(rows: list[Chart], scale: Callable[[float], float]) -> None:
    """Put each name at the first corner of its symbol that no other name takes. One with no room is in the tooltip."""
    xs, ys = [*map(scale, _values(rows, "cost", "cost_low", "cost_high"))], _values(rows, "value", "low", "high")
    taken: list[tuple[float, float, float]] = []
    for row in rows:
        x = _USUAL_WIDTH * (scale(row["cost"]) - min(xs)) / (max(xs) - min(xs) or 1)
        y = 0.85 * _HEIGHT * (max(ys) - row["value"]) / (max(ys) - min(ys) or 1)
        width, name = min(_LETTER * len(row["name"]), _LONGEST_NAME), row["name"]
        row |= {"name": "", "align": "left", "dx": 0, "dy": 0}
        for align, dx, dy in (
            (("right", -10, -13), ("left", 10, 14), ("right", -10, 14), ("left", 10, -13)) if name else ()
        ):
            left = x + dx - width * (align == "right")
            clashes = (left < end and start < left + width and abs(y + dy - at) < _LINE for start, end, at in taken)
            if -30 <= left <= _USUAL_WIDTH + 30 - width and not any(clashes):
                taken.append((left, left + width, y + dy))
                row |= {"name": name, "align": align, "dx": dx, "dy": dy}
                break


def _round_amounts(low: float, high: float) -> list[float]:
    steps = (1, 2, 5) if high / low < 1000 else (1,)
    return [value for power in range(-8, 6) for step in steps if low / 2 <= (value := step * 10.0**power) <= high * 2]
