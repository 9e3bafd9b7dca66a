"""The bars to run on, and a cache of those that were loaded."""

import datetime
import json
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from . import _finding, _frames, _server, _values
from ._server import Packed, Part
from ._values import Time

FilePath = str | os.PathLike[str]
Source = pd.DataFrame | FilePath

_MAX_BYTES = 512 << 20
_MAX_CHARTS = 256
_DOWNLOAD_LIFETIME_SECONDS = 60


class Bars:
    """Bars with their instrument, range, timeframe and feeds.

    `source` is a DataFrame, the path of a file, or "EXCHANGE:SYMBOL". It is not copied: each run sees
    it as it is then. The other arguments are the options of `pineforge run`, with `start` and `end`
    for `--from` and `--to`. `syminfo` is a mapping or a file. `feeds` maps each symbol that the script
    requests, or None for the chart's own, to a source or a list of them. A feed may be a `Bars` with
    its own `syminfo` and `bars_timeframe`.
    """

    def __init__(
        self,
        source: Source,
        *,
        timeframe: str | None = None,
        start: Time | None = None,
        end: Time | None = None,
        syminfo: Mapping[str, Any] | FilePath | None = None,
        preset: Literal["us-stocks", "forex", "cme", "crypto"] | None = None,
        as_given: bool = False,
        feeds: "Mapping[Any, Source | Bars | Sequence[Source | Bars]] | None" = None,
        fx: "Source | pd.Series[Any] | None" = None,
        funding: "Source | pd.Series[Any] | None" = None,
        benchmark: "Source | pd.Series[Any] | None" = None,
        chart_type: Literal["candles", "heikin-ashi"] | None = None,
        bars_timeframe: str | None = None,
        bars_timezone: str | None = None,
        date_order: Literal["day-first", "month-first", "year-first"] | None = None,
        decimal: Literal["point", "comma"] | None = None,
    ) -> None:
        self._source = _checked_source(source)
        self._timeframe = timeframe
        self._is_zoned = bars_timezone is not None
        self._syminfo = syminfo if isinstance(syminfo, Mapping) else None
        self._syminfo_file = None if syminfo is None or isinstance(syminfo, Mapping) else os.fspath(syminfo)
        self._fx = None if fx is None else _checked_source(fx)
        self._funding = None if funding is None else _checked_source(funding)
        self._benchmark = None if benchmark is None else _checked_source(benchmark)
        chart_options = _values.options(
            timeframe=timeframe,
            from_=start,
            to=end,
            preset=preset,
            chart_type=chart_type,
            bars_timezone=bars_timezone,
            date_order=date_order,
            decimal=decimal,
        ) + (["--as-given"] if as_given else [])
        self._options = chart_options + _values.options(syminfo=self._syminfo_file, bars_timeframe=bars_timeframe)
        self._can_be_feed = not (chart_options or feeds) and fx is None and funding is None and benchmark is None
        self._feeds: list[tuple[str | None, Bars]] = []
        for symbol, given in (feeds or {}).items():
            self._feeds += [(symbol, as_bars(each)) for each in (given if isinstance(given, list | tuple) else [given])]
        if not all(feed._can_be_feed for _, feed in self._feeds):
            raise TypeError("the Bars of a feed take only `syminfo` and `bars_timeframe`")

    def __repr__(self) -> str:
        source = repr(self._source) if isinstance(self._source, str) else f"<{len(self._source)} rows>"
        return f"Bars({source})"

    def to_frame(self) -> pd.DataFrame:
        """The bars as a run gets them: downloaded or read, adjusted, trimmed and aggregated."""
        chart = Snapshot(self).current()
        _finding.warn(_finding.from_json(chart.findings))
        return _frames.decode_by_bar(_server.pool.ask({"bars": {}}, [chart.packed.data]), chart.clock)

    def _request(self, describe: Callable[[Any, str], object], columns: Sequence[str]) -> dict[str, Any]:
        """The request to load the bars. `describe` turns each DataFrame or Series, with its name, into JSON."""

        def source(given: object, name: str) -> object:
            return given if given is None or isinstance(given, str) else describe(given, name)

        def bars(each: Bars, name: str) -> dict[str, Any]:
            syminfo = each._syminfo and json.loads(json.dumps(dict(each._syminfo), default=str))
            return {"source": source(each._source, name), "options": each._options, "syminfo": syminfo}

        return {
            "folder": os.getcwd(),
            "bars": bars(self, "the DataFrame"),
            "feeds": [(symbol, bars(feed, f"the feed {symbol or 'of the chart'}")) for symbol, feed in self._feeds],
            "fx": source(self._fx, "the exchange rates"),
            "funding": source(self._funding, "the funding rates"),
            "benchmark": source(self._benchmark, "the benchmark"),
            "columns": list(columns),
        }

    def _clock(self, recognised_zone: str | None) -> _frames.IndexClock:
        """The clock of the DataFrame's index. Results use it too, so that they can be joined to the DataFrame."""
        index = None if isinstance(self._source, str) else self._source.index
        if isinstance(index, pd.DatetimeIndex) and (index.tz or not self._is_zoned):
            return _frames.IndexClock(index.tz, has_dates=index.is_normalized, local=recognised_zone)
        return _frames.IndexClock(datetime.timezone.utc, has_dates=False)


