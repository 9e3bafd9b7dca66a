"""Fixtures for `pytest tests/desktop`. The tests need `chromium` on the PATH. PINEFORGE names the binary."""

import pytest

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
