"""Reading a column of numbers or dates, however they are spelled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from .clock import UNIT_SECONDS, Clock

Refuse = Callable[[int, str], NoReturn]

# Numbers from 1979 to 2103, in one of these units, are taken for Unix times.
_UNIX_SECONDS = (3e8, 4.2e9)
_UNIX_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}

_PLAIN_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?([ T]\d\d?:\d\d:\d\d(\.\d+)?Z?)?"
_COMPACT_DATE = r"((?:19|20)\d\d(?:0[1-9]|1[012])(?:0[1-9]|[12]\d|3[01]))"
_TIME_OF_DAY = (
    r"[ t_:,](\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)?:?\s*(?:([ap])\.?m\.?)?"
    r"\s*(z|utc|gmt)?(?:([+-])(\d\d?):?(\d\d)?)?"
)
# DuckDB's own cast drops a zone or a "PM" without a word, so these are taken apart here.
_ANY_DATE = rf"""
WITH text AS (
    SELECT regexp_replace(regexp_replace(lower(x), '\pZ+', ' ', 'g'),
        '^(\d{{8}})t?(\d\d)(\d\d)(\d\d)?', '\1 \2:\3:\4') AS x
    FROM input
), halves AS (
    SELECT x,
        regexp_extract(x, '{_TIME_OF_DAY}',
            ['h', 'm', 's', 'f', 'half', 'utc', 'sign', 'zh', 'zm']) AS t,
        trim(regexp_replace(
            regexp_replace(regexp_replace(x, '{_TIME_OF_DAY}', ' '), '(\d)(st|nd|rd|th)\b', '\1'),
            '(^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|[-/., ])+', ' ', 'g')) AS d
    FROM text
), parts AS (
    SELECT *, try_cast(t.h AS BIGINT) AS h, CASE
        WHEN regexp_matches(d, '^\d{{4}} ') THEN try_strptime(d, ['%Y %m %d', '%Y %b %d'])
        WHEN regexp_full_match(d, '\d{{8}}') THEN try_strptime(d, '%Y%m%d')
        ELSE try_strptime(d, ['%d %b %y', '%d %b %Y', '%d %B %y', '%d %B %Y',
                              '%b %d %y', '%b %d %Y', '%B %d %y', '%B %d %Y']) END AS day,
        CASE WHEN t.h = '' THEN 0
             WHEN t.half = '' AND h <= 24 THEN h
             WHEN t.half <> '' AND h <= 12 THEN h % 12 + 12 * (t.half = 'p')::INT END * 3600000000
        + ('0' || t.m)::BIGINT * 60000000 + ('0' || t.s)::BIGINT * 1000000
        + rpad(t.f, 6, '0')::BIGINT AS micros
    FROM halves
)
SELECT
    epoch_us(coalesce(day, try_strptime(d, ['%d %m %y', '%d %m %Y']))) + micros AS dmy,
    epoch_us(coalesce(day, try_strptime(d, ['%m %d %y', '%m %d %Y']))) + micros AS mdy,
    epoch_us(coalesce(day, CASE WHEN $year_first OR regexp_matches(x, '^\d\d-')
                           THEN try_strptime(d, '%y %m %d') END)) + micros AS ymd,
    CASE WHEN t.utc <> '' OR t.sign <> '' THEN
        (t.sign || '1')::BIGINT * (('0' || t.zh)::BIGINT * 60 + ('0' || t.zm)::BIGINT) END AS zone
