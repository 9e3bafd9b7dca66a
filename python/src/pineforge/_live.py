"""A live run, which Python feeds with bars."""

import threading
import weakref
from collections.abc import Mapping, Sequence
from types import TracebackType
from typing import Any

import pandas as pd

from . import _errors, _finding, _frames, _server
from ._server import Part

Event = dict[str, Any]


class Live:
    """A script that has warmed up, and runs on further bars. `Strategy.live` makes one.

    Events are dicts, with the fields that `pineforge live --json` prints. `status` has the last bar and the paper
    account. `caught_up` has the events of the bars that were newer than the journal at the start.
    """

    def __init__(self, request: Mapping[str, Any], parts: Sequence[Part]) -> None:
        self._lock = threading.Lock()
        self._server = _server.Server({})
        self._end = weakref.finalize(self, self._server.close)
        self.status: dict[str, Any] = {}
        self.caught_up = self._ask({"start": request}, parts)

    def __repr__(self) -> str:
        return f"<Live {self.status.get('script')!r} on {self.status.get('symbol')}>"

    def feed(self, bars: pd.DataFrame, symbol: str | None = None) -> list[Event]:
        """Runs closed `bars`, laid out as the history was, and returns their events.

        Bars that the run already has are passed over. With `symbol` they extend that feed instead, which must come
        before the chart's bars of the same time.
        """
        if not isinstance(bars, pd.DataFrame):
            raise TypeError(
                f"`bars` must be a pandas DataFrame, not {type(bars).__name__}; for one row, use `.iloc[[n]]`"
            )
        if bars.empty:
            return []
        parts: list[Part] = []
        return self._ask({"feed": {"symbol": symbol, "bars": _frames.encode(bars, "the DataFrame", parts)}}, parts)

    def wait(self, timeout: float = 60) -> list[Event]:
        """Runs an exchange's bars as they come. Returns the next events, or none after `timeout` seconds."""
        return self._ask({"wait": {"seconds": min(float(timeout), 1e9)}})

    def close(self) -> None:
        """Delivers the posts that are still queued, and ends the run."""
        if self._end.alive:
            self._ask({"close": {}})

    def __enter__(self) -> "Live":  # noqa: PYI034, since Python 3.10 has no `Self`
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.close()

    def _ask(self, command: Mapping[str, Any], parts: Sequence[Part] = ()) -> list[Event]:
        with self._lock:
            if not self._end.alive:
                raise _errors.error("live_ended", "the live run has ended")
            try:
                self._server.send({"live": command}, parts)
                reply = self._server.reply().header
                if "error" in reply:
                    raise _errors.from_json(reply["error"])
            except BaseException:
                self._end()
                raise
            if reply["has_ended"]:
                self._server.shut_down()
                self._end()
        self.status = reply["status"]
        notices = [notice["message"] for notice in reply["notices"] if notice["is_warning"]]
        _finding.warn((_finding.Finding("live", "warning", _errors.in_python_terms(text)) for text in notices), depth=2)
        events: list[Event] = reply["events"]
        if reply["failure"]:
            failure = _errors.from_json(reply["failure"])
            failure.events = events
            raise failure
        return events


Live.__module__ = "pineforge"
