"""Tests the research tools, the grid's overfitting figures, and results as web pages."""

import json

import pytest

from harness import RUN, SMA_CROSS, command_line, connect

pytestmark = pytest.mark.anyio

RANGES = {"Fast": "4..20:4", "Slow": "30..70:10"}
OPTIONS = ["sma.pine", "bars.csv", *(f"--input={title}={values}" for title, values in RANGES.items()), "--json"]
PEEK = """//@version=6
indicator("Peek")
plot(request.security(syminfo.tickerid, "D", close, lookahead = barmerge.lookahead_on), "Future")
"""


@pytest.fixture
def start(folder, whole_reports):
    """One transport is enough, since the other files try each."""
    return lambda *options: connect("stdio", "auto", folder, *options)


def page_data(path):
    return json.loads(path.read_text(encoding="utf-8").split('type="application/json">')[1].split("<")[0])


async def test_a_search_matches_the_command_and_resumes(server, folder):
    search = {**RUN, "inputs": RANGES, "seed": 3, "journal_path": "trials.jsonl"}
    reply = await server.json("optimize_pine", **search, trials=12)
    from_command = json.loads(command_line(folder, "optimize", *OPTIONS, "--seed=3", "--trials=12"))
    assert reply == {**from_command, "command": None}

    short = await server.json("optimize_pine", **search, trials=20, compact=True, html_report_path="search.html")
    assert (short["resumed"], short["trials"], "history" in short) == (12, 20, False)
    assert json.loads((folder / short["report_path"]).read_text())["history"][:12] == reply["history"]
    assert page_data(folder / short["html_report_path"])["top"] == short["top"]


async def test_a_walk_forward_matches_the_command(server, folder):
    walk = {**RUN, "inputs": RANGES, "trials": 8, "train": "2w", "test": "1w"}
    reply = await server.json("walk_forward_pine", **walk, html_report_path="walk.html")
    assert page_data(folder / reply.pop("html_report_path"))["windows"] == reply["windows"]
    assert reply == json.loads(command_line(folder, "walk-forward", *OPTIONS, "--trials=8", "--train=2w", "--test=1w"))
    assert len(reply["windows"]) == 2
    assert (await server.error("walk_forward_pine", **{**walk, "train": "6m"}))["args"]["option"] == "train"


async def test_the_look_ahead_test_names_the_plot(server, folder):
    assert (await server.json("check_pine_lookahead", **RUN, cuts=4))["passed"]
    reply = await server.json("check_pine_lookahead", **{**RUN, "source": PEEK}, html_report_path="peek.html")
    assert (reply["passed"], reply["first_change"]["name"]) == (False, "Future")
    assert page_data(folder / reply["html_report_path"])["first_change"] == reply["first_change"]


async def test_a_grid_has_the_same_overfitting_test_and_page_as_a_sweep(server, folder):
    grid = {**RUN, "inputs": RANGES, "compact": True}
    assert "overfitting" not in await server.json("backtest_pine_grid", **grid)
    reply = await server.json("backtest_pine_grid", **grid, overfitting=True, html_report_path="grid.html")
    swept = json.loads(command_line(folder, "sweep", *OPTIONS, "--overfitting", "--report=sweep.html"))
    assert reply["overfitting"] == swept["overfitting"]
    assert reply["overfitting"]["deflated_sharpe"]["trials"] == 25
    tool_page, command_page = page_data(folder / reply["html_report_path"]), page_data(folder / "sweep.html")
    assert all(tool_page[part] == command_page[part] for part in ["landscape", "top", "overfitting"])


async def test_a_backtest_and_a_parity_check_write_their_pages(server, folder):
    plain = await server.json("backtest_pine", **RUN)
    reply = await server.json("backtest_pine", **RUN, html_report_path="pages/run.html")
    command_line(folder, "run", "sma.pine", "bars.csv", "--report=run.html", "--trades=trades.csv")
    # Only the command line knows the words that would explain a trade.
    page = page_data(folder / reply.pop("html_report_path"))
    assert page | {"explain_command": "pineforge explain sma.pine bars.csv"} == page_data(folder / "run.html")
    assert (reply.keys(), reply["trades"]) == (plain.keys(), plain["trades"])

    check = {"pine": SMA_CROSS, "ohlcv_csv_path": "bars.csv", "tradingview_trades_path": "trades.csv"}
    result = await server.client.call_tool("check_tradingview_parity", {**check, "html_report_path": "parity.html"})
    assert page_data(folder / result.structured_content["html_report_path"])["parity"]["exact"]


async def test_a_page_is_not_written_to_a_forbidden_or_unusable_path(server, folder):
    for arguments, code in [
        ({"html_report_path": "../outside.html"}, "path_forbidden"),
        ({"html_report_path": "long.csv"}, "run_request_invalid"),
        ({"html_report_path": "both.html", "report_path": "both.html"}, "file_unwritable"),
    ]:
        assert (await server.error("backtest_pine", **RUN, **arguments))["error"] == code
    assert not list(folder.parent.rglob("*.html"))

    reply = await server.json("backtest_pine", **RUN, html_report_path="long.csv/page.html")
    assert reply["html_report_path"] is None and "cannot write" in reply["html_report_error"]
    assert reply["trades"]