FROM parts
"""
_GROUPED_NUMBER = r"""CASE WHEN regexp_full_match(x,
    '[+-]?(\d*|[1-9]\d{{0,2}}([{group}\pZ]\d{{3}})+)([{point}]\d*)?([eE][+-]?\d+)?')
    THEN try_cast(
        replace(regexp_replace(x, '[{group}\pZ]', '', 'g'), '{point}', '.') AS DOUBLE) END"""


@dataclass(frozen=True)
class Spelling:
    """The options that settle how times are written."""

    date_order: str | None = None
    decimal: str | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        import pandas as pd

        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise ValueError(f"date_order must be 'dmy', 'mdy' or 'ymd', got {self.date_order!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', got {self.decimal!r}")
        try:
            pd.Timestamp(0, tz=self.timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"unknown timezone {self.timezone!r}; try 'Europe/Paris'") from None


@dataclass(frozen=True)
class Times:
    """A parsed column: plain numbers, or with `dates` int64 microseconds since the epoch."""

    values: np.ndarray
    dates: bool
    # What the column showed of its spelling, which then holds for the window's bounds too.
    spelling: Spelling
    zoned: bool = False
    unit: str | None = None

    def choose_clock(self, time_unit: str | None) -> Clock:
        """The clock that these times are held on."""
        unit, zone = Clock(time_unit).unit, self.spelling.timezone
        if self.dates:
            return Clock(unit or "s", True, zone or ("UTC" if self.zoned else None))
        if self.unit is None and self._unix_unit() and unit in (None, self._unix_unit()):
            return Clock("s", True, zone or "UTC")
        return Clock(unit or self.unit)

    def on(self, clock: Clock) -> np.ndarray:
        """The times as float64, counted as `clock` counts."""
        seconds = clock.seconds or 1.0
        if self.dates:
            return self.values / (1e6 * seconds)
        if clock.calendar and (unix := self._unix_unit()):
            return self.values / (_UNIX_PER_SECOND[unix] * seconds)
        return self.values * UNIT_SECONDS[self.unit] / seconds if self.unit else self.values

    def _unix_unit(self) -> str | None:
        low, high = self.values.min(), self.values.max()
        for unit, scale in _UNIX_PER_SECOND.items():
            if _UNIX_SECONDS[0] * scale <= low and high <= _UNIX_SECONDS[1] * scale:
                return unit
        return None


def parse_times(
    connection: Any, query: str, kind: str, spelling: Spelling, refuse: Refuse, compact: bool = True
) -> Times:
    """The times in column x, of SQL type `kind`, of a query.

    `refuse(row, problem)` reports a bad cell. With `compact`, numbers like 20240131 are dates.
    """
    connection.execute(f"CREATE OR REPLACE TEMP VIEW raw AS {query}")
    connection.execute("CREATE OR REPLACE TEMP VIEW input AS SELECT trim(x::VARCHAR) x FROM raw")

    def fetch(expression: str, view: str = "input") -> np.ndarray:
        return connection.execute(f"SELECT {expression} AS v FROM {view}").fetchnumpy()["v"]

    def every(condition: str) -> bool:
        other = f"FROM input WHERE ({condition}) IS NOT TRUE LIMIT 1"
        return connection.execute(other).fetchone() is None

    if kind.startswith(("TIMESTAMP", "DATE")):
        micros = _settle({"": fetch("epoch_us(x)", "raw")}, "", "a date", refuse)[1]
        return _dates(micros, np.full(len(micros), "ZONE" in kind), spelling, refuse)
    if kind == "INTERVAL":
        seconds = _settle({"": fetch("epoch(x)", "raw")}, "", "a duration", refuse)[1]
        return Times(seconds, False, spelling, unit="s")

    head = "(FROM input LIMIT 100)"
    numeric = fetch(
        r"regexp_full_match(x, '[+-]?\d*([.,\pZ]\d{3})*([.,]\d*)?([eE][+-]?\d+)?')", head
    )
    if kind == "VARCHAR" and 2 * np.ma.filled(numeric, False).sum() < np.ma.count(numeric):
        return _parse_dates(connection, fetch, spelling, refuse)
    if compact and every(rf"regexp_full_match(x, '{_COMPACT_DATE}(\d{{4}}|\d{{6}})?')"):
        return _parse_dates(connection, fetch, spelling, refuse)

    readings = {".": fetch("try_cast(x AS DOUBLE)", "raw")}
    if kind == "VARCHAR" and (spelling.decimal == "," or np.ma.is_masked(readings["."])):
        readings = {
            point: fetch(_GROUPED_NUMBER.format(point=point, group=group))
            for point, group in (".,", ",.")
            if spelling.decimal in (None, point)
        }
    decimal, numbers = _settle(readings, "decimal", "a number", refuse)
    if not np.isfinite(numbers).all():
        refuse(int(np.isfinite(numbers).argmin()), "is not a finite time")
    return Times(numbers, False, replace(spelling, decimal=spelling.decimal or decimal))


def _parse_dates(connection: Any, fetch: Any, spelling: Spelling, refuse: Refuse) -> Times:
    plain = f"CASE WHEN regexp_full_match(x, '{_PLAIN_DATE}') THEN try_cast(x AS TIMESTAMP) END"
    micros = fetch(f"epoch_us({plain})")
    if not np.ma.is_masked(micros):
        return _dates(np.asarray(micros), np.asarray(fetch("suffix(x, 'Z')")), spelling, refuse)

    given = spelling.date_order
    readings = connection.execute(_ANY_DATE, {"year_first": given == "ymd"}).fetchnumpy()
    zone = readings.pop("zone")
    readings = {given: readings[given]} if given else readings
    order, micros = _settle(readings, "date_order", "a date", refuse)
    spelling = replace(spelling, date_order=order or given)
    micros = micros - np.ma.filled(zone, 0) * 60_000_000
    return _dates(micros, ~np.ma.getmaskarray(zone), spelling, refuse)


def _settle(
    readings: dict[str, np.ndarray], option: str, noun: str, refuse: Refuse
) -> tuple[str | None, np.ndarray]:
    """The values of the one reading that fits every row, and its name if no other does."""
    failures = {name: np.ma.getmaskarray(values) for name, values in readings.items()}
    fitting = [name for name, failed in failures.items() if not failed.any()]
    if not fitting:
        row = int(min(failures.values(), key=np.sum).argmax())
        odd = not all(failed[row] for failed in failures.values())
        refuse(row, "is not written like the other times" if odd else f"is not {noun}")
    values = np.asarray(readings[fitting[0]])
    for other in fitting[1:]:
        if (differs := values != readings[other]).any():
            choices = " or ".join(f"{option}={name!r}" for name in fitting)
            refuse(int(differs.argmax()), f"can be read in more than one way; pass {choices}")
    return fitting[0] if len(fitting) == 1 else None, values


def _dates(micros: np.ndarray, zoned: np.ndarray, spelling: Spelling, refuse: Refuse) -> Times:
    """Dates on one clock. Where `zoned`, `micros` is in UTC already; elsewhere it is local."""
    if spelling.timezone is None:
        if zoned.any() and not zoned.all():
            refuse(int(zoned.argmin()), "has no time zone while others do; pass timezone=")
    elif not zoned.all():
        import pandas as pd

        local = pd.DatetimeIndex(micros.astype("datetime64[us]"))
        local = local.tz_localize(spelling.timezone, ambiguous="NaT", nonexistent="NaT")
        if (unclear := local.isna() & ~zoned).any():
            refuse(
                int(unclear.argmax()),
                f"is skipped or repeated by a clock change in {spelling.timezone}; add its offset",
            )
        micros = np.where(zoned, micros, local.tz_convert(None).to_numpy().astype(np.int64))
    return Times(micros, True, spelling, bool(zoned.any()))
