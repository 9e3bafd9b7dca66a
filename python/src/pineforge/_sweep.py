"""Runs the chunks of a sweep, and joins their rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from . import _bars, _errors, _finding, _frames, _server
from ._server import Packed, Reply

# Past this, charts are loaded again in their turn.
_BYTES_KEPT = 256 << 20

Chunk = dict[str, Any]
# Each chart in turn, with its chunks.
Work = Iterator[tuple[Packed, list[Chunk]]]


@dataclass(frozen=True)
class Charts:
    bars: list[_bars.Bars]
    # None for a lone chart, whose rows need no label.
    labels: list[Any] | None

    @staticmethod
    def of(given: object) -> "Charts":
        if isinstance(given, Mapping):
            charts = Charts([_bars.of(each) for each in given.values()], list(given))
        elif isinstance(given, Iterable) and not isinstance(given, str | pd.DataFrame):
            bars = [_bars.of(each) for each in given]
            names = [each._source for each in bars if isinstance(each._source, str)]
            charts = Charts(bars, list(names) if len(set(names)) == len(bars) else list(range(len(bars))))
        else:
            charts = Charts([_bars.of(given)], None)
        if not charts.bars:
            raise _errors.error("run_request_invalid", "there are no bars to sweep")
        return charts

    def load(self, number: int) -> _bars.Chart:
        try:
            return _bars.Reading(self.bars[number]).current()
        except _errors.PineforgeError as error:
            error.args = (self.about(number, str(error)),)
            raise

    def about(self, number: int, text: str) -> str:
        """Files name themselves, but DataFrames do not."""
        return (
            text
            if self.labels is None or isinstance(self.bars[number]._source, str)
            else f"{self.labels[number]}: {text}"
        )


def locally(script: Packed, work: Work, threads: int | None) -> list[Reply]:
    return [
        _server.pool.work("chunk", script, chart, chunk, threads or 0) for chart, chunks in work for chunk in chunks
    ]


def run(script: Packed, charts: Charts, plan: Reply, execute: Callable[[Work], list[Reply]]) -> pd.DataFrame:
    keys, findings, years = [], [], []
    common, places = plan.header["common"], plan.header["places"]
    kept: dict[int, Packed] = {}
    size = 0
    # A bad file stops the sweep before it starts.
    for number in range(len(charts.bars)):
        chart = charts.load(number)
        keys.append(chart.packed.key)
        years.append(chart.years)
        if (size := size + len(chart.packed.data)) <= _BYTES_KEPT or not kept:
            kept[number] = chart.packed
        for finding in chart.findings:
            text = finding["message"]
            findings.append({**finding, "message": charts.about(number, text) if "DataFrame" in text else text})

    def packed(number: int) -> Packed:
        if (chart := kept.get(number) or charts.load(number).packed).key != keys[number]:
            message = f"{charts.bars[number]} changed while the sweep ran\nhelp: give their range an `end`"
            raise _errors.error("chart_bars_unreadable", charts.about(number, message))
        return chart

    def chunks(number: int) -> list[Chunk]:
        return [{"sweep": common, "chart": number, "places": each} for each in places]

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
    ending = {"sweep": common, "best": best, "findings": findings, "years": years, "failures": failures}
    said = _server.pool.work("conclude", script, packed(number), ending).header
    table.attrs = {
        "best": None if best is None else best + 1,
        "headline": said["headline"] and _errors.in_python_terms(said["headline"]),
        "findings": _finding.from_json(said["findings"]),
    }
    return table
