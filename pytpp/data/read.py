"""Events from a table with one row an event."""

import math
import os
import unicodedata
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from .arrays import to_offsets
from .clock import Clock
from .columns import MissingColumnError, choose_columns, find_column, list_columns
from .events import Events
from .sources import open_file, open_frame
from .table import Table, connect, literal
from .timestamps import Spelling, Times, parse_times

_PARTS = {"train": 0, "training": 0, "dev": 1, "val": 1, "valid": 1, "validation": 1, "test": 2}


def read_events(
    path: str | os.PathLike[str],
    *,
    sequence: str | None = None,
    time: str | None = None,
    type: str | None = None,
    split: str | None = None,
    time_unit: str | None = None,
    t_start: Any = None,
    t_end: Any = None,
    resolution: float | str = "auto",
    timezone: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Events:
    """Read a CSV or TSV file (gzipped or not) or a Parquet file with one row an event.

    Rows may come in any order. Columns with the usual names are found without an option.

    Args:
        path: The file.
        sequence: The column of sequence ids, or "none" if all rows are one sequence.
        time: The column of times: numbers, Unix times or dates.
        type: The column of event types, or "none" for a single type.
        split: The column that says train, dev or test, or "none" to ignore one.
        time_unit: What a numeric column counts in; for dates, the unit to count in.
        t_start: When observation began: "log" (the first timestamp), a time or a column. Without
            it, each sequence's first event is history only.
        t_end: When observation ended: "log" (the last timestamp, the default for calendar times),
            "last" (each sequence's last event, the default otherwise), a time or a column.
        resolution: The clock's tick in the unit of the result; 0 for exact times.
        timezone: The zone of dates written without one, and the zone that results are shown in.
        date_order: "dmy", "mdy" or "ymd", for dates such as 03/04/2024.
        decimal: "." or ",", for numbers such as 1,234.
        encoding: "utf-8", "utf-16" or "latin-1".

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "log.csv")
    ...     _ = path.write_text("user,date,event\\nann,2024-05-01,view\\nann,2024-05-04,buy\\n")
    ...     read_events(path, time_unit="days")
    Events(1 sequence, 2 events, 2 types, span=3 d, resolution=1 d)
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a file's path, got {path.__class__.__name__}")
    try:
        with connect() as connection:
            return _to_events(
                open_file(connection, Path(path).expanduser(), encoding.lower(), time),
                sequence=sequence,
                time=time,
                type=type,
                split=split,
                time_unit=time_unit,
                t_start=t_start,
                t_end=t_end,
                resolution=resolution,
                timezone=timezone,
                date_order=date_order,
                decimal=decimal,
            )
    except MissingColumnError as error:
        raise MissingColumnError(f"{os.fspath(path)}: {error}", error.role) from None
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def read_frame(frame: Any, **options: Any) -> Events:
    """The implementation of `Events.from_frame`."""
    with connect() as connection:
        return _to_events(open_frame(connection, frame), **options)


def _to_events(
    table: Table,
    *,
    sequence: str | None = None,
    time: str | None = None,
    type: str | None = None,
    split: str | None = None,
    time_unit: str | None = None,
    t_start: Any = None,
    t_end: Any = None,
    resolution: float | str = "auto",
    timezone: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> Events:
    if not table.head(0):
        table.load([0])  # Reports malformed lines, if they are why no row is left.
        raise ValueError("the table has no rows")
    bounds = {"t_start": t_start, "t_end": t_end}
    given = {"sequence": sequence, "time": time, "type": type, "split": split}
    for name, bound in bounds.items():
        if isinstance(bound, str) and not _is_rule(bound) and find_column(table, bound) is not None:
            given[name] = bound
    columns = choose_columns(table, given)
    count = table.load(columns.values())

    spelling = Spelling(date_order, decimal, timezone or table.timezones.get(columns["time"]))
    # 20240131 is a date, unless it is said to count seconds or less.
    compact = (Clock(time_unit).seconds or math.inf) > 1
    parsed = _column_times(table, columns["time"], spelling, columns.get("date"), compact)
    clock = parsed.choose_clock(time_unit)
    times = parsed.on(clock)
    (owners, ids), (types, type_names) = (
        table.labels(columns[role]) if role in columns else (np.zeros(count, np.int64), [0])
        for role in ("sequence", "type")
    )
    _warn_of_twins(type_names)
    order = _event_order(owners, times)
    offsets = to_offsets(np.bincount(owners))

    for name, bound in bounds.items():
        if name in columns:
            own = _column_times(table, columns[name], parsed.spelling, None, parsed.dates)
            values = _bound_on_clock(own, name, clock)
            bounds[name] = values[order[offsets[:-1]]]
            if (differs := values != bounds[name][owners]).any():
                problem = f"differs from another {name} of the same sequence"
                table.refuse(columns[name], int(differs.argmax()), problem)
        elif bound is not None and not _is_rule(bound):
            own = _option_time(table, name, bound, parsed)
            bounds[name] = _bound_on_clock(own, name, clock)[0]

    parts = None
    if "split" in columns:
        parts = _split_parts(table, columns["split"], owners, times, order)
        # Earlier parts end at an event, so a model could not learn the last part's quiet time.
        if t_end is None and (parts[offsets[:-1]] != parts[offsets[1:] - 1]).any():
            bounds["t_end"] = "last"

    events = Events(
        times[order],
        types[order],
        offsets,
        type_names=type_names,
        sequence_ids=ids,
        resolution=resolution,
        clock=clock,
        **bounds,
    )
    events.columns = dict.fromkeys(("sequence", "time", "type"))
    events.columns.update({role: table.names[column] for role, column in columns.items()})
    events._parts = parts
    return events


def _warn_of_twins(type_names: list[Any]) -> None:
    """Names that differ only in case may be typing slips or true codes, so neither is assumed."""
    seen: dict[str, Any] = {}
    for name in type_names:
        twin = seen.setdefault(
            unicodedata.normalize("NFKC", str(name)).casefold().rstrip("."), name
        )
        if twin != name:
            warnings.warn(
                f"types {twin!r} and {name!r} are kept apart; is one a slip?", stacklevel=4
            )
            return


def _event_order(owners: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The rows by sequence, then time. Ties keep the file's order, reversed if newest first."""
    # NumPy has a radix sort for 16-bit keys, so two passes beat one comparison sort.
    order = np.argsort(owners.astype(np.uint16), kind="stable")
    if owners.max() >> 16:
        order = order[np.argsort((owners[order] >> 16).astype(np.uint16), kind="stable")]
    steps = np.diff(times[order])[np.diff(owners[order]) == 0]
    trend = steps if steps.any() else np.diff(times)
    # A few late rows do not stop a file from running newest first; a shuffled one does not.
    if np.count_nonzero(trend < 0) > 9 * np.count_nonzero(trend > 0):
        order = order[::-1]
    elif not (steps < 0).any():
        return order
    return order[np.lexsort((times[order], owners[order]))]


def _column_times(
    table: Table, column: int, spelling: Spelling, date: int | None, compact: bool
) -> Times:
    cell, kind = f"c{column}", table.kinds[column]
    if date is not None:
        cell, kind = f"c{date}::VARCHAR || ' ' || {cell}::VARCHAR", "VARCHAR"
    query = f"SELECT {cell} AS x FROM cells"
    refuse = partial(table.refuse, column, beside=date)
    return parse_times(table.connection, query, kind, spelling, refuse, compact)


def _is_rule(bound: Any) -> bool:
    return isinstance(bound, str) and bound in ("log", "last")


def _option_time(table: Table, name: str, bound: Any, events: Times) -> Times:
    def refuse(row: int, problem: str) -> NoReturn:
        if problem.startswith("is not a"):
            problem = f"is not 'log', 'last', a time or a column; {list_columns(table)}"
        raise ValueError(f"{name}={bound!r} {problem}")

    # An option's decimal mark is the point, whatever the file's is.
    spelling = replace(events.spelling, decimal=".")
    query = f"SELECT {literal(str(bound))} AS x"
    return parse_times(table.connection, query, "VARCHAR", spelling, refuse, events.dates)


def _bound_on_clock(bound: Times, name: str, clock: Clock) -> np.ndarray:
    if bound.dates and not clock.calendar:
        raise ValueError(f"{name} is a date, but the times are plain numbers")
    if bound.zoned and clock.timezone is None:
        raise ValueError(f"{name} has a time zone but the times have none; pass timezone=")
    return bound.on(clock)


def _split_parts(
    table: Table, column: int, owners: np.ndarray, times: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """Each event's part. Inside a sequence it may only move on, from train to dev to test."""
    codes, names = table.labels(column)
    parts = np.array([_PARTS.get(str(name).lower(), -1) for name in names], np.int8)[codes]
    if (parts < 0).any():
        table.refuse(column, int(parts.argmin()), "is not train, dev or test; or pass split='none'")
    parts = parts[order]
    steps = np.diff(parts)
    tied = np.diff(times[order]) == 0
    mixed = (np.diff(owners[order]) == 0) & ((steps < 0) | ((steps > 0) & tied))
    if mixed.any():
        table.refuse(
            column,
            int(order[mixed.argmax() + 1]),
            "overlaps in time with another part of its sequence; if ids restart in each part,"
            " make them unique, or pass split='none'",
        )
    return parts
