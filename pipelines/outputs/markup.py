"""The HTML templates. Every value that goes into one is escaped, unless it is `Markup` that another has made."""

from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ...models.wording.numbers import UNKNOWN
from .text import visible

_FIGURE = r"^([<>+−-]?\$?[\d,.]+( ?(%|pts))?( to |\u00a0\(|\))?|–)*$"
_CHART_WIDTH, _NARROW_WIDTH = 900, 360
_CHART_FONT = "Arial, Liberation Sans, sans-serif"  # as wide for the reader as for the converter


def cell_text(value: object) -> str:
    """A value as a person reads it in a table."""
    if value is None:
        return UNKNOWN
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return str(value)


def holds_figures(column: pl.Series) -> bool:
    """Whether the column is aligned to the right: numbers, bare or already written with their unit."""
    if column.dtype != pl.String:
        return column.dtype.is_numeric()
    values = column.drop_nulls()
    return not values.is_empty() and values.str.contains(_FIGURE).all()


def _svg(chart: dict[str, Any], *, narrow: bool = False, legend: bool = True) -> Markup:
    import vl_convert

    config = chart["config"] | {"font": _CHART_FONT, "legend": chart["config"]["legend"] | {"disable": not legend}}
    sized = chart | {"width": _NARROW_WIDTH if narrow else _CHART_WIDTH, "config": config}
    return Markup(vl_convert.vegalite_to_svg(sized, allowed_base_urls=[]))


TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    finalize=lambda value: visible(value) if type(value) is str else value,
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
TEMPLATES.filters |= {"cell_text": cell_text, "holds_figures": holds_figures, "svg": _svg}


def render_html(template: str, **values: object) -> Markup:
    return Markup(TEMPLATES.get_template(template).render(values))
