"""A compiled script."""

import functools
import os
import textwrap
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from . import _bars, _errors, _finding, _server, _sweep, _values
from ._bars import Bars, Chart, FilePath, Source
from ._result import Result, Run
from ._server import Reply
from ._values import Time

if TYPE_CHECKING:
    from distributed import Client

Chartable = Source | Bars


class Strategy:
    """A Pine strategy or indicator, compiled once.

    `script` is a path, or the Pine itself if it has more than one line. `libraries` is the folder in
    which `import a/b/3` finds `a/b/3.pine`. Later changes to these files are not seen.

    Any number of threads may use one at once. It can be pickled, and then runs with no Rust toolchain.
    """

    def __init__(self, script: FilePath, *, libraries: FilePath | None = None) -> None:
        is_pine = isinstance(script, str) and "\n" in script
        request = {
            "folder": os.getcwd(),
            "name": "<script>" if is_pine else os.path.expanduser(script),
            "text": textwrap.dedent(str(script)) if is_pine else None,
            "libraries": libraries and os.path.expanduser(libraries),
        }
        # In a new process, which sees the environment as it is now.
        pool = _server.Pool()
        try:
            reply = pool.ask({"compile": request})
        finally:
            pool.close()
        self._script = reply.packed()
        self._interface: dict[str, Any] = reply.header["interface"]
        self._names: list[str] = [spellings[0] for spellings in reply.header["metrics"]]
        self._places = {name: at for at, spellings in enumerate(reply.header["metrics"]) for name in spellings}
        self._first_said: dict[tuple[str, str, str], list[str]] = {}

    def __repr__(self) -> str:
        return f"<Strategy {self._interface['title']!r}>"

    @property
    def inputs(self) -> pd.DataFrame:
        """A row for each input, under the name that `run` and `sweep` take."""
        columns = ["key", "type", "default", "min", "max", "step", "options", "variable", "group"]
        return pd.DataFrame(self._interface["inputs"], columns=columns, dtype=object).set_index("key")

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments of `strategy()`, as declared or by default."""
        return dict(self._interface["settings"] or {})

    def run(
        self,
        bars: Chartable,
        inputs: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        trade_from: Time | None = None,
        timenow: Time | None = None,
        timeout: float | None = None,
        max_memory: int | None = None,
    ) -> Result:
        """Backtests once. `inputs` and `settings` override the script's inputs and `strategy()` arguments.

        No order is placed before `trade_from`. `timeout` is in seconds and `max_memory` in MB.
        """
        request = {
            "inputs": _values.pairs(inputs),
            "settings": _values.pairs(settings),
            "options": _values.options(trade_from=trade_from, timenow=timenow, timeout=timeout, max_memory=max_memory),
        }
        chart, score = self._score(_bars.Reading(_bars.of(bars)), {**request, "part": "figures"})
        result = Result(Run(self._script, chart.packed, request, chart.clock), self._names, self._places, score)
        _finding.warn(self._unvaried(chart, result.findings))
        return result

    def _unvaried(self, chart: Chart, findings: list[_finding.Finding]) -> list[_finding.Finding]:
        """Leaves out what was said of these bars with other figures, or a search would warn at every trial."""

        def is_first_wording(finding: _finding.Finding) -> bool:
            alike = [each.message for each in findings if each[:2] == finding[:2]]
            return finding.message in self._first_said.setdefault((chart.packed.key, *finding[:2]), alike)

        return list(filter(is_first_wording, findings))

    def _score(self, reading: _bars.Reading, request: dict[str, Any]) -> tuple[Chart, Reply]:
        if chart := reading.likely():
            # The DataFrames are compared while the script runs, and the run is dropped if they differ.
            is_current = functools.partial(reading.confirms, chart)
            try:
                score = _server.pool.work("run", self._script, chart.packed, request, meanwhile=is_current)
                if is_current():
                    return chart, score
            except _errors.PineforgeError:
                if is_current():
                    raise
        chart = reading.load()
        return chart, _server.pool.work("run", self._script, chart.packed, request)

    def sweep(
        self,
        bars: Chartable | Iterable[Chartable] | Mapping[Any, Chartable],
        inputs: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        where: str | Iterable[str] = (),
        rank: str | None = None,
        equity_metrics: bool = False,
        threads: int | None = None,
        client: "Client | None" = None,
        max_combinations: int = 1_000_000,
        trade_from: Time | None = None,
        timenow: Time | None = None,
        timeout: float | None = None,
        max_memory: int | None = None,
    ) -> pd.DataFrame:
        """Backtests every combination, and gives a row for each that meets `where` or fails.

        A value of `inputs` or `settings` is an iterable, one value, or a string such as "5..50:5" or
        "SMA,EMA". With a list or a mapping of `bars`, each gets the whole grid. `equity_metrics` adds the
        metrics that take another pass over the bars. The work is done by `threads` threads, by default
        one for each core, or by the workers of a Dask `client`.

        The table's `attrs` hold the `best` combination by `rank`, with its `headline` and the `findings`.
        """
        if threads is not None and (client is not None or not 1 <= threads <= 1024):
            raise ValueError("`threads` must be from 1 to 1024, and cannot be given with a `client`")
        charts, wanted = _sweep.Charts.of(bars), 1
        execute = functools.partial(_sweep.locally, self._script, threads=threads and int(threads))
        if client is not None:
            from . import _dask

            wanted, execute = _dask.chunks_wanted(client), functools.partial(_dask.spread, self._script, client=client)
        request = {
            "inputs": _values.axes(inputs),
            "settings": _values.axes(settings),
            "rank": rank,
            "conditions": [where] if isinstance(where, str) else list(where),
            "equity_metrics": bool(equity_metrics),
            "options": _values.options(trade_from=trade_from, timenow=timenow, timeout=timeout, max_memory=max_memory),
            "charts": len(charts.bars),
            "most_combinations": max(0, min(int(max_combinations), 2**63)),
            "chunks": wanted,
        }
        table = _sweep.run(self._script, charts, _server.pool.ask({"plan": request}, [self._script.data]), execute)
        _finding.warn(table.attrs["findings"])
        return table
