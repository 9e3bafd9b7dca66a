// The price chart, with its legend, its crosshair, and the controls that pan and zoom it.

const DEFAULT_VISIBLE_BARS = clamp(Math.round(innerWidth / 5.4), 60, 300);
const MIN_VISIBLE_BARS = 12;
const SCALE_WIDTH = 72;
const TIME_SCALE_HEIGHT = 26;

/** Two lines through the pointer, each with a label on its axis. */
class Crosshair {
  constructor() {
    [this.time, this.value] = [el("span"), el("span")];
    this.element = el(".crosshair", el(".down", this.time), el(".across", this.value));
  }

  move(x, y, time, value) {
    this.element.style.setProperty("--x", `${x}px`);
    this.element.style.setProperty("--y", `${y}px`);
    [this.time.textContent, this.value.textContent] = [time, value];
  }
}

class PriceChart {
  constructor(run) {
    const { drawings, ...series } = run.outputs;
    const { plots, shapes, candles, hlines, backgrounds } = series;
    const placed = [...plots, ...shapes, ...candles, ...hlines, ...backgrounds].filter(isOnChart);
    const drawn = [...drawings.lines, ...drawings.boxes, ...drawings.labels, ...drawings.polylines];
    const owners = [...placed.map((output) => output.placement), ...drawn];
    this.hasLowerPane = !run.overlay && owners.some((owner) => !owner.force_overlay);
    this.run = run;
    this.length = run.bars.time.length;
    this.selected = null;
    this.range = [Math.min(Math.max(-1, this.length - DEFAULT_VISIBLE_BARS), this.length - MIN_VISIBLE_BARS), this.length + Math.min(8, this.length / 20)];
    /** The bar that the keyboard or a tap has chosen to read. */
    this.cursor = null;

    this.legend = el(".readout", { "aria-live": "polite" });
    this.note = el("span.muted");
    this.crosshair = new Crosshair();
    this.plot = chart("", (colors, width) => this.build(colors, width), { plotly_relayout: () => this.onMoved() }, this.keys());
    const isTouch = (event) => event.pointerType === "touch";
    const pointer = {
      onpointerdown: (event) => isTouch(event) && this.onTouch(event, true),
      onpointermove: (event) => (isTouch(event) ? this.onTouch(event, false) : this.onPointer(event)),
      onpointerleave: (event) => isTouch(event) || this.onPointer(null),
    };
    const overlays = [this.crosshair.element, this.legend, el(".script-tables", drawings.tables.map(scriptTable))];
    const pane = el(`.price.${this.hasLowerPane ? "two-panes" : ""}`, pointer, this.plot, overlays);
    this.element = card(null, pane, el(".row.spread", this.controls(), this.note));
    this.onPointer(null);
  }

  controls() {
    const { time } = this.run.bars;
    const zoom = (factor) => () => this.zoom(factor);
    const latest = (days) => () => this.show(countBelow(time, time.at(-1) - days * 864e5) - 1, this.length);
    const periods = Object.entries({ "1D": 1, "1W": 7, "1M": 30, "6M": 182, "1Y": 365 });
    const fitting = periods.filter(([, days]) => time.at(-1) - days * 864e5 > time[0]);
    const onchange = ({ target }) => target.value && this.centre(Math.min(countBelow(time, fromWallTime(target.valueAsNumber)), this.length - 1));
    return el(
      ".row",
      fitting.map(([label, days]) => button(label, latest(days))),
      button("All", () => this.show(-1, this.length)),
      button("−", zoom(2), "Zoom out"),
      button("+", zoom(0.5), "Zoom in"),
      el("input", { type: "date", "aria-label": "Go to a date", min: date(time[0]), max: date(time.at(-1)), onchange }),
    );
  }

