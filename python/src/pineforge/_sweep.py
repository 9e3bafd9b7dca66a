"""Runs the chunks of a sweep, and joins their rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from . import _bars, _errors, _finding, _frames, _server
from ._server import Packed, Reply

# Charts beyond this total size are not kept, but loaded again when their turn comes.
_MAX_BYTES_KEPT = 256 << 20

Chunk = dict[str, Any]
# Each chart in turn, with its chunks.
Work = Iterator[tuple[Packed, list[Chunk]]]


@dataclass(frozen=True)
class Charts:
    bars: list[_bars.Bars]
    # None for a lone chart, whose rows need no label.
    labels: list[Any] | None

    # The extra columns that source inputs name.
    columns: list[str]

    @staticmethod
    def of(given: object, columns: list[str]) -> "Charts":
        if isinstance(given, Mapping):
            charts = Charts([_bars.as_bars(each) for each in given.values()], list(given), columns)
        elif isinstance(given, Iterable) and not isinstance(given, str | pd.DataFrame):
            bars = [_bars.as_bars(each) for each in given]
            names = [each._source for each in bars if isinstance(each._source, str)]
            charts = Charts(bars, list(names) if len(set(names)) == len(bars) else list(range(len(bars))), columns)
        else:
            charts = Charts([_bars.as_bars(given)], None, columns)
        if not charts.bars:
            raise _errors.error("run_request_invalid", "there are no bars to sweep")
        return charts

    def load(self, number: int) -> _bars.Chart:
        try:
            return _bars.Snapshot(self.bars[number], self.columns).current()
        except _errors.PineforgeError as error:
            error.args = (self.label_message(number, str(error)),)
            raise

    def label_message(self, number: int, text: str) -> str:
        """Puts a DataFrame's label before a message about it. A message about a file names the file already."""
        return (
            text
            if self.labels is None or isinstance(self.bars[number]._source, str)
            else f"{self.labels[number]}: {text}"
        )


def run_chunks_locally(script: Packed, work: Work, threads: int | None) -> list[Reply]:
    return [
        _server.pool.run_on_chart("chunk", script, chart, chunk, threads or 0)
        for chart, chunks in work
        for chunk in chunks
    ]


def run(
    script: Packed,
    charts: Charts,
    plan: Reply,
    execute: Callable[[Work], list[Reply]],
    overfitting: bool,
    threads: int | None,
) -> pd.DataFrame:
    """The table of the sweep that `plan` describes. `execute` runs its chunks."""
    keys, findings, years = [], [], []
    definition, places = plan.header["sweep"], plan.header["places"]
    kept: dict[int, Packed] = {}
    size = 0
    # A bad file stops the sweep before it starts.
    for number in range(len(charts.bars)):
        chart = charts.load(number)
        keys.append(chart.packed.key)
        years.append(chart.years)
        if (size := size + len(chart.packed.data)) <= _MAX_BYTES_KEPT or not kept:
            kept[number] = chart.packed
        for finding in chart.findings:
            text = finding["message"]
            findings.append({**finding, "message": charts.label_message(number, text) if "DataFrame" in text else text})

    def packed(number: int) -> Packed:
        if (chart := kept.get(number) or charts.load(number).packed).key != keys[number]:
            message = f"{charts.bars[number]} changed while the sweep ran\nhelp: give their range an `end`"
            raise _errors.error("chart_bars_unreadable", charts.label_message(number, message))
        return chart

    def chunks(number: int) -> list[Chunk]:
        return [{"sweep": definition, "chart": number, "places": each} for each in places]

    replies = execute((packed(number), chunks(number)) for number in range(len(keys)))
    table = _frames.decode(replies).set_index("combination")
    if charts.labels is not None:
        rows = [len(reply.parts[0]) // 8 for reply in replies]
        labels = pd.Index(charts.labels, tupleize_cols=False)
        table.insert(0, "bars", labels.take(np.repeat(np.arange(len(replies)) // len(places), rows)))
    failed = table["error"].dropna()
    if len(failed) and not any(reply.header["succeeded"] for reply in replies):
        raise _errors.from_json(next(error for reply in replies if (error := reply.header["first_error"])))

    # Of two equals, `max` takes the earlier.
    leaders = [(reply.header["best"], at // len(places)) for at, reply in enumerate(replies) if reply.header["best"]]
    (_, best), number = max(leaders, key=lambda leader: float(leader[0][0]), default=((0, None), 0))
    failures = (len(failed), failed.iloc[0]) if len(failed) else None
    totals = {"sweep": definition, "best": best, "findings": findings, "years": years, "failures": failures}
    totals |= {"succeeded": sum(reply.header["succeeded"] for reply in replies), "overfitting": overfitting}
    conclusion = _server.pool.run_on_chart(
        "conclude", script, packed(number), totals, (threads or 0) if overfitting else None
    ).header
    table.attrs = {
        "best": None if best is None else best + 1,
        "headline": conclusion["headline"] and _errors.in_python_terms(conclusion["headline"]),
        "findings": _finding.from_json(conclusion["findings"]),
    }
    if overfitting:
        test = conclusion["overfitting"]
        table.attrs.update(verdict=test and test["verdict"], overfitting=test)
    return table
