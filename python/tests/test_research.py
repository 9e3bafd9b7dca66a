"""Each research call gives the answer of its command."""

import json
import pickle

import pandas as pd
import pytest

import pineforge as pf
from pineforge._errors import in_python_terms
from support import BARS, PROJECT, SCRIPT, SYMINFO, command

RANGES = {"Fast": range(2, 40), "Slow": [20, 50, 90]}
SEARCH = ["--input=Fast=2..39", "--input=Slow=20,50,90", "--where=Fast < Slow", "--trials=30", "--seed=7"]


def report_and_page(folder, *words, code=0):
    printed = command(*words, "--json", "--report", folder / "page.html", code=code)
    return json.loads(printed.splitlines()[0]), (folder / "page.html").read_text(encoding="utf-8")


def assert_same_words(result, report):
    assert result.headline == in_python_terms(report["headline"])
    assert result.warnings == [in_python_terms(text) for text in report["warnings"]]


def test_optimize_gives_the_commands_answer(strategy, tmp_path):
    options = ["--set=commission_value=0.01", "--rank=profit_factor", "--top=3", "--trade-from=2024-02-01"]
    report, _ = report_and_page(tmp_path, "optimize", SCRIPT, BARS, *SEARCH, *options)
    search = {"where": "Fast < Slow", "trials": 30, "seed": 7, "rank": "profit_factor", "top": 3}
    found = strategy.optimize(BARS, RANGES, {"commission_value": 0.01}, **search, trade_from="2024-02-01")
    assert found.to_dict() == {**report, "command": None}
    assert_same_words(found, report)
    assert found.verdict == report["overfitting"]["verdict"] and found.parameters.index.tolist() == ["Fast", "Slow"]

    best = found.top.iloc[0]
    assert len(found.trials) == 30 and len(found.top) == 3 and found.trials["rank_value"].idxmax() == best.name
    assert found.trials.loc[best.name, ["Fast", "Slow"]].to_dict() == found.best.inputs
    rerun = strategy.run(BARS, *found.best, trade_from="2024-02-01")
    assert (rerun["profit_factor"], rerun["account.sharpe"]) == (best["rank_value"], best["account.sharpe"])
    assert report["overfitting"]["meaning"] in pickle.loads(pickle.dumps(found)).to_html()


def test_a_search_with_no_match_has_no_best(strategy):
    found = strategy.optimize(BARS, RANGES, where="num_trades > 100000", trials=3)
    assert (found.best, found.verdict, found.headline) == (None, None, None)
    assert found.top.empty and found.trials["rank_value"].isna().tolist() == [True] * 3


