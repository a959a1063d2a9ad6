"""Timestamps as logs write them. A time without a zone is UTC."""

import re
import warnings
from collections.abc import Callable
from datetime import UTC, datetime

import polars as pl

from ...signals.schema import TIMESTAMP

# Each format, and what its texts look like.
_FORMATS = {
    "%Y-%m-%dT%H:%M:%SZ": r".{10}T.{8}Z",
    "%Y-%m-%dT%H:%M:%S%.fZ": r".{10}T.*Z",
    "%Y-%m-%dT%H:%M:%S%.f%#z": r".{10}T.*[+-].*",
    "%Y-%m-%dT%H:%M:%S%.f": r".{10}T[\d:.]*",
    "%Y-%m-%d %H:%M:%S%.f%#z": r".{10} .*[Z+-].*",
    "%Y-%m-%d %H:%M:%S%.f": r".{10} [\d:.]*",
}
_DAY_OR_MONTH_FIRST = re.compile(r"(\d{1,2})[/-](\d{1,2})[/-]\d{2,4}\b")
_YEAR_2200 = 7_258_118_400


def parse_timestamps(texts: pl.Series) -> pl.Series:
    """Null where the text is no time, or could be two different days."""
    if texts.dtype.is_numeric():
        return _plausible(_from_epoch(texts).alias(texts.name))
    parsed = pl.Series(texts.name, dtype=TIMESTAMP).extend_constant(None, len(texts))
    for parse in _likeliest_first(next(iter(texts.drop_nulls().head(1)), "")):
        open_rows = (parsed.is_null() & texts.is_not_null()).arg_true()
        if open_rows.is_empty():
            break
        rest = texts if len(open_rows) == len(texts) else texts.gather(open_rows)
        if isinstance(parse, str):
            found = rest.str.to_datetime(parse, time_unit="us", time_zone="UTC", strict=False, cache=False)
        else:
            found = parse(rest)
        parsed = found.alias(texts.name) if rest is texts else parsed.scatter(open_rows, found)
    return _plausible(parsed)


def _likeliest_first(sample: str) -> list[str | Callable[[pl.Series], pl.Series]]:
    formats = sorted(_FORMATS, key=lambda form: not re.fullmatch(_FORMATS[form], sample))
    if "-" not in sample:
        return [_from_epoch_text, *formats, _from_any_spelling]
    return [*formats, _from_epoch_text, _from_any_spelling]


def _plausible(parsed: pl.Series) -> pl.Series:
    return parsed.set(~parsed.cast(pl.Int64).is_between(0, _YEAR_2200 * 10**6).fill_null(True), None)


def _from_epoch(numbers: pl.Series) -> pl.Series:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by size."""
    number = pl.lit(numbers)
    scale = pl.when(number < 1e11).then(1e6).when(number < 1e14).then(1e3).when(number < 1e17).then(1.0).otherwise(1e-3)
    return pl.select((number * scale).round().cast(pl.Int64, strict=False).cast(TIMESTAMP)).to_series()


def _from_epoch_text(texts: pl.Series) -> pl.Series:
    is_compact_date = texts.str.contains(r"^20\d\d[01]\d[0-3]\d(\d{6})?$")
    return _from_epoch(texts.str.strip_chars().cast(pl.Float64, strict=False).set(is_compact_date, None))


def _from_any_spelling(texts: pl.Series) -> pl.Series:
    distinct = texts.unique()
    return texts.replace_strict(distinct, pl.Series([_parse_one(text) for text in distinct], dtype=TIMESTAMP))


def _parse_one(text: str) -> datetime | None:
    text = text.strip()
    try:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = _parse_prose(text)
        return moment and (moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, ArithmeticError, Warning):
        return None


def _parse_prose(text: str) -> datetime | None:
    from dateutil import parser

    order = _DAY_OR_MONTH_FIRST.match(text)
    if len(text) > 64 or (order and int(order[1]) != int(order[2]) and max(int(order[1]), int(order[2])) <= 12):
        return None
    # dateutil reads "GMT+2" the POSIX way round; logs mean two hours ahead.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)| \(.*\)$", "", text)
    day_first = bool(re.match(r"\d{1,2}\.\d{1,2}\.", text))
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # an unknown zone name
        readings = {
            parser.parse(text, dayfirst=day_first, default=datetime(*day)) for day in ((2001, 1, 1), (2002, 2, 2))
        }
    return readings.pop() if len(readings) == 1 else None  # otherwise part of the date was missing
