"""One job has one answer: from the command line, MCP, Python and its page."""

import asyncio
import json
import os
import shutil

import pytest
from mcp import Client, StdioServerParameters

import pineforge as pf
from pineforge import _binary
from support import BARS, PROJECT, SIGNAL, command

# These trade on a peek at the day's close, on the candle's colour, and once.
WAYS = ["peek", "colour", "hold"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copy(PROJECT / "tests/account/ways.pine", tmp_path)
    for name in [BARS.name, f"{BARS.name}.instrument.json"]:
        shutil.copy(BARS.with_name(name), tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def call(tool, **arguments):
    return json.loads(call_for_text(tool, **arguments))


def call_for_text(tool, **arguments):
    async def talk():
        server = StdioServerParameters(command=str(_binary.path()), args=["mcp"], env=dict(os.environ))
        async with Client(server) as client:
            files = {"source_path": "ways.pine", "ohlcv_csv_path": BARS.name}
            return (await client.call_tool(tool, {**files, **arguments})).content[0].text

    return asyncio.run(talk())


def command_and_page(folder, name, *words):
    report = json.loads(command(name, "ways.pine", BARS.name, *words, "--json", "--report=page.html"))
    page = (folder / "page.html").read_text(encoding="utf-8").split('type="application/json">')[1].split("<")[0]
    return report, json.loads(page)


def headline_and_findings(result):
    return result["headline"], [tuple(finding.values()) for finding in result["findings"]]


@pytest.mark.parametrize("way", ["peek", "trail"])
def test_a_run_has_one_headline_and_one_list_of_findings(folder, way):
    report, page = command_and_page(folder, "run", f"--input=Way={way}", "--set=default_qty_value=1")
    reply = call("backtest_pine", inputs={"Way": way}, overrides={"default_qty_value": 1}, compact=True)
    result = pf.Strategy("ways.pine").run(BARS.name, {"Way": way}, {"default_qty_value": 1})
    assert report["findings"] and headline_and_findings(report) == headline_and_findings(page) == headline_and_findings(
        reply
    ) == (result.headline, result.findings)
    assert report["account"] == page["account"] == reply["account"]


def test_a_sweep_has_one_winner(folder):
    report, page = command_and_page(folder, "sweep", f"--input=Way={','.join(WAYS)}", "--set=default_qty_value=1,2")
    reply = call("backtest_pine_grid", inputs={"Way": WAYS}, overrides={"default_qty_value": [1, 2]})
    table = pf.Strategy("ways.pine").sweep(BARS.name, {"Way": WAYS}, {"default_qty_value": [1, 2]})
    assert (
        headline_and_findings(report)
        == headline_and_findings(page)
        == headline_and_findings(reply)
        == (table.attrs["headline"], table.attrs["findings"])
    )
    assert report["findings"]

    # By TradingView's net profit, the peek would win.
    assert table.loc[table["net_profit"].idxmax(), "Way"] == "peek" != report["best"]["inputs"]["Way"]
    values = [{**best["inputs"], **best["overrides"]} for best in [report["best"], page["top"][0], reply["best"]]]
    values.append(table.loc[table.attrs["best"], ["Way", "default_qty_value"]].to_dict())
    assert len({(each["Way"], float(each["default_qty_value"])) for each in values}) == 1


def test_two_names_for_one_input_are_refused_everywhere(folder):
    message = "`Way` and `way` name the same input"
    for name in ["run", "sweep", "optimize", "lookahead"]:
        assert message in command(name, "ways.pine", BARS.name, "--input=Way=hold", "--input=way=late", code=2)
    assert message in call_for_text("backtest_pine", inputs={"Way": "hold", "way": "late"})
    assert message in call_for_text("backtest_pine_grid", fixed_inputs={"Way": "hold"}, inputs={"way": WAYS})
    repeated = json.loads(command("run", "ways.pine", BARS.name, "--input=Way=hold", "--input=Way=late", "--json"))
    assert repeated["account"] == call("backtest_pine", inputs={"Way": "late"}, compact=True)["account"]


def test_mcp_reads_a_column(folder, frame):
    (folder / "signal.pine").write_text(SIGNAL)
    frame.assign(signal=frame["close"].diff(5)).to_csv("signal.csv")
    inputs, files = {"Source": "column:signal"}, {"source_path": "signal.pine", "ohlcv_csv_path": "signal.csv"}
    reply = call("backtest_pine", **files, inputs=inputs, columns=["signal"], compact=True)
    assert reply["account"]["profit"] == pf.Strategy("signal.pine").run("signal.csv", inputs)["account.profit"] != 0
