"""Tests that a page's figures agree with each other, and that the commands it shows work when pasted."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from pages import BARS, SMA_CROSS, figure, number, rows

ROOT = Path(__file__).parents[2]
RANGES = ["--input=Fast=5..30:5", "--input=Slow=40..100:10"]
AWKWARD_TITLE = 'Fast\'s $HOME; `id` "x" length'


@pytest.mark.parametrize("words", [["run"], ["optimize", *RANGES], ["walk-forward", *RANGES]], ids=lambda it: it[0])
def test_a_page_has_one_return_and_one_drawdown(pineforge, visit, words):
    path, report = pineforge(words[0], SMA_CROSS, BARS, *words[1:])
    page, account = visit(path), report["account"]
    # The Monte Carlo card shows simulated returns and drawdowns beside the real ones, so its text is left out.
    simulated = page.locator(".card:has(> h2:text-is('Monte Carlo'))").all_inner_texts()
    text = page.locator("body").inner_text().replace("".join(simulated), "")
    assert report["headline"] in text
    assert number(figure(page, "Return")) == round(account["return_pct"], 2)
    drawdowns = {number(match) for match in re.findall(r"[Mm]ax drawdown(?: of)?\s+([\d.]+%)", text)}
    assert drawdowns == {round(account["max_drawdown_pct"], 2)}
    actual = [round(account[name], 2) for name in ["return_pct", "max_drawdown_pct"]]
    assert [number(row[-1]) for row in rows(page, "Monte Carlo")] == actual * len(simulated)


@pytest.fixture
def awkward_files(tmp_path):
    """A script and bars whose names, and whose input's title, need quoting."""
    script, bars = tmp_path / "my script's $1.pine", tmp_path / "bars (1).csv"
    script.write_text((ROOT / SMA_CROSS).read_text().replace('"Fast"', json.dumps(AWKWARD_TITLE)))
    shutil.copy(ROOT / BARS, bars)
    return script, bars


def run_in_shell(line, **variables):
    binary = Path(os.environ.get("PINEFORGE", ROOT / "target/debug/pineforge")).resolve()
    environment = {**os.environ, "PATH": f"{binary.parent}{os.pathsep}{os.environ['PATH']}", **variables}
    result = subprocess.run(["sh", "-c", f"{line} --json"], cwd=ROOT, env=environment, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", ["sweep", "optimize"])
def test_the_shown_command_repeats_the_best_result(pineforge, visit, awkward_files, name):
    options = [
        f"--input={AWKWARD_TITLE}=5..30:5",
        "--set=slippage=1,2",
        "--timeframe=2h",
        "--trade-from=2024-02-01 06:00",
    ]
    path, report = pineforge(name, *awkward_files, *options)
    [shown] = visit(path).locator("code.command, code.option").all_inner_texts()
    assert shown == (report.get("command") or report["best"]["command"])
    assert report["headline"].endswith(run_in_shell(shown)["headline"])


def test_the_options_that_parity_suggests_give_parity(pineforge, visit, awkward_files, tmp_path):
    export = tmp_path / "trades.csv"
    pineforge("run", *awkward_files, f"--input={AWKWARD_TITLE}=19", "--trades", export)
    page = visit(pineforge("parity", *awkward_files, export, exit_code=1)[0])
    options = " ".join(page.locator("code.command, code.option").all_inner_texts())
    files = dict(zip(["SCRIPT", "BARS", "EXPORT"], map(str, [*awkward_files, export]), strict=True))
    assert "$HOME" in options
    run_in_shell(f'pineforge parity "$SCRIPT" "$BARS" "$EXPORT" {options}', **files)
