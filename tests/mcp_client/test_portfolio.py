"""Tests the tool that backtests a portfolio."""

import json
import shutil

import pytest

from harness import command_line

pytestmark = pytest.mark.anyio


@pytest.fixture
def daily(folder):
    (folder / "daily").mkdir()
    for name in "A", "B":
        shutil.copy(folder / "bars.csv", folder / "daily" / f"{name}.csv")
    return folder / "daily"


async def test_the_portfolio_is_the_commands(server, folder, daily):
    arguments = {"source_path": "sma.pine", "bars": ["daily"], "max_positions": 1, "spread": "0.1%"}
    reply = await server.json("backtest_portfolio", **arguments, compact=True, html_report_path="page.html")
    options = "--max-positions=1", "--spread=0.1%", "--json"
    expected = json.loads(command_line(folder, "portfolio", "sma.pine", "daily", *options))
    assert reply["account"] == expected["account"] and reply["account"]["funding_paid"] > 0
    assert {leg["symbol"] for leg in reply["portfolio"]["legs"]} == {"A", "B"}
    page = await server.json("get_backtest_trades", report_path=reply["report_path"], limit=3)
    assert page["trades"] == expected["trades"][:3]
    assert "exposureChart" in (folder / "page.html").read_text()


async def test_a_portfolio_file_stays_in_the_workspace(server, folder, daily, tmp_path_factory):
    file = folder / "mine.toml"
    file.write_text("script = 'sma.pine'\n[[legs]]\nbars = 'daily'\n")
    reply = await server.json("backtest_portfolio", source_path="mine.toml", compact=True)
    assert reply["portfolio"]["total_legs"] == 2

    outside = shutil.copy(folder / "bars.csv", tmp_path_factory.mktemp("outside"))
    (daily / "C.csv").symlink_to(outside)
    assert (await server.error("backtest_portfolio", source_path="mine.toml"))["error"] == "path_forbidden"
    for key in "bars", "script", "fx", "syminfo":
        keys = {"bars": "bars.csv", "script": "sma.pine", key: outside}
        file.write_text("[[legs]]\n" + "".join(f"{name} = '{value}'\n" for name, value in keys.items()))
        assert (await server.error("backtest_portfolio", source_path="mine.toml"))["error"] == "path_forbidden"
