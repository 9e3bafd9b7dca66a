"""Tests the tool that reads a live run's journal."""

import json

import pytest

from harness import command_line

pytestmark = pytest.mark.anyio


async def test_the_status_is_the_commands(server, folder):
    header, *rows = (folder / "bars.csv").read_text().splitlines(keepends=True)
    (folder / "history.csv").write_text("".join([header, *rows[:200]]))
    command_line(folder, "live", "sma.pine", "history.csv", "--follow=bars.csv", "--once", "--journal=run.journal")
    status = await server.json("live_status", journal_path="run.journal")
    assert status == json.loads(command_line(folder, "journal", "run.journal", "--status", "--json"))
    assert (status["live_bars"], status["is_running"]) == (len(rows) - 200, False) and status["recent_events"]
    assert (await server.error("live_status", journal_path="bars.csv"))["error"] == "journal_unreadable"
