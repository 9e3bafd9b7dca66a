"""The results of one run."""

import difflib
import functools
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from . import _errors, _finding, _frames, _server
from ._page import HasPage
from ._server import Packed, Part, Reply


@dataclass(frozen=True)
class Run:
    """Everything needed to repeat a run."""

    script: Packed
    chart: Packed
    arguments: dict[str, Any]
    clock: _frames.IndexClock


class Result(HasPage):
    """The result of `Strategy.run`. `result["account.return_pct"]` is one metric, and NaN if it is undefined.

    Anything larger is worked out when it is first asked for, by running again on the bars as they were.
    """

    def __init__(self, run: Run, names: list[str], positions: dict[str, int], reply: Reply) -> None:
        self._run, self._names, self._positions = run, names, positions
        self._figures = np.frombuffer(reply.parts[0], "<f8")
        self._waiting_orders = reply.header["waiting_orders"] or []
        # For tools/bench_python.py.
        self._simulation_ns = reply.header["simulation_ns"]
        #: The account's result in words. An indicator has none.
        self.headline: str | None = reply.header["headline"] and _errors.in_python_terms(reply.header["headline"])
        #: Things to know about the script, the bars and the run before trusting the figures, the worst first.
        self.findings = _finding.from_json(reply.header["findings"])
        #: The messages of the findings.
        self.warnings = [finding.message for finding in self.findings]

    # Without this, Python would iterate by asking for the metrics 0, 1 and so on.
    __iter__ = None

    def __getitem__(self, name: str) -> float:
        if name not in self._positions:
            near = difflib.get_close_matches(str(name), self._names, 1)
            raise KeyError(
                f"there is no metric {name!r}; " + (f"did you mean {near[0]!r}?" if near else "see .metrics")
            )
        return float(self._figures[self._positions[name]])

    def __contains__(self, name: object) -> bool:
        return name in self._positions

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

    @functools.cached_property
    def alerts(self) -> pd.DataFrame:
        """A row for each `alert()` call that fired. `time` is when its bar opens."""
        return self._event_table("alerts", ["frequency", "message"])

    @functools.cached_property
    def alert_conditions(self) -> pd.DataFrame:
        """A row for each bar on which an `alertcondition()` held, with its placeholders filled in."""
        return self._event_table("alert_conditions", ["title", "message"])

    @functools.cached_property
    def order_alerts(self) -> pd.DataFrame:
        """A row for each order fill of TradingView's trades, with the order's `alert_message`."""
        return self._event_table("order_alerts", ["id", "signal", "side", "qty", "price", "position_size", "message"])

    @functools.cached_property
    def logs(self) -> pd.DataFrame:
        """A row for each `log.*()` call. `time` is when its bar opens."""
        return self._event_table("logs", ["level", "message"])

    def to_dict(self) -> dict[str, Any]:
        """The report of `pineforge run --json --all-outputs`, which also has shapes, drawings and tables."""
        return self._fetch("report").header

    def __repr__(self) -> str:
        return f"<Result: {self.headline}>" if self.headline else "<Result of an indicator>"

    @functools.cached_property
    def _events(self) -> dict[str, Any]:
        events = self._fetch("events").header
        conditions = events["alert_conditions"]
        rows = [{**bar, "title": condition["title"]} for condition in conditions for bar in condition["bars"]]
        return {**events, "alert_conditions": sorted(rows, key=lambda row: row["bar_index"])}

    def _event_table(self, name: str, columns: list[str]) -> pd.DataFrame:
        rows = self._events[name]
        if dropped := self._events.get(f"{name}_dropped"):
            message = f"the oldest {dropped:,} {name} were dropped, and only the newest {len(rows):,} are listed"
            # The user's line is above this method, the property and `cached_property`.
            warnings.warn(message, _errors.PineforgeWarning, stacklevel=4)
        table = pd.DataFrame(rows, columns=["bar_index", *columns])
        table.insert(0, "time", self._run.clock.show_millis([row["time"] for row in rows]))
        return table

    def _page(self) -> Part:
        return self._fetch("html").parts[0]

    def _by_bar(self, part: str) -> pd.DataFrame:
        return _frames.decode_by_bar(self._fetch(part), self._run.clock)

    def _fetch(self, part: str) -> Reply:
        request = {"arguments": self._run.arguments, "part": part}
        return _server.pool.run_on_chart("run", self._run.script, self._run.chart, request)
