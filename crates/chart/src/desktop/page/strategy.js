// Reads a strategy's report.

function tradeFill(pageFill) {
  const time = pageFill.get("tm");
  time.expect(Math.abs(time.number()) > 1e10, "a time in milliseconds");
  return { time: Math.round(time.value), price: pageFill.get("p").number(), signal: pageFill.get("c").textOrEmpty() };
}

/** Converts a trade of the report. Its keys are `e` (entry), `x` (exit), `q` (quantity) and `tp` (profit). */
function trade(pageTrade) {
  const kind = pageTrade.get("e").get("tp");
  return {
    isLong: kind.expect(["le", "se"].includes(kind.value), '"le" or "se"') === "le",
    qty: Math.abs(pageTrade.get("q").number()),
    entry: tradeFill(pageTrade.get("e")),
    exit: pageTrade.get("x").isAbsent ? null : tradeFill(pageTrade.get("x")),
    profit: pageTrade.get("tp").get("v").numberOrNull(),
  };
}

const tradeList = (source) => source.get("_reportData").get("trades").items();
const firstTrades = (source) =>
  tradeList(source)
    .slice(0, 5)
    .map((pageTrade) => trade(pageTrade).entry);

/** Returns a strategy's currency, its trades, and the figures at `paths` under `performance`. */
function report(id, paths) {
  const source = settled() && sourceOf(id);
  if (isHidden(id)) {
    const message = `${titleOf(source)} is hidden, and the app calculates no report for a hidden strategy`;
    throw new PageError("study_hidden", message, "show it with indicator_toggle_visibility");
  }
  throwIfCalculating(source);
  const data = source.call("reportData");
  if (data.isAbsent) {
    bottomBar().call("showWidget", "backtesting");
    throw new NotReady(`${titleOf(source)} has no report; select it in the Strategy Tester`);
  }
  throwIfStale(`trades of ${idOf(source)}`, firstTrades(source));
  const figures = paths.map((path) => path.split(".").reduce((at, key) => at.get(key), data.get("performance")));
  const trades = tradeList(source).map(trade);
  const [present, absent] = [{}, []];
  figures.forEach((figure, index) => {
    if (figure.value === undefined) absent.push(figure.name);
    else present[paths[index]] = figure.value === Infinity ? null : figure.numberOrNull();
  });
  if (absent.length === paths.length) figures[0].fail();
  return { currency: data.get("currency").text(), figures: present, absent, trades };
}
