// The symbol, the timeframe and the bars.

function prominence() {
  return document.visibilityState === "visible" ? 1 + document.hasFocus() : 0;
}

/** What the chart is set to, whether or not its data has come. */
function setting() {
  return {
    symbol: widget().call("symbol").text(),
    resolution: widget().call("resolution").text(),
    style: widget().call("chartType").number(),
  };
}

function symbolInfo() {
  const info = series().call("symbolInfo");
  if (info.value === null) throw new Waiting(`the symbol ${setting().symbol} has not resolved`);
  return info;
}

/** Whether the loaded symbol goes by this name, with or without its exchange. */
function isLoaded(symbol) {
  const info = symbolInfo();
  const names = [info.get("full_name").text(), info.get("pro_name").text()];
  const tickers = names.map((name) => name.slice(name.indexOf(":") + 1));
  return [...names, ...tickers].some((name) => name.toUpperCase() === symbol.toUpperCase());
}

/** The setting, once the data belongs to it. */
function settled() {
  const now = setting();
  if (!isLoaded(now.symbol)) {
    throw new Waiting(`the chart is set to ${now.symbol}, but holds ${symbolInfo().get("full_name").text()}`);
  }
  if (barCount() === 0) throw new Waiting(`${now.symbol} has no bars`);
  unlessLeftOver("bars", firstBars());
  return now;
}

function barCount() {
  return series().call("bars").call("size").number();
}

/** Up to `count` bars from the start, or from the end if it is negative. */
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

/** Bars that no tick changes. */
function firstBars() {
  return rows(Math.max(1, Math.min(20, barCount() - 1)));
}

function bars(count) {
  const now = settled();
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
  return { ...now, instrument, rows: rows(-count) };
}

function history() {
  settled();
  return { count: barCount(), hasMore: Boolean(series().call("requestMoreDataAvailable").value) };
}

function requestOlderBars() {
  series().call("requestMoreData", 1000);
}

/** Either may be null, to stay as it is. */
function change(symbol, resolution) {
  noteWhatIsShown();
  if (symbol !== null) widget().call("setSymbol", symbol, {});
  if (resolution !== null) widget().call("setResolution", resolution, {});
}

/** `D` and `1D` are the same. */
function isResolution(wanted) {
  const counted = (resolution) => resolution.replace(/^(?=\D)/, "1");
  return counted(setting().resolution) === counted(wanted);
}

/** Once the change is made, something that stays the same when all its bars have come. */
function arrival(symbol, resolution) {
  const now = settled();
  if ((symbol !== null && !isLoaded(symbol)) || (resolution !== null && !isResolution(resolution))) {
    throw new Waiting(`the chart still shows ${now.symbol} on ${now.resolution}`);
  }
  return [barCount(), firstBars()];
}
