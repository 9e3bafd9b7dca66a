"""The results of searches, walk-forward tests, look-ahead tests and comparisons with TradingView."""

import copy
from collections.abc import Collection, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from . import _errors, _finding, _frames
from ._page import HasPage
from ._server import Part, Reply

Verdict = Literal["lookahead", "unprofitable", "inconclusive", "overfitted", "fragile", "mixed", "passed"]


class Choice(NamedTuple):
    """The values of one combination. `strategy.run(bars, *choice)` runs it."""

    inputs: dict[str, Any]
    settings: dict[str, Any]


class _Report(HasPage):
    def __init__(self, reply: Reply, headline: str | None) -> None:
        self._json: dict[str, Any] = reply.header["result"]
        self._html = bytes(reply.parts[-1])
        #: The result in words.
        self.headline = headline and _errors.in_python_terms(headline)
        #: Things to know before trusting the result, the worst first.
        self.findings = _finding.from_json(self._json["findings"])
        #: The messages of the findings.
        self.warnings = [finding.message for finding in self.findings]

    def to_dict(self) -> dict[str, Any]:
        """The whole result, as the command prints it with `--json`."""
        return copy.deepcopy(self._json)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.headline or 'no combination met the conditions'}>"

    def _page(self) -> Part:
        return self._html


class Optimization(_Report):
    """The result of `Strategy.optimize`.

    `headline`, `verdict`, `best` and `overfitting` are None if no trial met the conditions.
    """

    def __init__(self, reply: Reply) -> None:
        result = reply.header["result"]
        super().__init__(reply, result["headline"])
        best, history = result["best"], result["history"]
        #: The figures behind the verdict.
        self.overfitting: dict[str, Any] | None = result["overfitting"]
        self.verdict: Verdict | None = self.overfitting["verdict"] if self.overfitting else None
        self.best = Choice(best["inputs"], best["overrides"]) if best else None
        #: A row for each input or setting that was searched.
        self.parameters = pd.DataFrame(result["parameters"]).set_index("name")

        names = [_column_name(name, {"trial", "rank_value"}) for name in self.parameters.index]
        #: A row for each trial, with its values. `rank_value` is NaN if it failed or broke a condition.
        self.trials = pd.DataFrame(
            [step["values"] for step in history], pd.RangeIndex(1, len(history) + 1, name="trial"), names
        ).assign(rank_value=np.array([step["rank_value"] for step in history], float))

        figures = _flatten(result["top"], without={"inputs", "overrides", "options"})
        #: The best trials, best first, with their values and main figures.
        self.top = _with_choices(result["top"], figures).set_index("trial") if best else self.trials.iloc[:0]


class WalkForward(_Report):
    """The result of `Strategy.walk_forward`. The headline and the verdict are of all the out-of-sample bars."""

    def __init__(self, reply: Reply, clock: _frames.IndexClock) -> None:
        result = reply.header["result"]
        super().__init__(reply, result["headline"])
        self.verdict: Verdict = result["verdict"]
        #: The totals of the out-of-sample periods, such as `return_pct` and `efficiency`.
        self.out_of_sample: dict[str, Any] = result["out_of_sample"]
        #: The account's `equity` and its `benchmark` at the close of each out-of-sample bar.
        self.account = _frames.decode_by_bar(reply, clock)
        #: A row for each searched input or setting, with its `drift` between windows.
        self.stability = pd.DataFrame(result["stability"]).set_index("parameter").astype({"drift": float})

        figures = _flatten(result["windows"], without={"choice"})
        for column in [column for column in figures.columns if column.endswith("_time")]:
            figures[column] = clock.show_millis(figures[column].tolist())
        windows = _with_choices([window["choice"] for window in result["windows"]], figures)
        #: A row for each window, with the chosen values and the `in_sample.*` and `out_of_sample.*` figures.
        self.windows = windows.set_axis(pd.RangeIndex(1, len(windows) + 1, name="window"), axis=0)


class Lookahead(_Report):
    """The result of `Strategy.lookahead`."""

    def __init__(self, reply: Reply, clock: _frames.IndexClock) -> None:
        result = reply.header["result"]
        super().__init__(reply, result["meaning"])
        #: False if the script sees the future.
        self.passed: bool = result["passed"]
        #: The first signal that depends on later bars, or None.
        self.first_change: dict[str, Any] | None = None
        if change := result["first_change"]:
            time, cut_time = clock.show_millis([change["time"], change["cut_time"]])
            self.first_change = {**change, "time": time, "cut_time": cut_time}


class Parity(_Report):
    """The result of `Strategy.parity`."""

    def __init__(self, reply: Reply) -> None:
        result = reply.header["result"]
        counts = "{identical:,} trades are identical, of {tradingview:,} in the export and {pineforge:,} in the run."
        super().__init__(reply, counts.format(**result["trades"]))
        #: Whether every trade is the same in both lists.
        self.exact: bool = result["exact"]
        #: The comparison and its explanation, as the command prints them.
        self.summary: str = reply.header["summary"]
        #: A row for each cause of a difference.
        self.causes = pd.DataFrame(result["causes"], columns=["kind", "message", "options"])
        #: A row for each thing that the export left unsaid, with what it was taken to be.
        self.assumptions = pd.DataFrame(result["assumptions"], columns=["kind", "message", "options"])
        #: A row for each of the first trades that differ.
        self.mismatches = pd.json_normalize(result["mismatches"])


def _flatten(rows: list[dict[str, Any]], without: Collection[str]) -> pd.DataFrame:
    """A column for each figure, with a nested one named as in `account.sharpe`. An undefined figure is NaN."""
    table = pd.json_normalize([{key: value for key, value in row.items() if key not in without} for row in rows])
    return table.astype({name: float for name, column in table.items() if column.dtype == object})


def _with_choices(choices: list[Mapping[str, Any] | None], figures: pd.DataFrame) -> pd.DataFrame:
    """Puts a column for each input and setting before the figures. A row without a choice gets NaN."""

    def values(choice: Mapping[str, Any]) -> dict[str, Any]:
        taken = {*figures.columns, *choice["overrides"]}
        return {_column_name(name, taken): value for name, value in choice["inputs"].items()} | dict(
            choice["overrides"]
        )

    return pd.DataFrame([values(choice) if choice else {} for choice in choices]).join(figures)


def _column_name(name: str, taken: Collection[str]) -> str:
    return f"input.{name}" if name in taken else name


# Tracebacks and pickles then use the public names.
for _public in (Choice, Optimization, WalkForward, Lookahead, Parity):
    _public.__module__ = "pineforge"
