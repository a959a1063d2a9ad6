"""One row for each estimate: a symbol, and a line for its interval."""

from collections.abc import Sequence

from .base import AXES, INK, Chart, Kind, Point, amount, chart, guide, literal, symbols, tooltip

_ROWS = {
    "field": "label",
    "type": "nominal",
    "sort": {"field": "order", "op": "min"},
    "axis": {"title": None, "labelLimit": 300, "labelFontSize": 14, "labelOpacity": 1, "labelPadding": 14},
}


def interval_chart(
    points: Sequence[Point], title: str, kind: Kind, *, margin: float | None = None, band: Point | None = None
) -> Chart:
    """`margin` draws the largest acceptable loss. `band` shades one interval behind the others, to show overlap."""
    rows = [point.datum(kind) | {"order": order} for order, point in enumerate(points) if point.value is not None]
    rows = [row | {"end": row["value"] if row["high"] is None else row["high"]} for row in rows]
    scale = {"zero": kind in ("points", "money"), "nice": False, "padding": 30}
    x = amount("value", title=title, scale=scale, axis=AXES[kind] | {"tickCount": 8})
    hover = tooltip(label="", figure=title, interval="95% interval")
    layers = [
        *([_band(band)] if band else []),
        *([guide("x", 0)] if kind == "points" else []),
        *([guide("x", -margin, dashed=True)] if margin else []),
        {
            "mark": {"type": "rule", "strokeWidth": 4, "strokeCap": "round", "opacity": 0.55},
            "encoding": {"y": _ROWS, "x": amount("low"), "x2": {"field": "high"}, "color": literal("colour")},
        },
        symbols(y=_ROWS, x=x, tooltip=hover),
        {
            "mark": {"type": "text", "align": "left", "dx": 12, "fontWeight": 600},
            "encoding": {"y": _ROWS, "x": amount("end"), "text": {"field": "caption"}},
        },
    ]
    return chart(rows, layers, _height(len(rows)), f"{title}, with 95% intervals")


def bar_chart(points: Sequence[Point], title: str, kind: Kind) -> Chart:
    rows = [point.datum(kind) | {"order": order} for order, point in enumerate(points) if point.value is not None]
    x = amount("value", title=title, axis=AXES[kind] | {"tickCount": 6, "tickMinStep": 1 if kind == "number" else 0.01})
    bars = {"type": "bar", "cornerRadiusEnd": 3, "height": {"band": 0.62}, "opacity": 0.85}
    layers = [
        {"mark": bars, "encoding": {"y": _ROWS, "x": x, "color": literal("colour")}},
        {
            "mark": {"type": "text", "align": "left", "dx": 6, "fontWeight": 600},
            "encoding": {"y": _ROWS, "x": amount("value"), "text": {"field": "figure"}},
        },
    ]
    return chart(rows, layers, 26 * len(rows), title)


def _band(point: Point) -> Chart:
    return {
        "data": {"values": [{"low": point.low, "high": point.high}]},
        "mark": {"type": "rect", "color": INK, "opacity": 0.06},
        "encoding": {"x": amount("low"), "x2": {"field": "high"}},
    }


def _height(rows: int) -> int:
    return rows * (38 if rows <= 3 else 32 if rows <= 8 else 24)
