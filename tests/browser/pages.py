"""Constants and helpers that the tests of several pages share."""

SMA_CROSS = "corpus/examples/sma_cross.pine"
SHOWCASE = "tests/browser/showcase.pine"
BARS = "corpus/bars/sample.csv"
MARKUP = "<a href='x'>&amp;</a><img src=x>"
TITLE = "</script><a href='x'>Title</a>"


def number(text):
    return float(text.replace(",", "").replace("−", "-").rstrip("%"))


def figure(page, name):
    """Returns the value of the first headline figure with this name."""
    return page.locator(f".figure:has(.name:text-is('{name}')) .value").first.evaluate(
        "(value) => value.firstChild.textContent"
    )


def rows(page, title):
    """Returns the cells of the table in the card with this title."""
    table_rows = page.locator(f".card:has(> h2:has-text('{title}')) tbody tr")
    return table_rows.evaluate_all("(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))")


def assert_no_markup(page):
    assert page.locator("h1").inner_text() == TITLE
    assert page.locator("body a, body img").count() == 0
