"""Fixtures for `pytest tests/desktop`. The tests need `chromium` on the PATH. PINEFORGE names the binary."""

import pytest

from assistant import connect
from stand_in import App, Browser


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.stop()


@pytest.fixture
def app(browser, tmp_path):
    app = App(browser, tmp_path)
    yield app
    app.close()
    app.site.shutdown()
    app.site.server_close()


@pytest.fixture
def tools(app):
    with connect(app) as assistant:
        yield assistant


@pytest.fixture
def impatient(app):
    """The same tools, for tests that wait for something that never comes."""
    with connect(app, timeout_ms=2500) as assistant:
        yield assistant
