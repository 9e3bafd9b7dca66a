"""Opens pineforge's pages in Chromium. PINEFORGE names the binary, and CHROMIUM the browser if it is not on PATH."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "install Chromium, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="session")
def pineforge(tmp_path_factory):
    """Runs a command with --report, and returns the page's path and the command's JSON."""
    binary = Path(os.environ.get("PINEFORGE", ROOT / "target/debug/pineforge")).resolve()

    def run(*arguments, exit_code=0, with_json=True):
        path = tmp_path_factory.mktemp("report") / "page.html"
        command = [binary, *arguments, "--report", path, *(["--json"] if with_json else [])]
        process = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", check=False)
        assert process.returncode == exit_code, process.stderr
        return path, json.loads(process.stdout) if with_json else None

    return run


@pytest.fixture
def device():
    """The options of the browser's context, which a test may replace."""
    return {"viewport": {"width": 1400, "height": 1000}}


@pytest.fixture
def visit(browser, device):
    """Opens a page offline. The test fails if the page logs an error or a warning, or requests any resource."""
    context = browser.new_context(**device, offline=True)
    problems = []
    context.on("weberror", lambda error: problems.append(error.error))
    context.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
    context.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))

    def open_page(path, scheme="light"):
        page = context.new_page()
        page.emulate_media(color_scheme=scheme)
        page.goto(path.as_uri())
        page.wait_for_function("() => [...document.querySelectorAll('.chart')].every((chart) => chart.data)")
        return page

    yield open_page
    context.close()
    assert problems == []
