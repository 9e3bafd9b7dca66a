#!/usr/bin/env python3
"""Times how long Chromium takes to open the HTML report of a run on synthetic bars, and to show all the bars.

It needs the packages of tests/browser/requirements.txt, and `chromium` on PATH.
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

from bench_mcp import SCRIPT, write_bars
from playwright.sync_api import Page, sync_playwright


def measure(page: Page, report: Path) -> str:
    """Counts the processor time of the page's thread, which a busy machine stretches less than the time of day."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable")

    def seconds() -> float:
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        return float(next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime"))

    page.goto(report.as_uri())
    page.wait_for_function("() => [...document.querySelectorAll('.chart')].every((chart) => chart.data)")
    opened = seconds()
    page.get_by_role("button", name="All").click()
    page.evaluate("() => new Promise(requestAnimationFrame)")
    return f"{report.stat().st_size:,} bytes, {opened:.2f} s to open, {seconds() - opened:.2f} s to show them all"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pineforge", type=Path)
    parser.add_argument("--bars", type=int, nargs="+", default=[53_929, 1_000_000])
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        bars, report = Path(folder, "bars.csv"), Path(folder, "run.html")
        for count in args.bars:
            write_bars(bars, count)
            subprocess.run([args.pineforge, "run", SCRIPT, bars, "--report", report], capture_output=True, check=True)
            page = browser.new_page(viewport={"width": 1400, "height": 1000}, offline=True)
            print(f"{count:,} bars: {measure(page, report)}")


if __name__ == "__main__":
    main()
