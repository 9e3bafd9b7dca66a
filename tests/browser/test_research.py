"""Tests the pages of sweeps, optimisations, walk-forward and look-ahead tests, and parity."""

import pytest
from pages import BARS, SHOWCASE, SMA_CROSS, assert_no_markup, figure, number, rows
from playwright.sync_api import expect

RANGES = ["--input", "Fast=5..30:5", "--input", "Slow=40..100:10"]


def test_a_sweep_peaks_at_its_best_combination(pineforge, visit):
    path, report = pineforge("sweep", SMA_CROSS, BARS, *RANGES, "--overfitting")
    page, best = visit(path), report["best"]
    grid = page.evaluate("() => document.querySelector('.tall').data[0].z")
    row, column = (best["inputs"]["Slow"] - 40) // 10, best["inputs"]["Fast"] // 5 - 1
    assert grid[row][column] == max(map(max, grid)) == best["rank_value"]
    means = page.evaluate("() => document.querySelector('.short').data.at(-1).y")
    assert means == pytest.approx([sum(cells) / len(cells) for cells in zip(*grid, strict=True)])
    assert number(figure(page, "Return")) == round(best["rank_value"], 2)
    expect(page.locator("body")).to_contain_text(report["overfitting"]["deflated_sharpe"]["meaning"])


def test_markup_in_a_parameter_name_is_escaped_in_a_heat_map(pineforge, visit):
    page = visit(pineforge("sweep", SHOWCASE, BARS, "--input", "length=10..14", "--input", "Smoothing=5..7")[0])
    page.locator(".tall .nsewdrag").hover()
    expect(page.locator(".hovertext")).to_contain_text("<a href='x'>Length</a>: 12")
    assert_no_markup(page)


def test_an_optimisation_shows_its_search(pineforge, visit):
    path, report = pineforge("optimize", SMA_CROSS, BARS, *RANGES, "--trials", "30")
    page = visit(path)
    records = page.locator(".card:has-text('Search for') .chart").evaluate("(chart) => chart.data[1].y")
    assert records[-1] == pytest.approx(report["best"]["rank_value"])
    assert rows(page, "Best combinations")[0][1:3] == [str(value) for value in report["best"]["inputs"].values()]
    expect(page.locator("body")).to_contain_text(report["overfitting"]["meaning"])


def test_a_walk_forward_test_shows_its_windows(pineforge, visit):
    path, report = pineforge("walk-forward", SMA_CROSS, BARS, *RANGES)
    page = visit(path)
    assert number(figure(page, "Return")) == round(report["out_of_sample"]["return_pct"], 2)
    expect(page.locator(".notice").first).to_contain_text(report["meaning"])
    expected = [round(window["out_of_sample"]["return_pct"], 2) for window in report["windows"]]
    assert [number(row[6]) for row in rows(page, "Windows")] == expected


def test_a_look_ahead_test_names_the_signal(pineforge, visit, tmp_path):
    assert visit(pineforge("lookahead", SMA_CROSS, BARS)[0]).get_by_text("No look-ahead found").count() == 1
    (tmp_path / "peek.pine").write_text(
        '//@version=6\nindicator("Peek")\n'
        'plot(request.security(syminfo.tickerid, "D", close, lookahead = barmerge.lookahead_on), "Future")\n'
    )
    page = visit(pineforge("lookahead", tmp_path / "peek.pine", BARS, exit_code=1)[0])
    assert figure(page, "Plot") == "Future"
    expect(page.locator("body")).to_contain_text("at line 3")


def test_parity_shows_the_differences(pineforge, visit, tmp_path):
    export = tmp_path / "trades.csv"
    pineforge("run", SHOWCASE, BARS, "--trades", export)
    expect(visit(pineforge("parity", SHOWCASE, BARS, export)[0]).locator(".notice.gain h2")).to_have_text("Exact")

    path, report = pineforge("parity", SHOWCASE, BARS, export, "--input", "Smoothing=10", exit_code=1)
    page = visit(path)
    assert number(figure(page, "Identical trades")) == report["trades"]["identical"]
    assert len(rows(page, "First differences")) == 2 * len(report["first_differences"]) > 0
    assert_no_markup(page)
