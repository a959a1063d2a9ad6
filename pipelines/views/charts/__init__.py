"""The charts of the app and the report, as Vega-Lite or HTML. Names from logs go in as data, never as code."""

from .base import Chart, Kind, Point
from .frontier import frontier_chart
from .intervals import STYLE_SHEET, Drawing, bar_chart, interval_chart
from .series import line_chart, share_chart

__all__ = [
    "STYLE_SHEET",
    "Chart",
    "Drawing",
    "Kind",
    "Point",
    "bar_chart",
    "frontier_chart",
    "interval_chart",
    "line_chart",
    "share_chart",
]
