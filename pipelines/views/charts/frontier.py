"""Net Improvement against cost, with an interval on each axis."""

from collections.abc import Sequence

from .base import AXES, INK, Chart, Point, amount, chart, guide, literal, symbols, tooltip

_ALL_LABELLED = 10
_LOG_RATIO = 8  # the dearest arm over the cheapest, from which the cost axis is logarithmic


def frontier_chart(arms: Sequence[tuple[Point, Point]], title: str, *, floor: float | None = None) -> Chart:
    """Each arm is its Net Improvement (hollow if off the frontier) and its cost. `floor` is the least acceptable."""
    rows = [_row(net, cost, labelled=len(arms) <= _ALL_LABELLED) for net, cost in arms]
    costs = [value for row in rows for value in (row["cost"], row["cost_low"]) if value is not None]
    logarithmic = min(costs) > 0 and max(costs) / min(costs) >= _LOG_RATIO
    x = amount(
        "cost",
        title="Cost a session" + ", on a ratio scale" * logarithmic,
        scale={"type": "log", "nice": False, "padding": 60} if logarithmic else {"zero": False, "padding": 60},
        axis=AXES["money"] | ({"values": _round_amounts(min(costs), max(costs))} if logarithmic else {"tickCount": 8}),
    )
    y = amount("value", title=title, scale={"zero": False, "padding": 20}, axis=AXES["points"] | {"tickCount": 7})
    whisker = {"type": "rule", "strokeWidth": 2, "opacity": 0.55 if len(arms) <= _ALL_LABELLED else 0.3}
    hover = tooltip(label="Arm", figure=title, interval="95% interval", price="Cost", price_interval="Cost interval")
    layers = [
        *([guide("y", floor, dashed=True)] if floor is not None else []),
        {
            "transform": [{"filter": "datum.on_frontier"}],
            "mark": {"type": "line", "color": INK, "opacity": 0.25, "strokeWidth": 1.5},
            "encoding": {"x": x, "y": y},
        },
        {
            "mark": whisker,
            "encoding": {"x": x, "y": amount("low"), "y2": {"field": "high"}, "color": literal("colour")},
        },
        {
            "mark": whisker,
            "encoding": {"y": y, "x": amount("cost_low"), "x2": {"field": "cost_high"}, "color": literal("colour")},
        },
        symbols(x=x, y=y, tooltip=hover),
        {
            "mark": {"type": "text", "align": "right", "dx": -10, "dy": -13, "fontWeight": 600, "limit": 220},
            "encoding": {"x": x, "y": y, "text": {"field": "name"}},
        },
    ]
    return chart(rows, layers, 330, f"{title} against cost a session, with 95% intervals on both")


def _row(net: Point, cost: Point, *, labelled: bool) -> Chart:
    row, price = net.datum("points"), cost.datum("money")
    return row | {
        "name": row["label"] if labelled or not net.hollow else "",
        "on_frontier": not net.hollow,
        "cost": cost.value,
        "cost_low": cost.low,
        "cost_high": cost.high,
        "price": price["figure"],
        "price_interval": price["interval"],
    }


def _round_amounts(low: float, high: float) -> list[float]:
    steps = (1, 2, 5) if high / low < 1000 else (1,)
    return [value for power in range(-8, 6) for step in steps if low / 2 <= (value := step * 10.0**power) <= high * 2]
