// Reads and changes the symbol, the timeframe, the style and the bars.

/** While it loads older bars, the app briefly reports having no more. The report is believed after this long. */
const NO_MORE_BARS_GRACE_MS = 1000;
/** After a change, the new bars count as loaded once they stay the same for this long. */
const SETTLE_MS = 150;

/** Returns the chart's symbol, resolution and style, whether or not their data has loaded. */
function setting() {
  return {
    symbol: widget().call("symbol").text(),
    resolution: widget().call("resolution").text(),
    style: widget().call("chartType").number(),
  };
}

function symbolInfo(ofSeries = series()) {
  const info = ofSeries.call("symbolInfo");
  if (info.value === null)
    throw new NotReady(`the symbol ${ofSeries.callIfPresent("symbol") ?? setting().symbol} has not resolved`);
  return info;
}

/** Whether the loaded symbol goes by this name, with or without its exchange. */
function isLoaded(symbol, ofSeries) {
  const info = symbolInfo(ofSeries);
  return ["full_name", "pro_name"].some((key) => goesBy(info.get(key).text(), symbol));
}

/** Returns `setting()`, or throws `NotReady` if the loaded data does not yet belong to it. */
function settled() {
  const current = setting();
  if (!isLoaded(current.symbol)) {
    throw new NotReady(`the chart is set to ${current.symbol}, but holds ${symbolInfo().get("full_name").text()}`);
  }
  if (barCount() === 0) throw new NotReady(`${current.symbol} has no bars`);
  throwIfStale("bars", firstBars());
  throwIfPastReplay();
  return current;
}

function barCount() {
  return series().call("bars").call("size").number();
}

/** Returns up to `count` bars from the start, or from the end if `count` is negative. Times are in milliseconds. */
function rows(count, ofSeries = series()) {
  const store = ofSeries.call("bars");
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

/** Returns the setting, the last bar and its index. */
function lastBar() {
  return [settled(), rows(-1)[0], series().call("bars").call("lastIndex").number()];
}

/** Asks the app for older bars until `isEnough` says so, or it has no more. */
function* loadOlderBars(isEnough) {
  yield* retry(settled);
  const hasMore = () => series().call("requestMoreDataAvailable").value;
  while (!isEnough() && (yield* within(NO_MORE_BARS_GRACE_MS, () => isEnough() || hasMore())) && !isEnough()) {
    const count = barCount();
    series().call("requestMoreData", 1000);
    // The last request may bring nothing, and only turn the flag off.
    let offeredAt = Date.now();
    yield* until(() => {
      if (hasMore()) offeredAt = Date.now();
      return barCount() > count || Date.now() - offeredAt > patience / 2;
    }, "the older bars have not come");
  }
}

function* loadBars(count) {
  yield* loadOlderBars(() => barCount() >= count);
}

/** Whether the chart has this resolution. `D` and `1D` count as the same. */
function isResolution(wanted) {
  const withCount = (resolution) => resolution.replace(/^(?=\D)/, "1");
  return withCount(setting().resolution) === withCount(wanted);
}

/** Sets the symbol and the resolution, and returns once the new bars have loaded. Null keeps the old value. */
function* change(symbol, resolution) {
  snapshotBeforeChange();
  if (symbol !== null) widget().call("setSymbol", symbol, {});
  if (resolution !== null) widget().call("setResolution", resolution, {});
  let [fingerprint, since] = [null, 0];
  yield* until(() => {
    const current = settled();
    if ((symbol !== null && !isLoaded(symbol)) || (resolution !== null && !isResolution(resolution))) {
      throw new NotReady(`the chart still shows ${current.symbol} on ${current.resolution}`);
    }
    const now = JSON.stringify([barCount(), firstBars()]);
    if (now !== fingerprint) [fingerprint, since] = [now, Date.now()];
    return Date.now() - since >= SETTLE_MS;
  }, "the bars keep changing");
}

/** Sets the chart's style. `realStyles` are those that show the market's own bars. */
function* setStyle(style, realStyles) {
  const before = setting().style;
  const oldBars = tryRead(settled) === null ? JSON.stringify(firstBars()) : null;
  widget().call("setChartType", style);
  yield* confirmed(() => setting().style === style, "the chart kept its type, which your plan may limit");
  // Bars that are made up, such as Heikin Ashi's, must be gone before anything reads them as the market's.
  if (before !== style && !realStyles.includes(before) && realStyles.includes(style)) {
    yield* within(RECALCULATION_WINDOW_MS, () => barCount() > 0 && JSON.stringify(firstBars()) !== oldBars);
  }
}

/** Returns a number that rises whenever the chart is found with another setting, other studies or a new bar. */
function generation() {
  const seen = remembered("generation", () => ({ number: 0, fingerprint: null }));
  const fingerprint = JSON.stringify([setting(), studyIds(), lastBarTime()]);
  if (fingerprint !== seen.fingerprint) Object.assign(seen, { fingerprint, number: seen.number + 1 });
  return seen.number;
}

function chartSnapshot() {
  const { symbol, resolution } = settled();
  return {
    symbol,
    resolution,
    bar_count: barCount(),
    lastBarTime: isoTime(lastBarTime() / 1000),
    generation: generation(),
  };
}

function readiness() {
  const cause = tryRead(settled);
  return { ready: cause === null, not_ready_because: cause ?? undefined, generation: generation() };
}
