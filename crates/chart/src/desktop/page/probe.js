// Tests the page for what the tools need. Nothing here opens a panel or changes anything.

/** Lists why the chart itself cannot be read. */
function faults() {
  const checks = [() => bars(1), studies, () => bottomBar().method("showWidget")];
  return [...new Set(checks.map(tryRead))].filter((fault) => fault !== null);
}

const REPLAY_METHODS = `isReplayAvailable isReplayStarted showReplayToolbar selectDate selectFirstAvailableDate
  currentDate doStep stopReplay buy sell closePosition position realizedPL toggleAutoplay isAutoplayStarted
  changeAutoplayDelay`;

const methodChecks = (owner, names) => names.split(/\s+/).map((name) => () => owner().method(name));
const elementCheck = (selector) => () => document.querySelector(selector) ?? required(selector);

/** Lists the other things that the page lacks, each with the tools that need it. */
function lacks() {
  const needs = {
    "changing the chart": methodChecks(widget, "setSymbol setResolution setChartType createStudy removeEntity"),
    "older bars": methodChecks(series, "requestMoreData requestMoreDataAvailable"),
    "the visible range": [
      ...methodChecks(widget, "getVisibleRange"),
      ...methodChecks(() => model().call("timeScale"), "zoomToBarsRange"),
    ],
    "studies' values and drawings": [() => sources().forEach((source) => [lastPlots(source), scriptDrawings(source)])],
    "draw_*": methodChecks(widget, "createShape createMultipointShape getAllShapes getShapeById removeAllShapes"),
    "replay_*": methodChecks(replay, REPLAY_METHODS),
    "pane_*": [listPanes, ...methodChecks(paneGrid, "setLayout")],
    "layout_* and tab_*": methodChecks(api, "getSavedCharts layoutName hasChartChanges"),
    alert_create: methodChecks(series, "proSymbol"),
    "watchlist_*": [elementCheck(`[data-name="${SIDE_PANELS.watchlist}"]`)],
    "indicator_search and indicator_add": [elementCheck('[data-name="open-indicators-dialog"]')],
    pine_get_console: [() => sources().some((source) => source.has("logs")) || sources()[0]?.method("logs")],
    "pine_*": shown(EDITOR) ? [liveEditor, elementCheck(TITLE_BUTTON), requiredCompileButton] : [],
    "ui_scroll and a screenshot's region": [elementCheck(CHART_CANVAS)],
  };
  const known = faults();
  return Object.entries(needs).flatMap(([needed_for, checks]) =>
    [...new Set(checks.map(tryRead))]
      .filter((cause) => cause && !known.includes(cause))
      .map((cause) => ({ needed_for, cause })),
  );
}

function discoverApis() {
  const apis = {
    chartApi: widget,
    chartWidgetCollection: paneGrid,
    replayApi: replay,
    bottomWidgetBar: bottomBar,
    alertService: () => api().get("_alertService"),
    chartApiInstance: () => page().get("ChartApiInstance"),
  };
  const describe = (find) => {
    let found;
    if (tryRead(() => (found = find())) !== null || found.isAbsent) return { available: false };
    const methods = new Set();
    // Descriptors are read, since a getter could have effects.
    for (let at = found.value; at && at !== Object.prototype; at = Object.getPrototypeOf(at)) {
      const members = Object.entries(Object.getOwnPropertyDescriptors(at));
      members.forEach(
        ([name, { value }]) => typeof value === "function" && !/^(_|constructor$)/.test(name) && methods.add(name),
      );
    }
    return { available: true, path: found.name, methods: [...methods].sort() };
  };
  return { apis: Object.fromEntries(Object.entries(apis).map(([name, find]) => [name, describe(find)])) };
}
