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
  yield* within(patience / 2, () => watchlistRows().length > 0);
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

const listedAs = (symbol) => currentWatchlist().symbols.filter((full) => goesBy(full, symbol));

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
  const warnings = symbols.length === 0 ? ["the panel shows no rows: the list is empty, or has not loaded"] : [];
  return { list_name: name, symbols: symbols.map(entry), warnings };
}

function* watchSymbol(symbol) {
  yield* openWatchlist();
  const [before, [listed]] = [currentWatchlist().symbols, listedAs(symbol)];
  if (listed) return { added_as: listed, is_new: false };
  // Keys go to whatever has the focus, which could be an order's form. So the field must be one that the click opened.
  const earlierFields = allShown("input");
  required(ADD_SYMBOL_BUTTON).click();
  const newField = () => [document.activeElement].find((it) => it?.matches("input") && !earlierFields.includes(it));
  const field = yield* confirmed(newField, "the search for a symbol did not get the focus; close any open dialog");
  field.select();
  yield* insertText(symbol);
  yield* pause(SYMBOL_SEARCH_MS);
  if (newField() === field) yield* pressKey("Enter");
  const added = () => currentWatchlist().symbols.find((full) => !before.includes(full));
  yield* within(APPEARANCE_MS, added);
  if (isShown(field)) yield* pressKey("Escape");
  const name = yield* confirmed(added, `${symbol} was not added; the app may not know it`);
  if (goesBy(name, symbol)) return { added_as: name, is_new: true };
  throw new PageError("desktop_no_effect", `the app added ${name}, and not ${symbol}`, "remove it if it is not wanted");
}

function* unwatchSymbols(symbols) {
  yield* openWatchlist();
  const removed = new Set();
  for (const symbol of symbols) {
    const matches = listedAs(symbol);
    const problem = `\`${symbol}\` names ${matches.length} symbols of the watchlist, not one, so none was removed`;
    if (matches.length !== 1) throw invalid(problem);
    removed.add(matches[0]);
  }
  const rest = currentWatchlist().symbols.filter((symbol) => !removed.has(symbol));
  const headers = { "Content-Type": "application/json", "X-Requested-With": "XMLHttpRequest" };
  const url = `/api/v1/symbols_list/custom/${encodeURIComponent(currentWatchlist().id)}/remove/`;
  yield* fetched(url, { method: "POST", headers, body: JSON.stringify([...removed]) });
  // The panel reads the list again only when it opens.
  yield* setPanel("watchlist", false);
  yield* openWatchlist();
  yield* confirmed(() => String(currentWatchlist().symbols) === String(rest), "the watchlist still has them");
  return [...removed];
}
