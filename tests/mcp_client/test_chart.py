"""Tests the chart's tools, as an assistant uses them."""

import base64
import json
import shutil
import struct

import anyio
import pytest

from exchange import kline
from harness import ROOT, RUN, connect

pytestmark = pytest.mark.anyio

OWN_INDICATOR = ROOT / "tests/chart/levels.pine"
PUBLISHED_INDICATOR = ROOT.parent / "shared/scripts/v5/meridianalgo-liquidity-sweep-detector.pine"


@pytest.fixture
async def chart(folder):
    async with connect("stdio", "auto", folder, "--tools", "chart") as server:
        yield server


async def tool_names(server):
    return {tool.name for tool in (await server.client.list_tools()).tools}


@pytest.mark.parametrize("indicator", [OWN_INDICATOR, PUBLISHED_INDICATOR], ids=["ours", "published"])
async def test_an_indicator_is_loaded_read_captured_and_replayed(chart, indicator):
    if not indicator.exists():
        pytest.skip(f"{indicator.name} is not here")
    shutil.copy(indicator, chart.folder / "indicator.pine")
    rows = [line.split(",") for line in (chart.folder / "bars.csv").read_text().splitlines()[1:]]
    prices = {float(price) for row in rows for price in row[1:5]}

    assert (await chart.json("chart_set_symbol", symbol="bars.csv"))["bars"] == len(rows)
    added = await chart.json("chart_manage_indicator", action="add", indicator="indicator.pine")
    (study,) = (await chart.json("data_get_study_values"))["studies"]
    assert study["values"] and study["values"] == added["values"]
    (study,) = (await chart.json("data_get_pine_lines"))["studies"]
    assert study["horizontal_levels"] and set(study["horizontal_levels"]) <= prices
    (study,) = (await chart.json("data_get_pine_tables"))["studies"]
    assert len(study["tables"][0]["rows"]) >= 2

    text, image = (await chart.client.call_tool("capture_screenshot", {"filename": "shots/chart"})).content
    png = base64.b64decode(image.data)
    assert image.mime_type == "image/png" and struct.unpack(">II", png[16:24])[0] == 1280
    assert (chart.folder / json.loads(text.text)["file_path"]).read_bytes() == png

    await chart.json("replay_start", date="2024-01-21")
    first = 20 * 24
    await chart.json("replay_trade", action="buy", qty=2)
    for index in range(first, first + 10):
        status = await chart.json("replay_step")
        assert status["bar"]["close"] == float(rows[index][4])
        (study,) = (await chart.json("data_get_study_values"))["studies"]
        assert study["time"] == status["bar"]["time"]
    await chart.json("replay_trade", action="close")
    await chart.json("replay_step")
    (trade,) = (await chart.json("replay_stop"))["trades"]
    assert trade["profit"] == pytest.approx(2 * (float(rows[first + 10][1]) - float(rows[first][1])))


async def test_the_tools_option_adds_the_chart_tools(folder):
    async with connect("stdio", "auto", folder) as server:
        default_tools = await tool_names(server)
    async with connect("http", "legacy", folder, "--tools", "chart") as server:
        added = await tool_names(server) - default_tools
        assert default_tools <= await tool_names(server)
        await server.json("chart_set_symbol", symbol="bars.csv")
        assert (await server.json("chart_get_state"))["symbol"] == "bars.csv"
    assert {"chart_get_state", "replay_start", "capture_screenshot", "session_get"} <= added


async def test_no_tool_sees_past_a_replay(chart):
    """Each tool that needs no arguments answers the same, whatever the later bars are."""
    tools = (await chart.client.list_tools()).tools
    readers = [tool.name for tool in tools if tool.annotations.read_only_hint and not tool.input_schema.get("required")]
    readers = [name for name in readers if not name.endswith("_symbols")]
    assert "data_get_ohlcv" in readers

    async def answers():
        return {name: (await chart.client.call_tool(name, {})).content[0].text for name in readers}

    await chart.json("chart_set_symbol", symbol="bars.csv")
    await chart.json("replay_start", date="2024-01-20T13:00")
    before = await answers()
    lines = (chart.folder / "bars.csv").read_text().splitlines()
    shown = 1 + 19 * 24 + 13
    later = [f"{line.split(',')[0]},1.01,3.01,1.01,2.01,9" for line in lines[shown:-50]]
    (chart.folder / "bars.csv").write_text("\n".join(lines[:shown] + later))
    assert await answers() == before

    assert (await chart.error("backtest_pine", **RUN))["error"] == "replay_refused"
    await chart.json("replay_stop")
    assert (await chart.json("quote_get"))["last"] == 2.01
    assert "summary" in await chart.json("backtest_pine", **RUN)


