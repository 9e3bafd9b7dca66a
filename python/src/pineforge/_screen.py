"""The sources of a screen or a portfolio, and a screen's table."""

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from . import _bars, _finding, _frames
from ._bars import Bars, Source
from ._server import Part

Universe = Source | Bars | Iterable[Source] | Mapping[Any, Source]

_PRICES = ["open", "high", "low", "close", "volume", "change_pct"]
_FIGURES = ["position", "open_profit", "rank_value"]
_LISTS = ["alerts", "waiting_orders", "findings"]


def encode(bars: Universe, columns: Sequence[str], parts: list[Part]) -> dict[str, Any]:
    """The sources and their options. The columns of DataFrames are appended to `parts`."""
    options = copy.copy(bars) if isinstance(bars, Bars) else Bars("-")
    named: list[tuple[str | None, object]]
    if isinstance(bars, Bars):
        named, options._source = [(None, bars._source)], "-"
    elif isinstance(bars, pd.DataFrame | str | os.PathLike):
        named = [(None, bars)]
    elif isinstance(bars, Mapping):
        named = [(str(name), source) for name, source in bars.items()]
    else:
        named = [(None, source) for source in bars]

    def describe(name: str | None, given: object) -> object:
        if isinstance(given, Bars):
            raise TypeError("give one `Bars` for all the symbols, and not one for each")
        source = _bars._checked_source(given)
        if isinstance(source, str):
            return source
        return _frames.encode(pd.DataFrame(source), name or "the DataFrame", parts, may_have_tickers=True)

    sources = [(name, describe(name, given)) for name, given in named]
    return {"sources": sources, "options": _bars.Snapshot(options, columns).encode(parts)}


def table(result: dict[str, Any]) -> pd.DataFrame:
    """A row for each match. The rest of the result goes into `attrs`."""
    rows, own = result["rows"], ["time", "stale", *_PRICES, *_FIGURES, *_LISTS]

    def column(cells: Iterable[Any], dtype: Any) -> Any:
        return pd.Series(list(cells), dtype=dtype)

    columns = {
        "time": pd.to_datetime(column((row["time"] for row in rows), "int64"), unit="ms", utc=True),
        "stale": column((row["stale"] for row in rows), bool),
        **{name: column((row[name] for row in rows), float) for name in _PRICES},
        **{
            f"plot.{title}" if title in own else title: column((row["plots"][title] for row in rows), float)
            for title in result["plots"]
        },
        **{name: column((row[name] for row in rows), float) for name in _FIGURES},
        **{name: column((row[name] for row in rows), object) for name in _LISTS},
    }
    frame = pd.DataFrame(columns).set_axis(pd.Index([row["symbol"] for row in rows], name="symbol"), axis=0)
    frame.attrs = {
        "headline": result["headline"],
        "findings": _finding.from_json(result["findings"]),
        "failures": {failure["symbol"]: failure["message"] for failure in result["failures"]},
    }
    return frame
