// Reads and changes the symbol, the timeframe and the bars.

/** Ranks this tab: 0 if it is hidden, 1 if it is visible, and 2 if it also has the focus. */
function prominence() {
  return document.visibilityState === "visible" ? 1 + document.hasFocus() : 0;
}

/** Returns the chart's symbol, resolution and style, whether or not their data has loaded. */
function setting() {
  return {
    symbol: widget().call("symbol").text(),
    resolution: widget().call("resolution").text(),
    style: widget().call("chartType").number(),
  };
}

function symbolInfo() {
  const info = series().call("symbolInfo");
  if (info.value === null) throw new NotReady(`the symbol ${setting().symbol} has not resolved`);
  return info;
}

/** Whether the loaded symbol goes by this name, with or without its exchange. */
function isLoaded(symbol) {
  const info = symbolInfo();
  const names = [info.get("full_name").text(), info.get("pro_name").text()];
  const tickers = names.map((name) => name.slice(name.indexOf(":") + 1));
  return [...names, ...tickers].some((name) => name.toUpperCase() === symbol.toUpperCase());
}

/** Returns `setting()`, or throws `NotReady` if the loaded data does not yet belong to it. */
function settled() {
  const current = setting();
  if (!isLoaded(current.symbol)) {
    throw new NotReady(`the chart is set to ${current.symbol}, but holds ${symbolInfo().get("full_name").text()}`);
  }
  if (barCount() === 0) throw new NotReady(`${current.symbol} has no bars`);
  throwIfStale("bars", firstBars());
  return current;
}

function barCount() {
  return series().call("bars").call("size").number();
}

/** Returns up to `count` bars from the start, or from the end if `count` is negative. */
function rows(count) {
  const store = series().call("bars");
  const [first, last] = [store.call("firstIndex").number(), store.call("lastIndex").number()];
  const length = Math.min(Math.abs(count), last - first + 1);
  let previous = -Infinity;
  return Array.from({ length }, (_, index) => {
    const row = store.call("valueAt", (count < 0 ? last + 1 - length : first) + index);
    const [time, open, high, low, close] = [0, 1, 2, 3, 4].map((column) => row.get(column).number());
    row.get(0).expect(time > previous && Math.abs(time) < 1e11, "a time in seconds after the previous bar's");
    row.expect(high >= low, "time, open, high, low and close");
    previous = time;
    const volume = row.get(5).isAbsent ? null : row.get(5).numberOrNull();
    return [Math.round(time * 1000), open, high, low, close, volume];
  });
}

/** Returns up to 20 of the oldest bars, to identify the data. The last bar is avoided, since ticks change it. */
function firstBars() {
  return rows(Math.max(1, Math.min(20, barCount() - 1)));
}

function bars(count) {
  const current = settled();
  const info = symbolInfo();
  const optional = (key) => (info.get(key).isAbsent ? null : info.get(key).text() || null);
  const instrument = {
    tickerid: info.get("full_name").text(),
    type: info.get("type").text(),
    description: optional("description"),
    currency: optional("currency_code"),
    mintick: info.get("minmov").number() / info.get("pricescale").number(),
    pointvalue: info.get("pointvalue").number(),
    timezone: info.get("timezone").text(),
    session: info.get("session").text(),
  };
  return { ...current, instrument, rows: rows(-count) };
}

function history() {
  settled();
  return { count: barCount(), hasMore: Boolean(series().call("requestMoreDataAvailable").value) };
}

function requestOlderBars() {
  series().call("requestMoreData", 1000);
}

/** Sets the symbol and the resolution. Null keeps the old value. */
function change(symbol, resolution) {
  snapshotBeforeChange();
  if (symbol !== null) widget().call("setSymbol", symbol, {});
  if (resolution !== null) widget().call("setResolution", resolution, {});
}

/** Whether the chart has this resolution. `D` and `1D` count as the same. */
function isResolution(wanted) {
  const withCount = (resolution) => resolution.replace(/^(?=\D)/, "1");
  return withCount(setting().resolution) === withCount(wanted);
}

/**
 * Throws `NotReady` until the change is made. Then returns a fingerprint that stops changing once all the bars have
 * loaded.
 */
function arrival(symbol, resolution) {
  const current = settled();
  if ((symbol !== null && !isLoaded(symbol)) || (resolution !== null && !isResolution(resolution))) {
    throw new NotReady(`the chart still shows ${current.symbol} on ${current.resolution}`);
  }
  return [barCount(), firstBars()];
}