  /** Shows the bars from `left` to `right`, clamped so that some bars are always visible. */
  show(left, right) {
    const span = clamp(right - left, MIN_VISIBLE_BARS, Math.max(this.length * 1.1, 2 * MIN_VISIBLE_BARS));
    const middle = clamp((left + right) / 2, 0, this.length - 1);
    this.range = [middle - span / 2, middle + span / 2];
    this.plot.redraw();
    this.onPointer(null);
  }

  zoom(factor) {
    const [middle, half] = [(this.range[0] + this.range[1]) / 2, ((this.range[1] - this.range[0]) * factor) / 2];
    this.show(middle - half, middle + half);
  }

  pan(bars) {
    this.show(this.range[0] + bars, this.range[1] + bars);
  }

  centre(bar, span = DEFAULT_VISIBLE_BARS, cursor = bar) {
    this.cursor = cursor;
    this.show(bar - span / 2, bar + span / 2);
    this.element.scrollIntoView({ behavior: "smooth", block: "nearest" });
  }

  showTrade(trade) {
    const [from, to] = [this.run.trades.entry_bar[trade], this.run.trades.exit_bar[trade]];
    this.selected = trade;
    this.centre((from + to) / 2, Math.max(120, (to - from) * 2), from);
  }

  /** The bar that the legend describes without a pointer: the chosen one if it is in sight, or else the last that is. */
  barInSight() {
    const isInSight = this.cursor !== null && this.cursor >= this.range[0] && this.cursor <= this.range[1];
    return isInSight ? this.cursor : clamp(Math.floor(this.range[1]), 0, this.length - 1);
  }

  keys() {
    const span = () => Math.round(this.range[1] - this.range[0]);
    const step = (bars) => {
      const from = this.barInSight();
      this.cursor = clamp(from + bars, 0, this.length - 1);
      if (this.cursor < this.range[0] || this.cursor > this.range[1]) this.pan(this.cursor - from);
      this.readBar(this.cursor);
    };
    const steps = { ArrowLeft: () => -1, ArrowRight: () => 1, PageUp: () => -span(), PageDown: span, Home: () => -Infinity, End: () => Infinity };
    const moves = Object.entries(steps).map(([key, bars]) => [key, () => step(bars())]);
    return { ...Object.fromEntries(moves), "+": () => this.zoom(0.5), "=": () => this.zoom(0.5), "-": () => this.zoom(2) };
  }

  /** A tap reads a bar, and a sideways swipe pans. The browser takes a swipe up or down, to scroll the page. */
  onTouch(event, isFirst) {
    if (isFirst) this.cursor = this.barAt(event.clientX);
    else this.pan((this.touchX - event.clientX) / this.pixelsPerBar());
    this.touchX = event.clientX;
    this.readBar(this.barInSight());
  }

  pixelsPerBar() {
    return (this.plot.clientWidth - SCALE_WIDTH) / (this.range[1] - this.range[0]);
  }

  barAt(clientX) {
    return clamp(Math.round(this.range[0] + (clientX - this.plot.getBoundingClientRect().left) / this.pixelsPerBar()), 0, this.length - 1);
  }

  /** Puts the crosshair on a bar, at the height `y` or else at its close, and the bar in the legend. */
  readBar(bar, y = null) {
    const [height, close] = [this.plot.clientHeight - TIME_SCALE_HEIGHT, this.run.bars.close[bar]];
    const { domain, range } = this.plot.layout.yaxis;
    const atClose = height * (1 - domain[0] - ((domain[1] - domain[0]) * (close - range[0])) / (range[1] - range[0]));
    const value = y === null ? this.run.price(close) : this.axisValueAt(1 - y / height);
    this.crosshair.element.hidden = false;
    this.crosshair.move((bar - this.range[0]) * this.pixelsPerBar(), y ?? atClose, dateTime(this.run.bars.time[bar]), value);
    this.updateLegend(bar);
  }

  /** Redraws for the new range after Plotly has panned or zoomed the old traces. */
  onMoved() {
    const [left, right] = this.plot.layout.xaxis.range;
    if (left !== this.range[0] || right !== this.range[1]) this.show(left, right);
  }