def as_bars(given: Any) -> Bars:
    return given if isinstance(given, Bars) else Bars(given)


def _checked_source(source: object) -> "str | pd.DataFrame | pd.Series[Any]":
    if isinstance(source, pd.DataFrame | pd.Series):
        return source
    if isinstance(source, str | os.PathLike):
        return os.path.expanduser(os.fspath(source))
    raise TypeError(f"bars must be a pandas DataFrame, a path or a Bars, not {type(source).__name__}")


@dataclass(frozen=True)
class Chart:
    """Loaded bars, with the copies and stamps that tell whether their sources have changed since."""

    packed: Packed
    findings: list[dict[str, str]]
    years: float
    clock: _frames.IndexClock
    copies: list[_frames.FrameContents]
    stamps: dict[str, object]
    expires: float

    def size(self) -> int:
        return len(self.packed.data) + sum(copy.size() for copy in self.copies)


class Snapshot:
    """Bars as they are during one call, with the extra `columns` that source inputs name."""

    def __init__(self, bars: Bars, columns: Sequence[str] = ()) -> None:
        self._bars, self._columns = bars, columns
        self._frames: list[pd.DataFrame] = []
        self._contents: list[_frames.FrameContents] = []
        self._is_match: bool | None = None
        self._key = repr(bars._request(self._sample, columns))

    def _sample(self, source: "pd.DataFrame | pd.Series[Any]", _name: str) -> object:
        self._frames.append(source.to_frame("close") if isinstance(source, pd.Series) else source)
        self._contents.append(_frames.FrameContents.of(self._frames[-1]))
        return self._contents[-1].sample()

    def cached(self) -> Chart | None:
        """The chart that was loaded from these files, and from DataFrames whose sampled cells are the same."""
        with _lock:
            if chart := _charts.pop(self._key, None):
                _charts[self._key] = chart
        if (
            chart
            and time.monotonic() < chart.expires
            and all(_file_stamp(path) == old for path, old in chart.stamps.items())
        ):
            return chart
        return None

    def matches(self, chart: Chart) -> bool:
        """Compares every cell of the DataFrames with the cached chart's copies. The answer is remembered."""
        if self._is_match is None:
            self._is_match = all(copy.equals(now) for copy, now in zip(chart.copies, self._contents, strict=True))
        return self._is_match

    def current(self) -> Chart:
        return chart if (chart := self.cached()) and self.matches(chart) else self.load()

    def encode(self, parts: list[Part]) -> dict[str, Any]:
        """The request to load the bars. The columns of its DataFrames are appended to `parts`."""
        frames = iter(self._frames)
        return self._bars._request(lambda _, name: _frames.encode(next(frames), name, parts), self._columns)

    def load(self) -> Chart:
        parts: list[Part] = []
        started = time.time_ns()
        copies = [contents.copy() for contents in self._contents]
        reply = _server.pool.ask({"load": self.encode(parts)}, parts)

        own_files = [each._syminfo_file for each in [self._bars, *(feed for _, feed in self._bars._feeds)]]
        stamps = {path: _file_stamp(path, settled_by=started) for path in [*reply.header["files"], *own_files] if path}
        expires = time.monotonic() + (_DOWNLOAD_LIFETIME_SECONDS if reply.header["can_grow"] else float("inf"))
        findings, years = reply.header["findings"], reply.header["years"]
        clock = self._bars._clock(reply.header["bars_timezone"])
        chart = Chart(reply.packed(), findings, years, clock, copies, stamps, expires)
        with _lock:
            _charts.pop(self._key, None)
            size = chart.size() + sum(each.size() for each in _charts.values())
            while _charts and (size > _MAX_BYTES or len(_charts) >= _MAX_CHARTS):
                size -= _charts.pop(next(iter(_charts))).size()
            _charts[self._key] = chart
        return chart


def _file_stamp(path: str, settled_by: int | None = None) -> object:
    """A value that changes when the file does.

    A file that changed within a tick of `settled_by` could change again with the same times, so its stamp
    equals no other. A tick is 20 ms, or 2 s where the file system keeps only whole seconds.
    """
    try:
        status = os.stat(path)
    except OSError:
        return None
    # A file that is moved into place, or copied with its times, has only a new ctime.
    for change in status.st_mtime_ns, status.st_ctime_ns:
        tick = 20_000_000 if change % 1_000_000_000 else 2_000_000_000
        if settled_by and settled_by - tick < change < time.time_ns() + tick:
            return object()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


# A least-recently-used cache, with the most recent last.
_charts: dict[str, Chart] = {}
_lock = threading.Lock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
