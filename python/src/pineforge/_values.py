"""Python's values as the text that the binary reads."""

import datetime
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

Time = str | datetime.date | np.datetime64


def text(name: object, value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, datetime.date):
        return value.isoformat()
    if value is None or isinstance(value, Iterable):
        raise TypeError(f"`{name}` must be a number, a bool, a string or a time, not {type(value).__name__}")
    return str(value)


def pairs(values: Mapping[str, Any] | None) -> list[tuple[str, str]]:
    return [] if values is None else [(str(name), text(name, value)) for name, value in values.items()]


def optional_text(name: str, value: object) -> str | None:
    return None if value is None else text(name, value)


def conditions(where: str | Iterable[str]) -> list[str]:
    return [where] if isinstance(where, str) else list(where)


def column_names(values: str | list[str], is_grid: bool) -> list[str]:
    """The NAME of each value `column:NAME`. In a grid, a string is a list with commas."""
    if isinstance(values, str):
        values = [item.replace("\\,", ",") for item in re.split(r"(?<!\\),", values)] if is_grid else [values]
    return [match[1] for value in values if (match := re.fullmatch(r"\s*column:\s*(.*?)\s*", value))]


def axes(grid: Mapping[str, Any] | None) -> list[tuple[str, str | list[str]]]:
    """The values to try for each name: a string of ranges and lists, or a list of single values."""

    def axis(name: str, values: object) -> str | list[str]:
        if isinstance(values, range) and values and values.step > 0:
            return f"{values[0]}..{values[-1]}:{values.step}"
        if isinstance(values, str):
            return values
        return [text(name, value) for value in (values if isinstance(values, Iterable) else [values])]

    return [] if grid is None else [(str(name), axis(name, values)) for name, values in grid.items()]


def options(**given: object) -> list[str]:
    """The arguments that are not None, as words of the command line."""
    names = {name: name.rstrip("_").replace("_", "-") for name, value in given.items() if value is not None}
    return [f"--{option}={text(name, given[name])}" for name, option in names.items()]


def run_options(
    trade_from: object, borrow_rate: object, spread: object, timenow: object, timeout: object, max_memory: object
) -> list[str]:
    costs = options(borrow_rate=borrow_rate, spread=spread)
    return options(trade_from=trade_from, timenow=timenow, timeout=timeout, max_memory=max_memory) + costs


def run_arguments(
    inputs: Mapping[str, Any] | None, settings: Mapping[str, Any] | None, words: list[str]
) -> dict[str, Any]:
    return {"inputs": pairs(inputs), "settings": pairs(settings), "options": words}
