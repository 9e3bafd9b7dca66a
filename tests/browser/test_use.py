"""Tests the use of the pages: by keyboard, on a phone, and across views and reloads."""

import json
import os
import shlex
import subprocess
from datetime import datetime, timezone

import pytest
from conftest import ROOT
from pages import BARS, SMA_CROSS
from playwright.sync_api import expect

PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}
on_a_phone = pytest.mark.parametrize("device", [PHONE], ids=["phone"])
RANGE = "() => document.querySelector('.price .chart').layout.xaxis.range"
GRID = ["--input=Fast=5..30:5", "--input=Slow=20..60:10", "--set=commission_value=0,2", "--where=Fast < Slow"]


@pytest.fixture(scope="module")
def run(pineforge):
    return pineforge("run", SMA_CROSS, BARS, "--input=Fast=5", "--input=Slow=12", "--trade-from=2024-01-02")


@pytest.fixture(scope="module")
def sweep(pineforge):
    return pineforge("sweep", SMA_CROSS, BARS, *GRID, "--top=100")


def bar_in_legend(page, report):
    shown = datetime.fromisoformat(page.locator(".readout span").first.inner_text()).replace(tzinfo=timezone.utc)
    return [point["time_ms"] for point in report["equity_curve"]].index(shown.timestamp() * 1000)


def swipe(page, start, end):
    session = page.context.new_cdp_session(page)
    points = [
        {"x": start[0] + (end[0] - start[0]) * at / 8, "y": start[1] + (end[1] - start[1]) * at / 8} for at in range(9)
    ]
    for kind, touches in [
        ("touchStart", points[:1]),
        *(("touchMove", [point]) for point in points[1:]),
        ("touchEnd", []),
    ]:
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})


def test_a_trade_shows_the_command_that_explains_it(run, visit):
    path, report = run
    page = visit(path)
    page.get_by_role("tab", name="Trades").click()
    page.locator(".trades tbody tr").nth(6).click()
    words = shlex.split(page.locator("code.command").inner_text())
    assert words[:2] + words[-2:] == ["pineforge", "explain", "--trade", "7"]
    binary = os.path.abspath(os.environ.get("PINEFORGE", ROOT / "target/debug/pineforge"))
    explained = subprocess.check_output([binary, *words[1:], "--json"], cwd=ROOT, encoding="utf-8")
    assert json.dumps(report["trades"][6]["entry_time"]) in explained


def test_the_legend_describes_a_bar_in_sight_after_a_jump(run, visit):
    page = visit(run[0])
    page.get_by_label("Go to a date").fill("2024-02-01")
    assert bar_in_legend(page, run[1]) == 31 * 24
    page.get_by_role("button", name="1W").click()
    left, right = page.evaluate(RANGE)
    assert left <= bar_in_legend(page, run[1]) <= right


def test_the_benchmark_does_not_flatten_the_account(run, visit):
    page, axis = visit(run[0]), "() => document.querySelector('.tall').layout.yaxis.range"
    equity, benchmark = ([day[key] for day in run[1]["account_curve"]] for key in ("equity", "benchmark"))
    low, high = page.evaluate(axis)
    assert low < min(equity) and max(equity) < high < max(benchmark) and high - low < 3 * (max(equity) - min(equity))
    page.get_by_label("Show all of the benchmark").check()
    assert page.evaluate(axis)[1] > max(benchmark)


def test_the_theme_is_kept_on_reload(run, visit):
    page = visit(run[0])
    page.get_by_role("button", name="Theme").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_a_heat_map_has_other_metrics_steady_colours_and_marks_for_untried_cells(sweep, visit):
    page = visit(sweep[0])

    def traces():
        return page.evaluate("() => document.querySelector('.tall').data")

    def scale():
        return [traces()[0][key] for key in ("zmin", "zmax", "colorscale")]

    first, crosses = scale(), traces()[1]
    assert set(zip(crosses["x"], crosses["y"], strict=True)) == {(3, 0), (4, 0), (5, 0), (5, 1)}
    page.get_by_label("Figure").select_option("Best")
    assert scale() == first
    page.get_by_label("Parameters").select_option(index=1)
    assert scale() == first
    page.get_by_label("Metric").select_option("num_trades")
    most = max(row["metrics"]["tradingview"]["all"]["num_trades"] for row in sweep[1]["top"])
    assert max(map(max, traces()[0]["z"])) == most
    expect(page.get_by_role("heading", name="Heat map of num_trades")).to_be_visible()


