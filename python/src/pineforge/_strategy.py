"""A compiled script."""

import functools
import os
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from . import _bars, _errors, _finding, _portfolio, _screen, _server, _sweep, _values
from ._bars import Bars, Chart, FilePath, Source
from ._live import Live
from ._portfolio import Portfolio
from ._research import Lookahead, Optimization, Parity, WalkForward
from ._result import Result, Run
from ._server import Part, Reply
from ._values import Time

if TYPE_CHECKING:
    from distributed import Client

Chartable = Source | Bars
_NamedValues = Sequence[tuple[str, str | list[str]]]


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
        # A new server compiles the script, since it sees the environment as it is now.
        pool = _server.Pool()
        try:
            reply = pool.ask({"compile": request})
        finally:
            pool.close()
        self._script = reply.packed()
        self._interface: dict[str, Any] = reply.header["interface"]
        self._names: list[str] = [spellings[0] for spellings in reply.header["metrics"]]
        self._positions = {name: at for at, spellings in enumerate(reply.header["metrics"]) for name in spellings}
        self._text_input_names = _names_of_text_inputs(self._interface["inputs"])
        self._first_messages: dict[tuple[str, str, str], list[str]] = {}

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
        borrow_rate: float | str | None = None,
        spread: float | str | None = None,
        timenow: Time | None = None,
        timeout: float | None = None,
        max_memory: int | None = None,
    ) -> Result:
        """Backtests once. `inputs` and `settings` override the script's inputs and `strategy()` arguments.

        A source input reads a column of the bars if its value is "column:NAME".
        No order is placed before `trade_from`. `timeout` is in seconds and `max_memory` in MB.
        `borrow_rate` is in percent a year, and `spread` is a price, or a text such as "0.05%".
        """
        options = _values.run_options(trade_from, borrow_rate, spread, timenow, timeout, max_memory)
        arguments = _values.run_arguments(inputs, settings, options)
        chart, reply = self._run_figures(self._snapshot(bars, arguments["inputs"], is_grid=False), arguments)
        result = Result(Run(self._script, chart.packed, arguments, chart.clock), self._names, self._positions, reply)
        _finding.warn(self._without_repeats(chart, result.findings))
        return result

    def live(
        self,
        bars: Chartable,
        inputs: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        journal: FilePath | None = None,
        start_flat: bool = False,
        webhooks: str | Iterable[str] = (),
        webhooks_dropping_repeats: str | Iterable[str] = (),
        webhook_secret: str | None = None,
        message: str | None = None,
        body: Literal["object", "message"] | None = None,
        send: Literal["signals", "alerts", "both"] | None = None,
        max_age: str | float | None = "2bars",
        condition_frequency: Literal["once-per-bar-close", "once-per-bar", "all"] | None = None,
        trade_from: Time | None = None,
        borrow_rate: float | str | None = None,
        spread: float | str | None = None,
        timeout: float | None = None,
        max_memory: int | None = None,
    ) -> Live:
        """Warms up on `bars`, or goes on with the run in `journal`, and returns a run that takes further bars.

        The options are those of `pineforge live`. It builds a program of its own, so it needs the Rust toolchain.
        """
        options = _values.options(
            journal=_absolute(journal),
            webhook_secret=webhook_secret,
            message=message,
            body=body,
            send=send,
            max_age="none" if max_age is None else max_age,
            condition_frequency=condition_frequency,
        )
        options += ["--start-flat"] if start_flat else []
        for option, urls in ("webhook", webhooks), ("webhook-drops-repeats", webhooks_dropping_repeats):
            options += [f"--{option}={url}" for url in ([urls] if isinstance(urls, str) else urls)]
        limits = _values.run_options(trade_from, borrow_rate, spread, None, timeout, max_memory)
        arguments = _values.run_arguments(inputs, settings, limits)
        parts: list[Part] = [self._script.data]
        chart = self._snapshot(bars, arguments["inputs"], is_grid=False).encode(parts)
        return Live({"bars": chart, "arguments": arguments, "options": options}, parts)

    def sweep(
        self,
        bars: Chartable | Iterable[Chartable] | Mapping[Any, Chartable],
        inputs: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        where: str | Iterable[str] = (),
        rank: str | None = None,
        equity_metrics: bool = False,
        overfitting: bool = False,
        threads: int | None = None,
        client: "Client | None" = None,
        max_combinations: int = 1_000_000,
        trade_from: Time | None = None,
        borrow_rate: float | str | None = None,
        spread: float | str | None = None,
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
        With `overfitting`, they also hold the `verdict` on it, and the figures of that test as `overfitting`.
        """
        _check_threads(threads)
        if threads is not None and client is not None:
            raise ValueError("`threads` cannot be given with a `client`")
        grid, threads = _values.axes(inputs), threads and int(threads)
        charts, chunks = _sweep.Charts.of(bars, self._columns(grid, is_grid=True)), 1
        execute = functools.partial(_sweep.run_chunks_locally, self._script, threads=threads)
        if client is not None:
            from . import _dask

            chunks = _dask.chunk_count(client)
            execute = functools.partial(_dask.run_chunks, self._script, client=client)
        request = {
            "inputs": grid,
            "settings": _values.axes(settings),
            "rank": rank,
            "conditions": _values.conditions(where),
            "equity_metrics": bool(equity_metrics),
            "options": _values.run_options(trade_from, borrow_rate, spread, timenow, timeout, max_memory),
            "charts": len(charts.bars),
            "max_combinations": max(0, min(int(max_combinations), 2**63)),
            "chunks": chunks,
        }
        plan = _server.pool.ask({"plan": request}, [self._script.data])
        table = _sweep.run(self._script, charts, plan, execute, bool(overfitting), threads)
        _finding.warn(table.attrs["findings"])
        return table

    def portfolio(
        self,
        bars: _screen.Universe,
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
        """Backtests on many symbols with one account. `bars` is as for `screen`.

        At most `max_positions` legs are in the market at once, and the one whose plot `priority` is highest enters
        first. Together they hold at most `leverage` times the equity.
        """
        options = _values.run_options(trade_from, borrow_rate, spread, timenow, timeout, max_memory)
        arguments = _values.run_arguments(inputs, settings, options)
        parts: list[Part] = [self._script.data]
        request = _screen.encode(bars, self._columns(arguments["inputs"], is_grid=False), parts)
        result = _portfolio.backtest({**request, "arguments": arguments}, parts, max_positions, priority, leverage)
        _finding.warn(result.findings)
        return result

    def screen(
        self,
        bars: _screen.Universe,
        inputs: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        where: str | Iterable[str] = (),
        rank: str | None = None,
        top: int | None = None,
        threads: int | None = None,
        trade_from: Time | None = None,
        timenow: Time | None = None,
        timeout: float | None = None,
        max_memory: int | None = None,
    ) -> pd.DataFrame:
        """Runs on many symbols, and gives the last bar's plots, alerts and orders of each that meets `where`.

        `bars` is a folder, a file or a DataFrame with one symbol or several, or a list or a mapping of those.
        A `Bars` of one such source gives its options to every symbol. The table's `attrs` hold the `headline`,
        the `findings`, and the `failures` as a message for each symbol.
        """
        _check_threads(threads)
        if top is not None and top < 1:
            raise ValueError("`top` must be at least 1")
        options = _values.run_options(trade_from, None, None, timenow, timeout, max_memory)
        arguments = _values.run_arguments(inputs, settings, options)
        parts: list[Part] = [self._script.data]
        request = {
            **_screen.encode(bars, self._columns(arguments["inputs"], is_grid=False), parts),
            "arguments": arguments,
            "conditions": _values.conditions(where),
            "rank": _values.optional_text("rank", rank),
            "threads": threads and int(threads),
        }
        result = _server.pool.ask({"screen": request}, parts).header["result"]
        table = _screen.table({**result, "rows": result["rows"][:top]})
        _finding.warn(table.attrs["findings"])
        return table

    def optimize(
        self,
        bars: Chartable,
        inputs: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        where: str | Iterable[str] = (),
        rank: str | None = None,
        trials: int = 500,
        method: Literal["tpe", "random"] = "tpe",
        seed: int = 0,
        only_given: bool = False,
        top: int = 10,
        journal: FilePath | None = None,
        resume: bool = False,
        threads: int | None = None,
        trade_from: Time | None = None,
        borrow_rate: float | str | None = None,
        spread: float | str | None = None,
        timenow: Time | None = None,
        timeout: float | None = None,
        max_memory: int | None = None,
    ) -> Optimization:
        """Searches for the best inputs in up to `trials` runs, and judges whether the best is more than luck.

        `inputs` and `settings` give the values to try, as for `sweep`. Unless `only_given` is set, the other
        inputs are searched too if the script gives them options, or both `minval` and `maxval`. `journal` is
        a new file that records each trial. With `resume`, the search goes on from the trials in it.
        """
        if resume and journal is None:
            raise ValueError("`resume` needs a `journal`")
        _check_threads(threads)
        options = _values.run_options(trade_from, borrow_rate, spread, timenow, timeout, max_memory)
        search = _search_arguments(inputs, settings, options, where, rank, trials, method, seed, only_given)
        request = {
            "search": search,
            "top": _values.text("top", top),
            "journal": _absolute(journal),
            "resume": bool(resume),
        }
        chart = self._snapshot(bars, search["inputs"], is_grid=True).current()
        result = Optimization(self._run_on_chart("optimize", chart, request, int(threads or 0)))
        _finding.warn(result.findings)
        return result

    def walk_forward(
        self,
        bars: Chartable,
        inputs: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        train: int | str | None = None,
        test: int | str | None = None,
        anchored: bool = False,
        warmup: int | None = None,
        where: str | Iterable[str] = (),
        rank: str | None = None,
        trials: int = 500,
        method: Literal["tpe", "random"] = "tpe",
        seed: int = 0,
        only_given: bool = False,
        threads: int | None = None,
        trade_from: Time | None = None,
        borrow_rate: float | str | None = None,
        spread: float | str | None = None,
        timenow: Time | None = None,
        timeout: float | None = None,
        max_memory: int | None = None,
    ) -> WalkForward:
        """Optimises on `train` bars and trades the next `test`, window after window.

        Each length is a number of bars, or a time such as "90d" or "6mo". With `anchored`, every search starts
        at the first bar. `warmup` limits how many earlier bars warm the script up. The search in each window
        takes the arguments of `optimize`.
        """
        _check_threads(threads)
        options = _values.run_options(trade_from, borrow_rate, spread, timenow, timeout, max_memory)
        search = _search_arguments(inputs, settings, options, where, rank, trials, method, seed, only_given)
        request = {
            "search": search,
            "train": _values.optional_text("train", train),
            "test": _values.optional_text("test", test),
            "anchored": bool(anchored),
            "warmup": _values.optional_text("warmup", warmup),
        }
        chart = self._snapshot(bars, search["inputs"], is_grid=True).current()
        result = WalkForward(self._run_on_chart("walk_forward", chart, request, int(threads or 0)), chart.clock)
        _finding.warn(result.findings)
        return result

    def lookahead(
        self,
        bars: Chartable,
        inputs: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        cuts: int = 40,
        trade_from: Time | None = None,
        timenow: Time | None = None,
        timeout: float | None = None,
        max_memory: int | None = None,
    ) -> Lookahead:
        """Tests whether the script sees the future, by cutting the history short at `cuts` places."""
        options = _values.run_options(trade_from, None, None, timenow, timeout, max_memory)
        arguments = _values.run_arguments(inputs, settings, options)
        request = {"arguments": arguments, "cuts": _values.text("cuts", cuts)}
        chart = self._snapshot(bars, arguments["inputs"], is_grid=False).current()
        result = Lookahead(self._run_on_chart("lookahead", chart, request), chart.clock)
        _finding.warn(result.findings)
        return result

    def parity(
        self,
        bars: Chartable,
        export: FilePath,
        inputs: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        timezone: str | None = None,
        properties: FilePath | None = None,
        max_mismatches: int = 10,
        trade_from: Time | None = None,
        timenow: Time | None = None,
        timeout: float | None = None,
        max_memory: int | None = None,
    ) -> Parity:
        """Compares a run with TradingView's `export`: its list of trades as CSV, or its whole report as XLSX.

        `timezone` is that of the export's times, and is worked out if it is not given. `properties` is the
        report's Properties sheet, if that was saved as a file of its own.
        """
        options = _values.run_options(trade_from, None, None, timenow, timeout, max_memory)
        arguments = _values.run_arguments(inputs, settings, options)
        parts: list[Part] = [self._script.data]
        request = {
            "bars": self._snapshot(bars, arguments["inputs"], is_grid=False).encode(parts),
            "arguments": arguments,
            "export": _absolute(export),
            "properties": _absolute(properties),
            "timezone": _values.optional_text("timezone", timezone),
            "max_mismatches": _values.text("max_mismatches", max_mismatches),
        }
        result = Parity(_server.pool.ask({"parity": request}, parts))
        _finding.warn(result.findings)
        return result

    def _columns(self, inputs: _NamedValues, is_grid: bool) -> list[str]:
        """The extra columns of the bars that `inputs` name. A string input's text names none."""
        sources = (values for key, values in inputs if key.strip().lower() not in self._text_input_names)
        return sorted({name for values in sources for name in _values.column_names(values, is_grid)})

    def _snapshot(self, bars: Chartable, inputs: _NamedValues, is_grid: bool) -> _bars.Snapshot:
        return _bars.Snapshot(_bars.as_bars(bars), self._columns(inputs, is_grid))

    def _run_on_chart(self, kind: str, chart: Chart, request: dict[str, Any], threads: int | None = None) -> Reply:
        return _server.pool.run_on_chart(kind, self._script, chart.packed, request, threads)

    def _run_figures(self, snapshot: _bars.Snapshot, arguments: dict[str, Any]) -> tuple[Chart, Reply]:
        request = {"arguments": arguments, "part": "figures"}
        if chart := snapshot.cached():
            # The DataFrames are compared while the script runs, and the run is dropped if they differ.
            is_current = functools.partial(snapshot.matches, chart)
            try:
                reply = _server.pool.run_on_chart("run", self._script, chart.packed, request, while_waiting=is_current)
                if is_current():
                    return chart, reply
            except _errors.PineforgeError:
                if is_current():
                    raise
        chart = snapshot.load()
        return chart, self._run_on_chart("run", chart, request)

    def _without_repeats(self, chart: Chart, findings: list[_finding.Finding]) -> list[_finding.Finding]:
        """Drops findings that an earlier run on these bars had with other figures, or every trial would warn."""

        def is_first_wording(finding: _finding.Finding) -> bool:
            alike = [each.message for each in findings if each[:2] == finding[:2]]
            return finding.message in self._first_messages.setdefault((chart.packed.key, *finding[:2]), alike)

        return list(filter(is_first_wording, findings))


def _search_arguments(
    inputs: Mapping[str, Any] | None,
    settings: Mapping[str, Any] | None,
    options: list[str],
    where: str | Iterable[str],
    rank: str | None,
    trials: int,
    method: str,
    seed: int,
    only_given: bool,
) -> dict[str, Any]:
    return {
        "inputs": _values.axes(inputs),
        "settings": _values.axes(settings),
        "options": options,
        "conditions": _values.conditions(where),
        "rank": _values.optional_text("rank", rank),
        "trials": _values.text("trials", trials),
        "method": _values.text("method", method),
        "seed": _values.text("seed", seed),
        "only_given": bool(only_given),
    }


def _check_threads(threads: int | None) -> None:
    if threads is not None and not 1 <= threads <= 1024:
        raise ValueError("`threads` must be from 1 to 1024")


def _absolute(path: FilePath | None) -> str | None:
    return None if path is None else os.path.abspath(os.path.expanduser(path))


def _names_of_text_inputs(inputs: list[dict[str, Any]]) -> set[str]:
    """The names, in lower case, that mean a string input and no source input."""

    def names(*types: str) -> set[str]:
        return {
            name.strip().lower()
            for position, each in enumerate(inputs, 1)
            for name in (each["key"], each["variable"] or "", f"{each['group']}/{each['title']}", f"#{position}")
            if each["type"] in types
        }

    return names("string", "text_area", "symbol") - names("source")
