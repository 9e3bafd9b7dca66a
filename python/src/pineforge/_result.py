"""The results of one run."""

import difflib
import functools
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload

import numpy as np
import pandas as pd

from . import _errors, _finding, _frames, _server
from ._server import Packed, Reply


@dataclass(frozen=True)
class Run:
    """All that it takes to run it again."""

    script: Packed
    chart: Packed
    request: dict[str, Any]
    clock: _frames.Clock


class Result:
    """What `Strategy.run` returns. `result["account.return_pct"]` is one metric, and NaN if it is undefined.

    Anything larger is worked out when it is first asked for, by running again on the bars as they were.
    """

    def __init__(self, run: Run, names: list[str], places: dict[str, int], reply: Reply) -> None:
        self._run, self._names, self._places = run, names, places
        self._figures = np.frombuffer(reply.parts[0], "<f8")
        self._waiting_orders = reply.header["waiting_orders"] or []
        # For tools/bench_python.py.
        self._simulation_ns = reply.header["simulation_ns"]
        #: What a trader would have had, in words. An indicator has none.
        self.headline: str | None = reply.header["headline"] and _errors.in_python_terms(reply.header["headline"])
        #: What to know about the script, the bars and the run before trusting the figures, the worst first.
        self.findings = _finding.from_json(reply.header["findings"])
        #: Their sentences alone.
        self.warnings = [finding.message for finding in self.findings]

    # Or Python would iterate by asking for the metrics 0, 1 and so on.
    __iter__ = None

    def __getitem__(self, name: str) -> float:
        if name not in self._places:
            near = difflib.get_close_matches(str(name), self._names, 1)
            raise KeyError(
                f"there is no metric {name!r}; " + (f"did you mean {near[0]!r}?" if near else "see .metrics")
            )
        return float(self._figures[self._places[name]])

    def __contains__(self, name: object) -> bool:
        return name in self._places

    @functools.cached_property
    def metrics(self) -> pd.DataFrame:
        """A row for each metric, under its shortest name, with the column `value`."""
        return pd.DataFrame({"value": self._figures.copy()}, index=pd.Index(self._names, name="metric"))

    @functools.cached_property
    def trades(self) -> pd.DataFrame:
        """A row for each trade, by its number: the closed ones in closing order, then the open ones."""
        return _frames.decode([self._fetch("trades")], self._run.clock).set_index("n")

    @functools.cached_property
    def account(self) -> pd.DataFrame:
        """The account's `equity` and its `benchmark` at the close of each bar that could be traded."""
        return self._by_bar("account")

    @functools.cached_property
    def waiting_orders(self) -> pd.DataFrame:
        """A row for each order that still waits after the last bar."""
        columns = ["id", "kind", "side", "qty", "limit", "stop", "trail_activation"]
        return pd.DataFrame(self._waiting_orders, columns=columns)

    @functools.cached_property
    def equity(self) -> pd.DataFrame:
        """The `equity` and `open_profit` of TradingView's trades at each bar's close, by the bar's open."""
        return self._by_bar("equity")

    @functools.cached_property
    def plots(self) -> pd.DataFrame:
        """A column for each `plot()`, by the time at which the bar opens."""
        return self._by_bar("plots")

    @overload
    def to_html(self, path: None = None) -> str: ...

    @overload
    def to_html(self, path: str | os.PathLike[str]) -> None: ...

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """The report, as a page that needs no network. It is written to `path`, or else returned."""
        page = self._fetch("html").parts[0]
        if path is None:
            return str(page, "utf-8")
        destination = Path(path).expanduser()
        staged = destination.with_name(f".pineforge-{uuid.uuid4().hex}")
        try:
            staged.write_bytes(page)
            staged.replace(destination)
        except OSError as cause:
            raise _errors.error("file_unwritable", f"cannot write {path}: {cause.strerror}") from None
        finally:
            staged.unlink(missing_ok=True)
        return None

    def _repr_html_(self) -> str:
        # Inside quotes only these two need escaping, and the page is large.
        page = self.to_html().replace("&", "&amp;").replace('"', "&quot;")
        style = "width: 100%; height: 900px; border: 0"
        return (
            f'<iframe title="Report" sandbox="allow-scripts allow-downloads" style="{style}" srcdoc="{page}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<Result: {self.headline}>" if self.headline else "<Result of an indicator>"

    def _by_bar(self, part: str) -> pd.DataFrame:
        zone, has_dates, _ = self._run.clock
        table = _frames.decode([self._fetch(part)], self._run.clock)
        # By position, since a plot may have any title.
        times, days = pd.DatetimeIndex(table.iloc[:, 0]), pd.DatetimeIndex(table.iloc[:, 1], name="time")
        if has_dates and not times.is_normalized:
            # The bars were moved to the open of their trading days.
            times = days.tz_localize(zone, ambiguous=np.ones(len(days), bool), nonexistent="shift_forward")
        return table.iloc[:, 2:].set_axis(times, axis=0)

    def _fetch(self, part: str) -> Reply:
        return _server.pool.work("run", self._run.script, self._run.chart, {**self._run.request, "part": part})
