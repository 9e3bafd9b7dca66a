"""Tests the page of a portfolio."""

import shutil

from pages import BARS, SMA_CROSS, figure, number, rows


def test_the_page_agrees_with_the_report_and_names_stay_text(pineforge, visit, tmp_path):
    name = "<img src=x>"
    shutil.copy(BARS, tmp_path / f"{name}.csv")
    path, report = pineforge(
        "portfolio", SMA_CROSS, tmp_path / f"{name}.csv", "corpus/tutorial/ACME.csv", "--spread=0.1%"
    )
    page, account = visit(path), report["account"]

    assert number(figure(page, "Return")) == round(account["return_pct"], 2)
    assert number(figure(page, "Holding the legs in equal weights")) == round(account["benchmark_return_pct"], 2)
    shown = {row[0]: (number(row[1]), number(row[7])) for row in rows(page, "Each leg")}
    legs = report["portfolio"]["legs"]
    assert shown == {leg["symbol"]: (round(leg["contribution_pct"], 2), round(leg["funding_paid"], 2)) for leg in legs}
    charts = page.locator(".chart").evaluate_all("(charts) => charts.map((chart) => chart.data[0])")
    assert charts[1]["y"] == [day["long_pct"] for day in report["portfolio"]["exposure"]]
    assert charts[2]["z"] == report["portfolio"]["correlations"]

    page.get_by_role("tab", name="Closed trades").click()
    assert number(rows(page, "Closed trades")[5][1]) == report["metrics"]["tradingview"]["all"]["num_trades"]
    page.get_by_role("tab", name="Trades", exact=True).click()
    listed = page.locator(".trades tbody tr td:nth-child(2)").all_inner_texts()
    assert listed == [trade["symbol"] for trade in report["trades"][:100]] and name in listed
    assert page.locator("body img").count() == 0
