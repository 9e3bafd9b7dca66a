"""Tests the tool that screens many symbols."""

import json
import shutil

import pytest

from harness import command_line

pytestmark = pytest.mark.anyio


async def test_the_screen_is_the_commands_and_stays_in_the_workspace(server, folder, tmp_path_factory):
    (folder / "daily").mkdir()
    for name in "A", "B":
        shutil.copy(folder / "bars.csv", folder / "daily" / f"{name}.csv")
    arguments = {"source_path": "sma.pine", "bars": ["daily"], "rank": "close", "top": 1}
    reply = await server.json("screen_pine", **arguments)
    assert reply == json.loads(command_line(folder, "screen", "sma.pine", "daily", "--rank=close", "--top=1", "--json"))
    assert (reply["matched"], [row["symbol"] for row in reply["rows"]]) == (2, ["A"])
    assert "symbol" in (await server.error("screen_pine", **arguments, symbol="A"))["message"]

    outside = shutil.copy(folder / "bars.csv", tmp_path_factory.mktemp("outside"))
    (folder / "daily" / "C.csv").symlink_to(outside)
    assert (await server.error("screen_pine", **arguments))["error"] == "path_forbidden"