def test_the_command_and_python_resume_each_others_journal(strategy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    search = {"where": "Fast < Slow", "seed": 7, "journal": "trials.jsonl"}
    strategy.optimize(BARS, RANGES, **search, trials=10)
    with pytest.raises(pf.PineforgeError, match="exists already"):
        strategy.optimize(BARS, RANGES, **search)
    report = json.loads(command("optimize", SCRIPT, BARS, *SEARCH, "--journal=trials.jsonl", "--resume", "--json"))
    found = strategy.optimize(BARS, RANGES, **search, trials=30, resume=True).to_dict()
    assert (report["resumed"], found["resumed"], found["history"]) == (10, 30, report["history"])


def test_walk_forward_gives_the_commands_answer(strategy, frame, tmp_path):
    options = ["--train=2mo", "--test=1500", "--anchored", "--warmup=200", "--method=random"]
    report, page = report_and_page(tmp_path, "walk-forward", SCRIPT, BARS, *SEARCH, *options)
    arguments = {"train": "2mo", "test": 1500, "anchored": True, "warmup": 200, "method": "random"}
    arguments |= {"where": "Fast < Slow", "trials": 30, "seed": 7}
    found = strategy.walk_forward(BARS, RANGES, **arguments)
    assert found.to_dict() == report and found.to_html() == page and found.verdict == report["verdict"]
    assert_same_words(found, report)
    assert found.windows[["Fast", "Slow"]].to_dict("records") == [w["choice"]["inputs"] for w in report["windows"]]
    assert found.account["equity"].tolist() == [point["equity"] for point in report["equity"]]
    assert found.stability["drift"].tolist() == [each["drift"] for each in report["stability"]]

    zoned = strategy.walk_forward(pf.Bars(frame.tz_convert("Asia/Tokyo"), syminfo=SYMINFO), RANGES, **arguments)
    start = zoned.windows.loc[1, "out_of_sample.first_time"]
    assert start == zoned.account.index[0] == pd.Timestamp("2024-03-01", tz="UTC") and str(start.tz) == "Asia/Tokyo"


@pytest.mark.parametrize("way, passed", [("colour", True), ("peek", False)])
def test_lookahead_gives_the_commands_answer(tmp_path, way, passed):
    script, options = PROJECT / "tests/account/ways.pine", [f"--input=Way={way}", "--cuts=5"]
    report, page = report_and_page(tmp_path, "lookahead", script, BARS, *options, code=0 if passed else 1)
    found = pf.Strategy(script).lookahead(BARS, {"Way": way}, cuts=5)
    assert found.to_dict() == report and found.to_html() == page
    assert (found.passed, found.first_change is None, found.headline) == (passed, passed, report["meaning"])
    if not passed:
        assert found.first_change["time"] == pd.Timestamp(report["first_change"]["time"], unit="ms", tz="UTC")


def test_parity_gives_the_commands_answer(strategy, frame, tmp_path):
    export = tmp_path / "export.csv"
    command("run", SCRIPT, BARS, "--input=Fast=12", "--trades", export)
    assert strategy.parity(pf.Bars(frame, syminfo=SYMINFO), export, {"Fast": 12}).exact

    report, page = report_and_page(tmp_path, "parity", SCRIPT, BARS, export, "--input=Fast=13", code=1)
    found = strategy.parity(BARS, export, {"Fast": 13})
    assert not found.exact and found.to_dict() == report and found.to_html() == page
    assert found.causes["message"][0] in " ".join(found.summary.split()) and len(found.mismatches) == 10


def test_a_sweeps_overfitting_test_is_the_commands(strategy, tmp_path):
    report, _ = report_and_page(tmp_path, "sweep", SCRIPT, BARS, *SEARCH[:3], "--overfitting")
    attrs = strategy.sweep(BARS, RANGES, where="Fast < Slow", overfitting=True).attrs
    assert (attrs["overfitting"], attrs["verdict"]) == (report["overfitting"], report["overfitting"]["verdict"])
    assert attrs["headline"] == in_python_terms(report["headline"])


@pytest.mark.parametrize(
    "call, arguments, message",
    [
        ("optimize", {"trials": 0}, "`trials` must be a whole number from 1"),
        ("optimize", {"seed": -1}, "`seed` must be"),
        ("optimize", {"top": 2.5}, "`top` must be"),
        ("optimize", {"method": "grid"}, "`tpe` or `random`"),
        ("optimize", {"inputs": {"Fast": []}}, "no values"),
        ("optimize", {"inputs": {"Fast": ["2..9", "10"]}}, "cannot look like a range"),
        ("walk_forward", {"train": "soon"}, "`train`: expected"),
        ("lookahead", {"inputs": {}, "cuts": 0}, "`cuts` must be"),
    ],
)
def test_a_bad_argument_is_named(strategy, call, arguments, message):
    with pytest.raises(pf.PineforgeError, match=message):
        getattr(strategy, call)(BARS, **{"inputs": RANGES, **arguments})


@pytest.mark.parametrize("call", ["run", "sweep", "optimize", "walk_forward", "lookahead"])
@pytest.mark.parametrize("other", ["fastLength", "FAST"])
def test_two_names_for_one_input_are_refused(strategy, call, other):
    with pytest.raises(pf.PineforgeError, match=f"`Fast` and `{other}` name the same input"):
        getattr(strategy, call)(BARS, {"Fast": 5, other: 9})


def test_a_word_between_two_options_is_not_taken_for_a_value():
    assert '"and"' not in in_python_terms("give them as --trade-from and --to")
    assert "trade_from" in in_python_terms("give them as --trade-from and --to")
