"""Vega-Lite specifications, shared by the app and the report. Names from logs go in as data, never as code."""

from .base import Chart, Kind, Point
from .frontier import frontier_chart
from .intervals import bar_chart, interval_chart
from .series import line_chart, share_chart

__all__ = ["Chart", "Kind", "Point", "bar_chart", "frontier_chart", "interval_chart", "line_chart", "share_chart"]