def test_an_optimisation_gives_a_whole_command(pineforge, visit):
    path, report = pineforge("optimize", SMA_CROSS, BARS, *GRID, "--trials=10")
    assert visit(path).locator("code.command").inner_text() == report["command"]
    assert report["command"].startswith(f"pineforge run {SMA_CROSS} {BARS} --input")


def test_the_keyboard_reads_and_pans_the_price_chart(run, visit):
    page, last = visit(run[0]), len(run[1]["equity_curve"]) - 1
    page.locator(".price .chart").focus()
    for key, bar in ("ArrowLeft", last - 1), ("Home", 0), ("ArrowRight", 1):
        page.keyboard.press(key)
        left, right = page.evaluate(RANGE)
        assert left <= bar == bar_in_legend(page, run[1]) <= right
    page.keyboard.press("PageDown")
    assert page.evaluate(RANGE)[0] > right - 2
    page.keyboard.press("+")
    low, high = page.evaluate(RANGE)
    assert high - low == pytest.approx((right - left) / 2)


def test_the_keyboard_reads_other_charts(run, sweep, visit):
    page = visit(run[0])
    page.locator(".tall").focus()
    page.keyboard.press("End")
    expect(page.locator(".tall [aria-live]")).to_contain_text(f"{run[1]['account']['final_equity']:,.2f}")
    page = visit(sweep[0])
    page.locator(".tall").focus()
    for key in "ArrowRight", "ArrowRight", "ArrowUp":
        page.keyboard.press(key)
    expect(page.locator(".tall [aria-live]")).to_contain_text("Fast: 10Slow: 30")
    page.locator(".short").first.focus()
    page.keyboard.press("End")
    expect(page.locator(".short [aria-live]").first).to_contain_text("30Mean")


def test_arrows_move_between_tabs_and_the_last_page_of_trades_keeps_the_focus(run, visit):
    page, trades = visit(run[0]), len(run[1]["trades"])
    page.get_by_role("tab", name="Overview").focus()
    for key in "ArrowLeft", "ArrowLeft":
        page.keyboard.press(key)
    expect(page.get_by_role("tab", name="Trades")).to_be_focused()
    following = page.get_by_role("button", name="Next")
    following.focus()
    assert trades > 100
    for _ in range(trades // 100 + 2):
        page.keyboard.press("Enter")
    expect(following).to_be_focused()
    expect(page.get_by_role("tabpanel")).to_contain_text(f"to {trades} of {trades} trades")


@on_a_phone
def test_on_a_phone_a_tap_reads_a_candle_and_swipes_pan_and_scroll(run, visit):
    page = visit(run[0])
    page.locator(".price").scroll_into_view_if_needed()
    box, (left, right) = page.locator(".price .nsewdrag").bounding_box(), page.evaluate(RANGE)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] * 0.7
    page.touchscreen.tap(x, y)
    assert bar_in_legend(page, run[1]) == pytest.approx((left + right) / 2, abs=1)
    swipe(page, (x - 100, y), (x + 100, y))
    assert page.evaluate(RANGE)[0] < left - 20
    for chart in ".price .chart", ".tall":
        page.locator(chart).evaluate("(chart) => chart.scrollIntoView({ block: 'center' })")
        top = page.evaluate("scrollY")
        swipe(page, (150, 400), (150, 250))
        page.wait_for_function(f"() => scrollY > {top + 50}")


@on_a_phone
def test_on_a_phone_the_column_that_matters_is_on_the_screen(run, sweep, visit):
    def assert_on_screen(page, title):
        header = page.locator("th.pinned", has_text=title)
        box = header.bounding_box()
        assert 0 <= box["x"] and box["x"] + box["width"] <= 375
        assert page.evaluate("document.documentElement.scrollWidth") <= 375

    page = visit(run[0])
    assert_on_screen(page, "Year")
    page.get_by_role("tab", name="Trades").click()
    assert_on_screen(page, "Profit")
    assert_on_screen(visit(sweep[0]), "Return")