async def test_every_file_behind_the_chart_is_read_again_when_it_changes(chart):
    shutil.copy(chart.folder / "bars.csv", chart.folder / "own.csv")
    shutil.copy(chart.folder / "bars.csv", chart.folder / "other.csv")
    await chart.json("chart_set_symbol", symbol="own.csv", feeds=[{"symbol": "TEST:OTHER", "path": "other.csv"}])
    assert (await chart.json("symbol_info"))["pointvalue"] == 1
    sidecar = json.loads((ROOT / "corpus/bars/sample.csv.instrument.json").read_text())
    (chart.folder / "own.csv.instrument.json").write_text(json.dumps(sidecar | {"pointvalue": 50}))
    assert (await chart.json("symbol_info"))["pointvalue"] == 50
    (chart.folder / "other.csv").unlink()
    assert "other.csv" in (await chart.error("symbol_info"))["message"]


async def test_an_exchange_supplies_the_bars_of_a_replay(chart):
    state = await chart.json("chart_set_symbol", symbol="BINANCE:SYNTHETICUSDT", to="2024-05-01")
    assert (state["symbol"], state["timeframe"], state["bars"]) == ("BINANCE:SYNTHETICUSDT", "60", 2000)
    status = await chart.json("replay_start", date="2024-01-05")
    assert status["bar"]["close"] == float(kline(95)[4])
    await chart.json("replay_trade", action="sell")
    await chart.json("chart_set_timeframe", timeframe="1D")
    status = await chart.json("replay_step", count=100)
    assert (status["stepped"], status["replay_time"]) == (100, "2024-04-14T00:00:00Z")
    assert status["open_pnl"] == pytest.approx(float(kline(96)[1]) - float(kline(104 * 24 - 1)[4]))


async def test_paths_stay_inside_the_working_directory(chart):
    shutil.copy(chart.folder / "bars.csv", chart.folder.parent / "outside.csv")
    await chart.json("chart_set_symbol", symbol="bars.csv")
    saved = chart.folder / (await chart.json("session_save"))["file_path"]
    saved.write_text(saved.read_text().replace("bars.csv", "../outside.csv"))
    for tool, arguments in [
        ("chart_set_symbol", {"symbol": "../outside.csv"}),
        ("chart_set_symbol", {"symbol": "bars.csv", "feeds": [{"path": "../outside.csv"}]}),
        ("quote_get", {"symbol": "../outside.csv"}),
        ("chart_manage_indicator", {"action": "add", "indicator": "../outside.pine"}),
        ("capture_screenshot", {"filename": "../outside.png"}),
        ("session_get", {"restore": True}),
    ]:
        assert (await chart.error(tool, **arguments))["error"] == "path_forbidden", tool


async def test_concurrent_calls_run_one_at_a_time(chart):
    await chart.json("chart_set_symbol", symbol="bars.csv")
    await chart.json("replay_start", date="2024-01-10")
    async with anyio.create_task_group() as group:
        for _ in range(24):
            group.start_soon(chart.json, "replay_step")
    assert (await chart.json("replay_status"))["replay_time"] == "2024-01-11T00:00:00Z"


async def test_symbols_are_searched_in_the_folder_and_on_the_exchanges(chart):
    async def found(query, **options):
        return [
            result["full_name"] for result in (await chart.json("symbol_search", query=query, **options))["results"]
        ]

    shutil.copy(chart.folder / "bars.csv", chart.folder / "eth daily.csv")
    assert await found("eth") == ["eth daily.csv", "BINANCE:ETHUSDT", "BINANCE:ETHUSDT.P"]
    assert await found("eth", type="swap") == await found("binance:ETH/USDT.P") == ["BINANCE:ETHUSDT.P"]
    assert (await found("coin7"))[0] == "COINBASE:COIN7USD" and len(await found("coin")) == 15
    assert (await chart.json("watchlist_add", symbol="bars.csv"))["action"] == "added"


async def test_a_script_that_failed_runs_again_once_its_cause_has_passed(chart):
    library = chart.folder / "libraries/own/Check/1.pine"
    library.parent.mkdir(parents=True)
    code = (
        '//@version=6\nlibrary("Check")\nexport f(float x) =>\n    if x > 0\n        runtime.error("broken")\n    x\n'
    )
    library.write_text(code)
    source = '//@version=6\nindicator("Uses")\nimport own/Check/1\nplot(Check.f(close), "Close")\n'
    await chart.json("chart_set_symbol", symbol="bars.csv")
    await chart.json("pine_set_source", source=source, libraries="libraries")
    assert "broken" in (await chart.json("pine_smart_compile"))["problems"][0]["message"]
    library.write_text(code.replace("x > 0", "x < 0"))
    (study,) = (await chart.json("data_get_study_values"))["studies"]
    assert study["values"]["Close"] == (await chart.json("quote_get"))["last"]
