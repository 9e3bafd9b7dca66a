// The panes of a tab. Each is one chart of a grid.

const GRID_CODES = "s 2h 2v 2-1 1-2 3h 3v 3s 4 4h 4v 4s 6 8 10 12 14 16".split(" ");
const GRID_ALIASES = new Map(
  Object.entries({
    single: "s",
    1: "s",
    "1x1": "s",
    "2x1": "2h",
    "3x1": "3h",
    "1x2": "2v",
    "1x3": "3v",
    "2x2": "4",
    grid: "4",
    quad: "4",
  }),
);
const UNIT_SECONDS = { S: 1, "": 60, D: 86_400, W: 7 * 86_400, M: 31 * 86_400 };

/** The app keeps the charts of a larger grid after it has shrunk. */
const panes = () => paneGrid().call("getAll").items().slice(0, paneGrid().get("inlineChartsCount").number());
const activePane = () => panes().findIndex((pane) => pane.value === widget().get("_chartWidget").value);
const seriesOf = (pane) => pane.call("model").call("mainSeries");

function describePane(pane, index) {
  return { index, symbol: seriesOf(pane).call("symbol").text(), resolution: seriesOf(pane).call("interval").text() };
}

function listPanes() {
  const layout = paneGrid().get("_layoutType").text();
  return { layout, chart_count: panes().length, active_index: activePane(), panes: panes().map(describePane) };
}

function* setGrid({ layout }) {
  const name = layout.toLowerCase().replace(/\s/g, "");
  const code = GRID_ALIASES.get(name) ?? name;
  if (!GRID_CODES.includes(code))
    throw invalid(`there is no layout \`${layout}\``, `give one of ${GRID_CODES.join(", ")}`);
  paneGrid().call("setLayout", code);
  const isSet = () => tryRead(listPanes) === null && listPanes().layout === code;
  yield* confirmed(isSet, "the grid is as it was; your plan may not allow that many charts");
  return listPanes();
}

function* focusPane({ index }) {
  const pane = panes()[index];
  if (!pane) throw invalid(`there is no pane ${index}: the tab has ${panes().length}, counted from 0`);
  if (activePane() !== index) pane.get("_mainDiv").call("click");
  yield* confirmed(() => activePane() === index, `pane ${index} did not take the focus`);
  return { focused_index: index, total_panes: panes().length };
}

/** The page does not date its last price. So its age is bounded by its bar, and by what earlier reads saw. */
function quoteAge({ symbol, resolution }, row) {
  const [seen, key, now] = [remembered("quotes", () => new Map()), `${symbol} ${resolution}`, Date.now()];
  const [earlier, json] = [seen.get(key), JSON.stringify(row)];
  const quote = earlier?.json === json ? earlier : { json, firstSeen: now, cameAfter: earlier?.lastSeen ?? -Infinity };
  seen.set(key, { ...quote, lastSeen: now });
  const [, count, unit] = /^(\d*)(\D*)$/.exec(resolution) ?? [];
  const barMs = (Number(count) || 1) * (UNIT_SECONDS[unit] ?? Infinity) * 1000;
  return {
    at_least: now - Math.min(quote.firstSeen, row[0] + barMs),
    at_most: now - Math.max(quote.cameAfter, row[0]),
  };
}

/** Reads the last bars of every pane, and switches nothing. A pane that cannot be read has a `problem`. */
function readPanes(count, withStudies, realStyles) {
  return panes().map((pane, index) => {
    const [reading, ofSeries] = [describePane(pane, index), seriesOf(pane)];
    reading.problem = tryRead(() => {
      const style = index === activePane() ? settled().style : ofSeries.callIfPresent("style");
      if (style !== null && !realStyles.includes(style))
        throw new NotReady("its type of chart does not show the market's bars");
      if (!isLoaded(reading.symbol, ofSeries) || ofSeries.call("bars").call("size").number() === 0) {
        throw new NotReady("its bars have not loaded");
      }
      const study = (source) => ({
        name: titleOf(source),
        values: Object.fromEntries(lastPlots(source, ofSeries) ?? []),
      });
      const studies = withStudies ? sources(pane.call("model")).map(study) : [];
      const loaded = rows(-count, ofSeries);
      Object.assign(reading, {
        rows: loaded,
        age_ms: quoteAge(reading, loaded.at(-1)),
        studies,
        is_style_known: style !== null,
      });
    });
    return reading;
  });
}
