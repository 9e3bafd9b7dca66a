"""Portfolios, and their results."""

import datetime
import functools
import operator
import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from . import _finding, _frames, _screen, _server, _values
from ._bars import FilePath
from ._research import _Report
from ._server import Part, Reply
from ._values import Time


class Portfolio(_Report):
    """The result of `Strategy.portfolio` or `pineforge.portfolio`. Its times are in UTC, since legs may differ in zone.

    `result["account.return_pct"]` is one figure of the report, by its full name, and NaN if it is undefined.
    """

    def __init__(self, reply: Reply) -> None:
        result = reply.header["result"]
        super().__init__(reply, result["headline"])
        details = result["portfolio"]
        #: A row for each leg, with its `weight`, `profit`, `contribution_pct` and `correlation_with_rest`.
        self.legs = pd.json_normalize(details["legs"]).set_index("symbol")
        #: The correlation of each pair of legs' daily profits, or None for over 50 legs or under 20 days.
        self.correlations = details["correlations"] and pd.DataFrame(
            details["correlations"], self.legs.index, self.legs.index, float
        )
        #: The account's `equity` and its `benchmark` at each close.
        self.account = _frames.decode_by_bar(reply, _frames.IndexClock(datetime.timezone.utc, has_dates=False))
        #: The value of the longs and the shorts in percent of the equity, and the number of positions, on each day.
        self.exposure = _table(details["exposure"], ["time_ms", "long_pct", "short_pct", "positions"], "time_ms")
        self.exposure = self.exposure.set_index("time_ms").rename_axis("time")
        columns = ["symbol", "id", "kind", "side", "qty", "limit", "stop", "trail_activation"]
        #: A row for each order that still waits after the last bar.
        self.waiting_orders = _table(result["account"]["waiting_orders"], columns)

    # Without this, Python would iterate by asking for the figures 0, 1 and so on.
    __iter__ = None

    def __getitem__(self, name: str) -> float:
        root = self._json if name.startswith(("account.", "summary.")) else self._json["metrics"]
        try:
            figure: Any = functools.reduce(operator.getitem, name.split("."), root)
            return float("nan" if figure is None else figure)
        except (KeyError, TypeError, ValueError):
            raise KeyError(f"there is no figure {name!r}; give a full name such as 'account.sharpe'") from None

    @functools.cached_property
    def trades(self) -> pd.DataFrame:
        """A row for each trade, with its `symbol`: the closed ones in closing order, then the open ones."""
        rows = self._json["trades"]
        columns = list(rows[0]) if rows else ["symbol", "n", "side", "qty", "entry_time", "exit_time", "pnl"]
        return _table(rows, columns, "entry_time", "exit_time").set_index("n")


def _table(rows: list[dict[str, Any]], columns: list[str], *times: str) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(**{name: pd.to_datetime(table[name].astype("int64"), unit="ms", utc=True) for name in times})


def backtest(
    request: dict[str, Any], parts: list[Part], max_positions: int | None, priority: str | None, leverage: float | None
) -> Portfolio:
    if max_positions is not None and not 1 <= max_positions < 2**32:
        raise ValueError("`max_positions` must be at least 1")
    rules = {
        "max_positions": max_positions and int(max_positions),
        "priority": _values.optional_text("priority", priority),
        "leverage": None if leverage is None else float(leverage),
    }
    return Portfolio(_server.pool.ask({"portfolio": request | rules}, parts))


def portfolio(
    file: FilePath,
    inputs: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    max_positions: int | None = None,
    priority: str | None = None,
    leverage: float | None = None,
    trade_from: Time | None = None,
    borrow_rate: float | str | None = None,
    spread: float | str | None = None,
    timenow: Time | None = None,
    timeout: float | None = None,
    max_memory: int | None = None,
) -> Portfolio:
    """Backtests a portfolio's TOML file, with the arguments of `Strategy.portfolio`. It needs the Rust toolchain."""
    options = _values.run_options(trade_from, borrow_rate, spread, timenow, timeout, max_memory)
    request = {
        **_screen.encode([], [], []),
        "file": os.path.expanduser(file),
        "arguments": _values.run_arguments(inputs, settings, options),
    }
    result = backtest(request, [], max_positions, priority, leverage)
    _finding.warn(result.findings)
    return result


# Tracebacks and pickles then use the public name.
Portfolio.__module__ = "pineforge"
