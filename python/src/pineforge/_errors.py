"""The binary's errors and findings as exceptions and warnings."""

import functools
import re
from collections.abc import Sequence
from typing import Any

# The binary's advice names command-line options, which are reworded as the arguments of this package.
_ARGUMENT_NAMES = {"from": "start", "to": "end", "input": "inputs", "set": "settings", "feed": "feeds"}
_BARS_OPTIONS = (
    "from|to|feed|fx|funding|benchmark|syminfo|preset|as-given|timeframe|chart-type|"
    "bars-timeframe|bars-timezone|date-order|decimal"
)
_OTHER_OPTIONS = (
    "input|set|where|libraries|trade-from|timenow|timeout|max-memory|max-combinations|"
    "rank|trials|train|test|warmup|timezone|properties|leverage|max-positions|priority|borrow-rate|spread"
)
_OPTION = re.compile(
    rf"(?<![\w-])--(?:(?P<of_bars>{_BARS_OPTIONS})|(?P<other>{_OTHER_OPTIONS}))(?![\w-])"
    r"(?: (?P<placeholder><\w+>)| (?P<symbol>\S+)=FILE| FILE| (?!and |or )(?P<value>[\w-]+)(?=`| --))?"
)


class PineforgeError(Exception):
    """Bad arguments or bars, or a failure to build or run. `code` names the cause for programs.

    If it ended a live run, `events` has those of the same call's earlier bars.
    """

    code: str = "harness_internal_error"
    events: Sequence[dict[str, Any]] = ()


class PineError(PineforgeError):
    """The script was rejected, or stopped while it ran.

    `file`, `line` and `column` are those of the first error, and `bar_index` is the bar on which a
    run stopped. Each is None where it is not known.
    """

    file: str | None = None
    line: int | None = None
    column: int | None = None
    bar_index: int | None = None


class PineforgeWarning(UserWarning):
    """Something to know about the script, the bars or a run before trusting its figures."""


# Tracebacks and pickles then use the public names.
PineforgeError.__module__ = PineError.__module__ = PineforgeWarning.__module__ = "pineforge"


def error(code: str, text: str) -> PineforgeError:
    exception = PineforgeError(text)
    exception.code = code
    return exception


def from_json(reported: dict[str, Any]) -> PineforgeError:
    text, places = in_python_terms(reported["text"]), reported["diagnostics"]
    if not (places or reported["kind"] == "Pine" or reported["code"] == "strategy_runtime_error"):
        return error(reported["code"], text)
    exception = PineError(text)
    exception.code = reported["code"]
    if places:
        exception.file, exception.line, exception.column = places[0]["file"], places[0]["line"], places[0]["column"]
    if "bar_index" in reported["args"]:
        exception.bar_index = int(reported["args"]["bar_index"])
    return exception


@functools.lru_cache(256)
def in_python_terms(text: str) -> str:
    """The text with command-line options reworded as Python arguments."""

    def argument(match: re.Match[str]) -> str:
        option = match["of_bars"] or match["other"]
        name = _ARGUMENT_NAMES.get(option, option.replace("-", "_"))
        if match["placeholder"]:
            return name
        value = (
            f'"{match["value"]}"' if match["value"] else f'{{"{match["symbol"]}": ...}}' if match["symbol"] else "..."
        )
        return f"Bars({name}={value})" if match["of_bars"] else f"{name}={value}"

    text = text.replace("`pineforge inspect SCRIPT`", "`strategy.inputs`").replace(", divide it with --shard,", ",")
    text = text.replace("`pineforge lookahead`", "`strategy.lookahead`")
    return _OPTION.sub(argument, text)
