// The page's root objects, with the grid, the saved layouts and the replay.

const layouts = [
  { id: 11, url: "aB1", name: "Main", symbol: "TEST:FIRST", resolution: "60", timestamp: 1704067200 },
  { id: 12, url: "cD2", name: "Swing trading", symbol: "TEST:SECOND", resolution: "60", timestamp: 1704067200 },
];
const layout = { name: sessionStorage.layout ?? scene.layout, hasChanges: false, grid: "s", count: 1, maxCharts: 4 };

function loadChart(item) {
  const open = () =>
    later(() => {
      sessionStorage.layout = item.name;
      if (scene.layoutReloads) return location.reload();
      history.replaceState(null, "", `../${item.url}/`);
      Object.assign(layout, { name: item.name, hasChanges: false });
      widget.setSymbol(item.symbol);
    });
  if (!layouts.includes(item)) return;
  if (layout.hasChanges) askToSave("Save layout before switching?", () => report(["saveLayout"]), open);
  else open();
}

const grid = {
  getAll: () => panes,
  _layoutType: observable(() => layout.grid),
  inlineChartsCount: observable(() => layout.count),
  setLayout(code) {
    const count = code === "s" ? 1 : parseInt(code);
    if (count > layout.maxCharts) return;
    while (panes.length < count) panes.push(makePane(scene.symbol));
    later(() => Object.assign(layout, { grid: code, count }));
  },
};

function setReplayTime(time) {
  replay.time = time;
  load([0, scene.replayDelay ?? 0, 0]);
}

const replayApi = {
  isReplayAvailable: () => observable(() => true),
  isReplayStarted: () => observable(() => replay.time !== undefined),
  isAutoplayStarted: () => observable(() => replay.isPlaying),
  autoplayDelay: () => observable(() => replay.delay),
  currentDate: () => observable(() => replay.time ?? null),
  position: () => observable(() => replay.position || null),
  realizedPL: () => observable(() => 12.5),
  showReplayToolbar() {},
  selectDate: async (ms) => ms / 1000 >= chart.history[0][0] && later(() => setReplayTime(ms / 1000)),
  selectFirstAvailableDate: () => later(() => setReplayTime(chart.history[1][0])),
  doStep: () => later(() => setReplayTime(replay.time + 3600)),
  buy: () => later(() => replay.position++),
  sell: () => later(() => replay.position--),
  closePosition: () => later(() => (replay.position = 0)),
  toggleAutoplay: () => later(() => (replay.isPlaying = !replay.isPlaying)),
  changeAutoplayDelay(delay) {
    report(["changeAutoplayDelay", delay]);
    replay.delay = delay;
  },
  stopReplay: () => later(() => setReplayTime(undefined)),
};

window.TradingView = { bottomWidgetBar };
window.TradingViewApi = {
  _activeChartWidgetWV: observable(() => widget),
  _chartWidgetCollection: grid,
  _replayApi: replayApi,
  _loadChartService: { loadChart },
  loadChartFromServer() {},
  getSavedCharts: (callback) => later(() => callback(layouts)),
  layoutName: () => layout.name,
  hasChartChanges: () => layout.hasChanges,
};
