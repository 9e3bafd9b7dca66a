// Reads the order book from its panel, since no object of the page is known to hold it.

const DEPTH_PANEL = '[data-name="dom"], [class*="orderBook"], [class*="depth"], [class*="dom-"]';

function cellNumber(cell) {
  const text = cell ? textOf(cell).replaceAll(" ", "") : "";
  return /^(\d+|\d{1,3}(,\d{3})+)(\.\d+)?$/.test(text) ? Number(text.replaceAll(",", "")) : NaN;
}

/** A row counts only if its classes say which side it is on. A guess could swap the sides. */
function depthLevel(row) {
  const names = [row, ...row.querySelectorAll("*")].map((element) => element.getAttribute("class") ?? "").join(" ");
  const [isBid, isAsk] = [/(^|[^a-z])(bid|buy)/i.test(names), /(^|[^a-z])(ask|sell)/i.test(names)];
  const price = cellNumber(row.querySelector('[class*="price"]'));
  const size = cellNumber(row.querySelector('[class*="size"], [class*="volume"], [class*="qty"]'));
  return isBid !== isAsk && price >= 0 && size > 0 ? [{ isBid, price, size }] : [];
}

function readDepth() {
  const rowsOf = (panel) => allShown('[class*="row"], tr', panel);
  const levels = [...new Set(allShown(DEPTH_PANEL).flatMap(rowsOf))].flatMap(depthLevel);
  const side = (isBid) => {
    const own = levels.filter((level) => level.isBid === isBid).map(({ price, size }) => ({ price, size }));
    return own.sort((one, other) => (isBid ? other.price - one.price : one.price - other.price));
  };
  const [bids, asks] = [side(true), side(false)];
  if (bids.length === 0 || asks.length === 0 || bids[0].price >= asks[0].price) {
    const message = "the page shows no order book whose bids and asks can be told apart";
    throw new PageError("desktop_no_depth", message, "open the DOM panel, which needs a connected broker");
  }
  return { bids, asks, spread: asks[0].price - bids[0].price, warnings: ["this is read from the panel's text"] };
}
