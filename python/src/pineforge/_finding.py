"""Findings: the things to know about a result before acting on it."""

import warnings
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ._errors import PineforgeWarning, in_python_terms


class Finding(NamedTuple):
    """`code` names the kind for programs, and `message` is one plain sentence."""

    code: str
    weight: Literal["critical", "warning", "note"]
    message: str


Finding.__module__ = "pineforge"


def from_json(reported: Iterable[dict[str, str]]) -> list[Finding]:
    return [Finding._make((each["code"], each["weight"], in_python_terms(each["message"]))) for each in reported]


def warn(findings: Iterable[Finding], depth: int = 1) -> None:
    """Issues warnings at the user's line, which is `depth` calls above the caller."""
    for finding in findings:
        warnings.warn(finding.message, PineforgeWarning, stacklevel=2 + depth)