  build(colors, width) {
    const view = new View(this.run, this.range, width - SCALE_WIDTH);
    const shown = (kind) => this.run.outputs[kind].filter(isOnChart);
    // These traces must be built first: they set the panes' ranges, which the others read.
    const series = [
      priceTraces(view, colors),
      shown("candles").map((candles) => scriptCandleTraces(view, candles)),
      shown("hlines").filter((hline) => hline.color).map((hline) => hlineTrace(view, hline)),
      shown("plots").map((plot) => plotTraces(view, plot)),
    ];
    const visible = tradesBetween(this.run.trades, view.left, view.right);
    const behind = [
      shown("backgrounds").map((tint) => backgroundTraces(view, tint)),
      volumeTraces(view, colors),
      shown("fills").map((fill) => fillTraces(view, fill)),
    ];
    const shapes = shown("shapes").map((each) => drawnShapes(view, colors, each));
    const labels = [...shapes.flatMap(({ annotations }) => annotations), ...drawingAnnotations(view)];
    const inFront = [
      drawingTraces(view),
      shapes.map(({ traces }) => traces),
      tradeTraces(view, colors, visible, this.selected),
    ];
    const merged = view.step > 1 && `Each candle is ${whole(view.step)} bars`;
    const crowded = visible.length > MAX_MARKS && `Zoom in to see these ${whole(visible.length)} trades`;
    this.note.textContent = [merged, crowded].filter(Boolean).join(" · ") || "Drag to move and scroll to zoom, or use the arrow keys, + and −";
    return { traces: withLayers(behind, series, inFront), layout: this.layout(view, colors, width, labels) };
  }

  layout(view, colors, width, labels) {
    const scale = (axis, domain) => ({ domain, range: view.range(axis), side: "right", automargin: false, zeroline: false });
    const xaxis = { ...timeTicks(view, width), range: [...this.range], fixedrange: false, automargin: false };
    const divider = { type: "line", xref: "paper", yref: "paper", x0: 0, x1: 1, y0: 0.33, y1: 0.33 };
    return {
      dragmode: "pan",
      hovermode: false,
      boxgap: 0.2,
      margin: { l: 0, r: SCALE_WIDTH, t: 0, b: TIME_SCALE_HEIGHT },
      xaxis: { ...xaxis, type: "linear", rangeslider: { visible: false }, anchor: this.hasLowerPane ? "y2" : "y" },
      yaxis: { ...scale("y", [this.hasLowerPane ? 0.34 : 0, 1]), tickformat: `,.${this.run.decimals}~f` },
      ...(this.hasLowerPane && { yaxis2: { ...scale("y2", [0, 0.32]), exponentformat: "B" } }),
      shapes: this.hasLowerPane ? [{ ...divider, line: { color: colors.border, width: 1 } }] : [],
      annotations: [...labels, this.closeTag(view, colors)],
    };
  }

  /** A label on the price axis for the last visible close. */
  closeTag(view, colors) {
    const [{ open, close }, bar] = [this.run.bars, clamp(Math.floor(view.right), 0, this.length - 1)];
    const appearance = { bgcolor: close[bar] >= open[bar] ? colors.gain : colors.loss, font: { color: "#fff" }, borderpad: 2 };
    return { xref: "paper", x: 1, xanchor: "left", xshift: 2, y: close[bar], text: this.run.price(close[bar]), showarrow: false, ...appearance };
  }

  /** The formatted axis value at `height`, a fraction of the chart's height measured from the bottom. */
  axisValueAt(height) {
    const { yaxis, yaxis2 } = this.plot.layout;
    const axis = yaxis2 && height < yaxis.domain[0] ? yaxis2 : yaxis;
    const [[bottom, top], [low, high]] = [axis.domain, axis.range];
    return (axis === yaxis ? this.run.price : autoDecimals)(low + ((height - bottom) / (top - bottom)) * (high - low));
  }

