"""Tests the page of `pineforge run`."""

import random
from datetime import datetime, timezone
from itertools import pairwise

import pytest
from pages import BARS, MARKUP, SHOWCASE, SMA_CROSS, assert_no_markup, figure, number, rows
from playwright.sync_api import expect

RANGE = "() => document.querySelector('.price .chart').layout.xaxis.range"
CANDLES = "() => document.querySelector('.price .chart').data.filter((trace) => trace.type === 'candlestick')"


@pytest.fixture(scope="module")
def sma_run(pineforge):
    return pineforge("run", SMA_CROSS, BARS)


def test_figures_match_the_json_report(sma_run, visit):
    path, report = sma_run
    page, tester = visit(path), report["metrics"]["tradingview"]
    assert number(figure(page, "Return")) == round(report["account"]["return_pct"], 2)

    month_ends = {}
    for point in report["equity_curve"]:
        month_ends[datetime.fromtimestamp(point["time_ms"] / 1000, timezone.utc).month] = point["equity"]
    ends = [report["settings"]["initial_capital"], *month_ends.values()]
    expected = [100 * (end / start - 1) for start, end in [*pairwise(ends), (ends[0], ends[-1])]]
    [[_, *shown]] = rows(page, "Monthly returns")
    assert [number(cell) for cell in shown if cell] == pytest.approx(expected, abs=0.0051)

    benchmark = page.evaluate("() => document.querySelector('.tall').data.find((line) => line.name === 'Benchmark').y")
    assert 100 * (benchmark[-1] / ends[0] - 1) == pytest.approx(report["account"]["benchmark_return_pct"])

    page.get_by_role("tab", name="TradingView's figures").click()
    expect(page.get_by_role("tabpanel")).to_contain_text(report["account"]["explanation"])
    assert ["Closed trades", *(str(tester[side]["num_trades"]) for side in ["all", "longs", "shorts"])] in rows(
        page, "Trades"
    )
    bins = page.wait_for_function("() => document.querySelector('.columns .chart').data?.[0]").json_value()
    losses = sum(trades for gain, trades in zip(bins["x"], bins["y"], strict=True) if gain < 0)
    assert (losses, sum(bins["y"])) == (tester["all"]["num_losses"], tester["all"]["num_trades"])


def test_trades_sort_and_a_click_shows_one_on_the_chart(sma_run, visit):
    path, report = sma_run
    page, worst = visit(path), min(report["trades"], key=lambda trade: trade["pnl"])
    page.get_by_role("tab", name="Trades").click()
    first, by_profit = page.locator(".trades tbody tr").first, page.get_by_role("button", name="Profit")
    by_profit.dblclick()
    assert number(first.locator("td").nth(9).inner_text()) == round(max(it["pnl"] for it in report["trades"]), 2)
    by_profit.click()
    cells = first.locator("td").all_inner_texts()
    assert [number(cells[at]) for at in (0, 4, 9)] == [worst["n"], worst["entry_price"], round(worst["pnl"], 2)]

    first.click()
    left, right = page.evaluate(RANGE)
    assert left < worst["entry_bar_index"] <= worst["exit_bar_index"] < right < left + 500
    expect(page.locator(".readout")).to_contain_text(f"#{worst['n']} {worst['entry_signal']}")
    expect(page.locator(".price")).to_be_in_viewport(ratio=0.9)


def test_the_crosshair_shows_its_time_and_price(sma_run, visit):
    page = visit(sma_run[0])
    pane, axis = page.locator(".price .nsewdrag"), page.evaluate("() => document.querySelector('.chart').layout.yaxis")
    pane.hover()
    time, price = page.locator(".crosshair span").all_inner_texts()
    (low, high), middle = axis["range"], sum(page.evaluate(RANGE)) / 2
    assert number(price) == pytest.approx((low + high) / 2, abs=(high - low) / pane.bounding_box()["height"])
    shown = datetime.fromisoformat(f"{time}+00:00").timestamp()
    assert abs(shown - sma_run[1]["equity_curve"][round(middle)]["time_ms"] / 1000) <= 3600


def test_dragging_brings_in_earlier_bars(sma_run, visit):
    page = visit(sma_run[0])
    earliest = min(min(trace["x"]) for trace in page.evaluate(CANDLES))
    page.mouse.move(200, 450)
    page.mouse.down()
    page.mouse.move(900, 450, steps=3)
    page.mouse.up()
    page.wait_for_function(f"() => ({CANDLES})().some((trace) => trace.x[0] < {earliest - 100})")


def test_the_theme_follows_the_system_and_the_button(sma_run, visit):
    page = visit(sma_run[0], "dark")
    backdrop = page.locator(".price .main-svg").first
    expect(backdrop).to_have_css("background-color", "rgb(20, 24, 35)")
    page.get_by_role("button", name="Theme").click()
    expect(backdrop).to_have_css("background-color", "rgb(255, 255, 255)")


def test_markup_in_a_script_is_escaped(pineforge, visit):
    page = visit(pineforge("run", SHOWCASE, BARS)[0])
    for place in [".readout", ".script-tables", ".annotation:has-text('href')"]:
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator(".textpoint:has-text('href')").first).to_contain_text(MARKUP[:17])
    page.locator(".annotation-text-g:has-text('href')").hover()
    expect(page.locator(".hovertext")).to_have_text(MARKUP)
    for tab in ["Trades", "Properties"]:
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("tabpanel")).to_contain_text("<a href='x'>", use_inner_text=True)
    assert_no_markup(page)


def test_extreme_and_missing_values_survive_packing(pineforge, visit):
    page = visit(pineforge("run", SHOWCASE, BARS)[0])
    readings = set()
    for x in range(600, 630, 2):
        page.mouse.move(x, 450)
        readings.add(page.locator(".readout span:has-text('Extremes') b").inner_text())
    assert readings == {"–", "−0.125", f"{10**30:,}"}


def test_an_indicator_has_a_chart_and_no_trades(pineforge, visit):
    path, report = pineforge("run", "corpus/examples/volatility_bands.pine", BARS, "--all-outputs")
    page = visit(path)
    shown = page.locator(".readout span:has-text('Upper') b").inner_text()
    assert number(shown) == pytest.approx(report["plots"][1]["last"], abs=0.0051)
    assert page.get_by_role("tab").count() == 0


def test_a_long_history_is_drawn_with_few_candles_that_keep_its_extremes(pineforge, visit, tmp_path):
    walk, price, lines, highest = random.Random(1), 2000.0, ["time,open,high,low,close,volume"], 0
    for bar in range(50_000):
        close = round(price * (1 + walk.gauss(0, 0.001)), 2)
        high, low = round(max(price, close) + 0.5, 2), round(min(price, close) - 0.5, 2)
        lines.append(f"{1_600_000_020 + 60 * bar},{price},{high},{low},{close},{walk.randrange(1000)}")
        price, highest = close, max(highest, high)
    (tmp_path / "bars.csv").write_text("\n".join(lines))
    path, _ = pineforge("run", SMA_CROSS, tmp_path / "bars.csv", with_json=False)

    page = visit(path)
    page.get_by_role("button", name="All").click()
    candles = page.evaluate(CANDLES)
    assert sum(len(trace["x"]) for trace in candles) < 1000
    assert max(max(trace["high"]) for trace in candles) == highest
