"""DataFrames as the columns of a message, and back."""

import datetime
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from . import _errors
from ._server import Part, Reply

_TYPES = {"float": "<f8", "int": "<i8", "bool": "?", "time": "<M8[ms]", "wall_time": "<M8[ms]"}
# The class in which pandas wraps a numpy array. Its name depends on the version of pandas.
_WRAPPER = type(pd.Series([0.0]).array)


class IndexClock(NamedTuple):
    """How a DataFrame's index gives its times."""

    zone: datetime.tzinfo | None
    has_dates: bool
    # The zone that a naive index was recognised to be in, spelt as for `--bars-timezone`.
    local: str | None = None

    def show(self, times: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """Converts naive UTC times to the form that the index has."""
        if self.local is None:
            return times if self.zone is None else times.tz_localize("UTC").tz_convert(self.zone)
        zone, hours = ("America/New_York", 7) if self.local == "NY+7" else (self.local, 0)
        return times.tz_localize("UTC").tz_convert(zone).tz_localize(None) + datetime.timedelta(hours=hours)

    def show_millis(self, times: Sequence[int]) -> pd.DatetimeIndex:
        """Converts Unix milliseconds to the form that the index has."""
        return self.show(pd.DatetimeIndex(np.array(times, "<M8[ms]")))


class FrameContents:
    """The labels and the cells of a DataFrame."""

    def __init__(self, labels: tuple[Any, ...], arrays: list[Any]) -> None:
        self._labels, self._arrays = labels, arrays

    @staticmethod
    def of(frame: pd.DataFrame) -> "FrameContents":
        """A view that shares the frame's memory."""
        # The public way makes a Series of each column, which costs more than a small backtest.
        iter_arrays = getattr(frame, "_iter_column_arrays", None)
        columns = iter_arrays() if iter_arrays else (column.array for _, column in frame.items())
        arrays = [*(level.array for level in _levels(frame.index)), *columns]
        labels = len(frame), frame.columns.tolist(), list(frame.index.names), [array.dtype for array in arrays]
        return FrameContents(labels, [_as_numpy(array) for array in arrays])

    def copy(self) -> "FrameContents":
        return FrameContents(self._labels, [_copy(array) for array in self._arrays])

    def size(self) -> int:
        return sum(len(array) if isinstance(array, bytearray) else array.nbytes for array in self._arrays)

    def sample(self) -> object:
        """A few cells, which tell most frames apart."""
        middle = slice(self._labels[0] // 2, self._labels[0] // 2 + 2)
        return self._labels[0], [array[middle].tolist() for array in self._arrays[:6]]

    def equals(self, other: "FrameContents") -> bool:
        return self._labels == other._labels and all(map(_are_same, self._arrays, other._arrays))


def _levels(index: "pd.Index[Any]") -> "list[pd.Index[Any]]":
    return [index] if index.nlevels == 1 else [index.get_level_values(level) for level in range(index.nlevels)]


def _as_numpy(array: Any) -> Any:
    """The cells as a numpy array if that copies nothing, and otherwise as they are."""
    if isinstance(array, np.ndarray):
        return array
    if isinstance(array, pd.arrays.DatetimeArray):
        return array.asi8  # type: ignore[attr-defined]
    is_wrapper = isinstance(array.dtype, pd.StringDtype) and array.dtype.storage == "python"
    return np.asarray(array) if is_wrapper or type(array) is _WRAPPER else array


def _copy(array: Any) -> Any:
    """Numbers become a bytearray, which Python compares with any buffer by one memcmp."""
    return bytearray(_raw_bytes(array)) if isinstance(array, np.ndarray) and array.dtype != object else array.copy()


def _raw_bytes(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).view(np.uint8).data


def _are_same(kept: Any, now: Any) -> bool:
    if isinstance(kept, bytearray):
        return kept == _raw_bytes(now)
    if not isinstance(kept, np.ndarray):
        return bool(kept.equals(now))
    # The bytes are the objects' addresses. The copy keeps those objects alive, so no address is reused.
    return bool(kept.tobytes() == now.tobytes()) or pd.Series(kept).equals(pd.Series(now))


def encode(frame: pd.DataFrame, name: str, parts: list[Part], may_have_tickers: bool = False) -> dict[str, Any]:
    """Describes the frame, and appends its columns to `parts`. The binary decides what they mean."""
    names = _names(frame, name, may_have_tickers)
    has_header = not all(isinstance(label, int) for label in names)
    columns: list[tuple[Any, Any]] = list(zip(names, (column for _, column in frame.items()), strict=True))
    index: list[tuple[Any, Any]] = []
    for level in _levels(frame.index):
        if isinstance(level, pd.DatetimeIndex | pd.PeriodIndex):
            # Parts of the index that were made into columns must not stand in for it.
            columns = [column for column in columns if str(column[0]).lower() not in ("date", "time")]
            index.append(("timestamp", level))
        elif not isinstance(level, pd.RangeIndex) and (has_header or level.dtype.kind != "i"):
            index.append((level.name or "", level))

    first_part, described = len(parts), []
    for label, column in index + columns:
        kind, part = _encode_column(pd.Index(column.astype("float32") if column.dtype == np.float16 else column))
        described.append({"name": str(label), "kind": kind})
        parts.append(part)
    layout = {"rows": len(frame), "has_header": has_header, "columns": described, "first_part": first_part}
    return {"name": name, "labels": _labels(frame, [column for _, column in index + columns]), **layout}


def _labels(frame: pd.DataFrame, columns: list[Any]) -> dict[str, str | None]:
    """The ticker and the zone, which tell the market and which the cells alone do not hold."""
    tickers = (ticker for level in _levels(frame.columns) if level.name == "Ticker" for ticker in level)
    zones = (getattr(column.dtype, "tz", None) for column in columns)
    return {
        "yahoo_ticker": next((str(ticker) for ticker in tickers if ticker), None),
        "timezone": next((str(zone) for zone in zones if zone), None),
    }


def _names(frame: pd.DataFrame, name: str, may_have_tickers: bool) -> list[Any]:
    levels = _levels(frame.columns)
    # yfinance adds a level for the ticker.
    varying = [level for level in levels if len(set(level) - {""}) > 1] or levels[:1]
    if may_have_tickers and len(varying) == 2:
        # Parquet files spell such columns in the same way.
        return [f"('{one}', '{other}')" if other != "" else one for one, other in zip(*varying, strict=True)]
    names: list[Any] = varying[0].tolist()
    if len(varying) > 1 or len(set(names)) < len(names):
        hint = 'give one symbol at a time, as in frame.xs("AAPL", axis=1, level=1)'
        fault = "several tickers" if len(varying) > 1 else "several columns of one name"
        raise _errors.error("chart_bars_unreadable", f"cannot load {name}: it has {fault}\nhelp: {hint}")
    return names


def _encode_column(column: "pd.Index[Any]") -> tuple[str, Part]:
    if isinstance(column, pd.PeriodIndex):
        column = column.to_timestamp()
    elif isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "M":
        column = pd.DatetimeIndex(column)
    if isinstance(column, pd.DatetimeIndex):
        kind, naive = ("time", column.tz_convert(None)) if column.tz else ("wall_time", column)
        return kind, naive.to_numpy().astype("<M8[ms]").tobytes()
    if column.dtype.kind == "f":
        kind, dtype = ("single", "<f4") if np.dtype(column.dtype.type).itemsize == 4 else ("float", "<f8")
        return kind, column.to_numpy(dtype, na_value=np.nan).tobytes()
    if column.dtype.kind in "ib" and not column.hasnans:
        kind = "int" if column.dtype.kind == "i" else "bool"
        return kind, column.to_numpy(_TYPES[kind]).tobytes()
    texts = [None if is_missing else str(cell) for cell, is_missing in zip(column.tolist(), column.isna(), strict=True)]
    return "text", json.dumps(texts).encode()


def decode(replies: Sequence[Reply], clock: IndexClock | None = None) -> pd.DataFrame:
    """The rows of all the replies, which have the same columns. Without a clock, times are naive."""
    columns: dict[int, Any] = {}
    for at, column in enumerate(replies[0].header["columns"]):
        if column["kind"] == "text":
            columns[at] = pd.Series(
                [text for reply in replies for text in json.loads(bytes(reply.parts[at]))], dtype="string"
            )
            continue
        cells: NDArray[Any] = np.concatenate(
            [np.frombuffer(reply.parts[at], _TYPES[column["kind"]]) for reply in replies]
        )
        columns[at] = clock.show(pd.DatetimeIndex(cells)) if clock and column["kind"] == "time" else cells
    return pd.DataFrame(columns).set_axis([column["name"] for column in replies[0].header["columns"]], axis=1)


def decode_by_bar(reply: Reply, clock: IndexClock) -> pd.DataFrame:
    """A table that starts with each bar's time and trading day, indexed as the user's DataFrame is."""
    table = decode([reply], clock)
    # By position, since a plot may have any title.
    times, days = pd.DatetimeIndex(table.iloc[:, 0]), pd.DatetimeIndex(table.iloc[:, 1], name="time")
    if clock.has_dates and not times.is_normalized:
        # The bars were moved to the open of their trading days.
        times = days.tz_localize(clock.zone, ambiguous=np.ones(len(days), bool), nonexistent="shift_forward")
    return table.iloc[:, 2:].set_axis(times, axis=0)
