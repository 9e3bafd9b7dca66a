// The series, its bars, the time scale and the user's drawings.

const resolve = (name) => Object.keys(scene.symbols).find((full) => full === name || full.endsWith(`:${name}`));

const info = (full) => ({
  symbol: full.split(":")[1],
  full_name: full,
  pro_name: full,
  exchange: full.split(":")[0],
  description: "Synthetic",
  type: "crypto",
  typespecs: [],
  minmov: 1,
  pricescale: 100,
  pointvalue: 1,
  currency_code: "USD",
  session: "24x7",
  timezone: "Etc/UTC",
  ...scene.symbols[full].info,
});

function barsFor(full, resolution) {
  const every = Math.max(1, resolution === "1D" ? 24 : resolution / 60);
  return scene.symbols[full].bars.filter((bar, index) => index % every === 0 && !(bar[0] > replay.time));
}

/** Makes one chart of the grid. Its name changes at once, and its info, bars and studies each after a delay. */
function makePane(symbol) {
  const chart = { symbol, resolution: "60", style: 1, denyMoreUntil: 0, changes: 0, shown: [200, 299] };
  const load = ([infoDelay, barsDelay, studiesDelay]) => {
    const [change, full, resolution] = [++chart.changes, resolve(chart.symbol), chart.resolution];
    const after = (delay, step) => (delay ? setTimeout(() => change === chart.changes && step(), delay) : step());
    after(infoDelay, () => (chart.resolved = full));
    if (!full) return;
    after(barsDelay, () => {
      chart.history = barsFor(full, resolution);
      chart.loaded = Math.min(300, chart.history.length);
    });
    after(studiesDelay, () => (chart.studied = full));
  };
  load([0, 0, 0]);

  // Older bars get lower indices, which go below zero.
  const bars = {
    size: () => chart.loaded,
    firstIndex: () => 300 - chart.loaded,
    lastIndex: () => 299,
    valueAt: (index) => (index < bars.firstIndex() ? null : chart.history[chart.history.length - 300 + index]),
  };
  const series = {
    symbol: () => chart.symbol,
    proSymbol: () => chart.resolved,
    interval: () => chart.resolution,
    symbolInfo: () => (chart.resolved ? info(chart.resolved) : null),
    bars: () => bars,
    requestMoreDataAvailable: () => chart.loaded < chart.history.length && Date.now() > chart.denyMoreUntil,
    requestMoreData(count) {
      chart.denyMoreUntil = Date.now() + 120;
      setTimeout(() => (chart.loaded = Math.min(chart.loaded + count, chart.history.length)), 30);
    },
  };
  const timeScale = { zoomToBarsRange: (...ends) => later(() => (chart.shown = ends)) };
  const dataSources = () => [series, ...(chart === panes[0].chart ? studies : [])];
  const model = { mainSeries: () => series, timeScale: () => timeScale, model: () => ({ dataSources }) };
  const pane = {
    chart,
    load,
    bars,
    timeScale,
    model: () => model,
    _mainDiv: { click: () => later(() => (active = pane)) },
  };
  return pane;
}

const replay = { time: undefined, position: 0, isPlaying: false, delay: 1000 };
const panes = [makePane(scene.symbol)];
let [active] = panes;
const { chart, load, bars, timeScale } = active;

const SHAPE_POINTS = { horizontal_line: 1, text: 1, trend_line: 2, ray: 2, rectangle: 2 };
let shapes = [{ id: "own", name: "trend_line", points: [], properties: {} }];
let shapesDrawn = 0;

/** Returns no id, and draws nothing for a shape that it does not know. */
function createShape(points, { shape, overrides, text }) {
  const drawn = { id: `sh${++shapesDrawn}`, name: shape, points, properties: { ...overrides, text } };
  if (SHAPE_POINTS[shape] === points.length) later(() => shapes.push(drawn));
}

const widget = {
  get _chartWidget() {
    return active;
  },
  symbol: () => active.chart.symbol,
  resolution: () => active.chart.resolution,
  chartType: () => active.chart.style,
  setChartType: (style) => later(() => (active.chart.style = style)),
  setSymbol(symbol) {
    report(["setSymbol", symbol]);
    active.chart.symbol = symbol;
    active.load(scene.delays);
  },
  setResolution(resolution) {
    report(["setResolution", resolution]);
    active.chart.resolution = resolution;
    active.load(scene.delays);
  },
  getVisibleRange() {
    const [from, to] = active.chart.shown.map(
      (index) => active.bars.valueAt(Math.max(index, active.bars.firstIndex()))[0],
    );
    return { from, to };
  },
  getVisibleBarsRange() {
    const { from, to } = widget.getVisibleRange();
    return { from: from - (from % 86400), to: to - (to % 86400) };
  },
  setVisibleRange() {
    throw new Error("Not implemented");
  },
  createShape: (point, options) => createShape([point], options),
  createMultipointShape: createShape,
  getAllShapes: () => shapes.map(({ id, name }) => ({ id, name })),
  getShapeById(id) {
    const { points, properties } = shapes.find((shape) => shape.id === id);
    return { getPoints: () => points, getProperties: () => properties };
  },
  removeAllShapes: () => later(() => (shapes = [])),
  removeEntity(id) {
    report(["removeEntity", id]);
    later(() => {
      shapes = shapes.filter((shape) => shape.id !== id);
      studies.splice(0, Infinity, ...studies.filter((study) => study.id() !== id));
    });
  },
};

one("canvas").addEventListener(
  "wheel",
  ({ deltaX }) => (chart.shown = chart.shown.map((index) => index + deltaX / 10)),
);
one("canvas").addEventListener("dblclick", (event) => report(["dblclick", event.clientX, event.clientY]));
