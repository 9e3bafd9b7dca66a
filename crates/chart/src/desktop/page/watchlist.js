// The watchlist that is open in the right panel.

const WATCHLIST_ROW = '[class*="layout__area--right"] [data-symbol-full]';
const ADD_SYMBOL_BUTTON = '[data-name="add-symbol-button"]';
/** The time that the app's search gets to find what was typed, before Enter takes its first result. */
const SYMBOL_SEARCH_MS = 700;

const watchlistRows = () => [...document.querySelectorAll(WATCHLIST_ROW)];

function* openWatchlist() {
  yield* setPanel("watchlist", true);
  yield* until(() => shown(ADD_SYMBOL_BUTTON) || watchlistRows().length > 0, "the watchlist has not loaded");
  // The rows come later than the button, and an empty list has none.
  yield* within(APPEARANCE_MS, () => watchlistRows().length > 0);
}

/** Returns the whole list. Only the rows on screen exist, so it is read from their React props. */
function currentWatchlist() {
  const [row] = watchlistRows();
  if (!row) return { id: null, name: null, symbols: [] };
  const found = reactProp(row, (props) => Array.isArray(props.current?.symbols) && props.current);
  const list = new PageValue("memoizedProps.current, in the React fibers of a watchlist's row,", found);
  const names = list
    .get("symbols")
    .items()
    .map((symbol) => symbol.text());
  // The headings of sections are in the list too.
  return { id: list.value.id, name: list.value.name, symbols: names.filter((name) => !name.startsWith("###")) };
}

/** Returns the listed symbols that go by this name, with or without their exchange. */
function listedAs(symbol) {
  return currentWatchlist().symbols.filter(
    (full) => sameText(full, symbol) || sameText(full.replace(/^\w+:/, ""), symbol),
  );
}

function* readWatchlist() {
  yield* openWatchlist();
  const { name, symbols } = currentWatchlist();
  const rowsBySymbol = new Map(watchlistRows().map((row) => [row.dataset.symbolFull, row]));
  const entry = (symbol) => {
    const row = rowsBySymbol.get(symbol);
    const selector = '[class*="cell"]';
    const cells = [
      ...((row?.querySelector(selector) ? row : row?.closest('[class*="row"]'))?.querySelectorAll(selector) ?? []),
    ];
    const outer = cells.filter((cell) => !cells.some((other) => other !== cell && other.contains(cell)));
    const [, last, change, change_percent] = outer.map((cell) => textOf(cell).replace("\u2212", "-"));
    return { symbol, last: last ?? null, change: change ?? null, change_percent: change_percent ?? null };
  };
  return { list_name: name, symbols: symbols.map(entry) };
}

function* watchSymbol(symbol) {
  yield* openWatchlist();
  const [before, [listed]] = [currentWatchlist().symbols, listedAs(symbol)];
  if (listed) return { added_as: listed, is_new: false };
  document.activeElement?.blur();
  required(ADD_SYMBOL_BUTTON).click();
  // Keys go to whatever has the focus, which could be the editor or an order's form.
  const focused = () => document.activeElement?.matches("input") && document.activeElement;
  const field = yield* confirmed(focused, "the search for a symbol did not open");
  field.select();
  yield* insertText(symbol);
  yield* pause(SYMBOL_SEARCH_MS);
  if (focused() === field) yield* pressKey("Enter");
  const added = () => currentWatchlist().symbols.find((full) => !before.includes(full));
  yield* within(APPEARANCE_MS, added);
  yield* pressKey("Escape");
  return { added_as: yield* confirmed(added, `${symbol} was not added; the app may not know it`), is_new: true };
}

function* unwatchSymbols(symbols) {
  yield* openWatchlist();
  const removed = [
    ...new Set(
      symbols.map((symbol) => {
        const matches = listedAs(symbol);
        if (matches.length === 1) return matches[0];
        throw invalid(`\`${symbol}\` names ${matches.length} symbols of the watchlist, not one, so none was removed`);
      }),
    ),
  ];
  const headers = { "Content-Type": "application/json", "X-Requested-With": "XMLHttpRequest" };
  const url = `/api/v1/symbols_list/custom/${encodeURIComponent(currentWatchlist().id)}/remove/`;
  yield* fetched(url, { method: "POST", headers, body: JSON.stringify(removed) });
  // The panel reads the list again only when it opens.
  yield* setPanel("watchlist", false);
  yield* openWatchlist();
  const isGone = () => removed.every((symbol) => !currentWatchlist().symbols.includes(symbol));
  yield* confirmed(isGone, "the watchlist still has them");
  return removed;
}
