"""Tests the tool that explains a trade."""

import json

import pytest

from harness import command_line

pytestmark = pytest.mark.anyio


async def test_the_explanation_is_the_commands(server, folder):
    files = {"source_path": "sma.pine", "ohlcv_csv_path": "bars.csv"}
    explanation = await server.json("explain_pine", **files, trade=2)
    printed = json.loads(command_line(folder, "explain", "sma.pine", "bars.csv", "--trade=2", "--json"))
    [story], [expected] = explanation["trades"], printed["trades"]
    assert story["trade"] == expected["trade"] and story["entry"]["fill"]["price"] == story["trade"]["entry_price"]
    assert story["entry"]["call"]["line"] == expected["entry"]["call"]["line"]
    assert "either `trade` or `at`" in (await server.error("explain_pine", **files))["message"]