  onPointer(event) {
    this.crosshair.element.hidden = true;
    if (!event || !this.plot.layout) return this.updateLegend(this.barInSight());
    const y = clamp(event.clientY - this.plot.getBoundingClientRect().top, 0, this.plot.clientHeight - TIME_SCALE_HEIGHT);
    this.readBar(this.barAt(event.clientX), y);
  }

  /** Puts a bar's prices, plots and fills in the legend. */
  updateLegend(bar) {
    const { bars, trades, outputs, price } = this.run;
    const entry = (name, text, color) => el("span", `${name} `, el("b", { style: { color } }, text));
    const direction = `var(--${bars.close[bar] >= bars.open[bar] ? "gain" : "loss"})`;
    const prices = ["open", "high", "low", "close"].map((key) => entry(key[0].toUpperCase(), price(bars[key][bar]), direction));
    const plots = outputs.plots.filter(({ placement }) => placement.display.includes("status_line")).map((plot) => {
      const at = bar - plot.placement.offset;
      const format = plot.precision === null ? autoDecimals : (value) => fixed(value, clamp(plot.precision, 0, 16));
      return entry(plot.title, format(plot.values[at]), colorAt(plot.colors, at).slice(0, 7));
    });
    const fills = tradesBetween(trades, bar, bar).slice(0, 8).flatMap((trade) => {
      const text = (fill) => `${fill.isBuy ? "Buy" : "Sell"} ${allDecimals(trades.qty[trade])} at ${price(fill.price)}`;
      const here = fillsOf(trades, trade).filter((fill) => fill.bar === bar);
      return here.map((fill) => entry(`#${trades.number[trade]} ${fill.signal}`, text(fill), `var(--${fill.colorName})`));
    });
    const volume = bars.volume[bar] > 0 && entry("Vol", autoDecimals(bars.volume[bar]), direction);
    this.legend.replaceChildren(el("", el("span", dateTime(bars.time[bar])), prices, volume), el("", plots), el("", fills));
  }
}

/** Gives each trace a `zorder`, without which Plotly would draw candles above all lines. */
function withLayers(behind, series, inFront) {
  const onLayer = (traces, layer) => traces.flat(2).map((trace) => ({ ...trace, zorder: layer(trace) }));
  return [...onLayer(behind, () => 0), ...onLayer([...series, ...inFront], (trace) => (trace.type ? 0 : 1))];
}

/** A tick wherever the year, month, day or hour changes, using the finest of these that fits. */
function timeTicks(view, width) {
  const { time } = view.run.bars;
  const bars = view.starts.filter((bar) => bar >= 0 && bar < time.length);
  const walls = bars.map((bar) => wallTime(time[bar]));
  const every = (ms) => (at) => Math.floor(at / ms);
  const months = (size) => (at) => Math.floor((new Date(at).getUTCFullYear() * 12 + new Date(at).getUTCMonth()) / size);
  const minutes = [1, 5, 15, 60, 180, 360, 720, 1440, 2880, 10080, 20160].map((size) => every(size * 60000));
  const maxTicks = Math.max(2, width / 75) * ((bars.length * view.step) / (view.right - view.left));
  let [ticks, unit] = [[], null];
  for (unit of [...minutes, ...[1, 3, 6, 12, 60, 240].map(months)]) {
    ticks = indices(bars.length).filter((at) => at > 0 && unit(walls[at]) !== unit(walls[at - 1]));
    if (ticks.length <= maxTicks) break;
  }
  const isDay = (at) => date(time[bars[at]]) !== date(time[bars[at - 1]]);
  const label = (at) => {
    const day = new Date(walls[at]);
    if (!minutes.includes(unit)) return `${MONTHS[day.getUTCMonth()]} ${day.getUTCFullYear()}`;
    return isDay(at) ? `${day.getUTCDate()} ${MONTHS[day.getUTCMonth()]}` : dateTime(time[bars[at]]).slice(11, 16);
  };
  return { tickvals: ticks.map((at) => bars[at]), ticktext: ticks.map(label), tickangle: 0 };
}
