// The part of the history that the price chart draws. Its x is the bar's index.

const PIXELS_PER_CANDLE = 3;
const DASHES = { dotted: "dot", dashed: "dash" };

/**
 * The bars from `left` to `right`, with half that span again on each side for a drag to reveal. When zoomed
 * out, several bars are merged into each candle.
 */
class View {
  constructor(run, [left, right], width) {
    const span = right - left;
    Object.assign(this, { run, left, right, length: run.bars.time.length, pixelsPerBar: width / span });
    /** How many bars make one candle. */
    this.step = Math.max(1, Math.ceil((span * PIXELS_PER_CANDLE) / width));
    this.first = Math.floor((left - span / 2) / this.step) * this.step;
    this.last = Math.ceil(right + span / 2);
    this.starts = indices(Math.ceil((this.last - this.first) / this.step)).map((at) => this.first + at * this.step);
    this.x = this.starts.map((start) => start + (this.step - 1) / 2);
    this.extents = { y: [Infinity, -Infinity], y2: [Infinity, -Infinity] };
  }

  axis({ force_overlay }) {
    return this.run.overlay || force_overlay ? "y" : "y2";
  }

  /** The first and last bar of each candle, for a series with this placement; null where it has none. */
  spans({ offset = 0, show_last } = {}) {
    const earliest = show_last ? Math.max(0, this.length - show_last) : 0;
    return this.starts.map((start) => {
      const [from, to] = [Math.max(start - offset, earliest), Math.min(start + this.step - offset, this.length) - 1];
      return from <= to ? [from, to] : null;
    });
  }

  /** For each candle, the last of its bars that has a value, or -1. */
  lastBarsWithValue(values, placement) {
    return this.spans(placement).map((span) => {
      if (!span) return -1;
      for (let bar = span[1]; bar >= span[0]; bar--) if (!Number.isNaN(values[bar])) return bar;
      return -1;
    });
  }

  /** Extends the axis's range to include a value, if its `x` is visible. */
  include(axis, x, value) {
    if (x < this.left || x > this.right || !Number.isFinite(value)) return;
    this.extents[axis] = [Math.min(this.extents[axis][0], value), Math.max(this.extents[axis][1], value)];
  }

  range(axis) {
    const [low, high] = this.extents[axis][0] < Infinity ? this.extents[axis] : [0, 1];
    const span = high - low || Math.abs(high) / 100 || 1;
    return [low - span * 0.14, high + span * 0.14];
  }
}

const isOnChart = ({ placement }) => placement.display.includes("pane");
const colorAt = ({ bars, colors }, bar) => colors[countBelow(bars, bar + 1) - 1] ?? "";

/**
 * Groups items by colour, dropping those with none. Each group costs a trace, so similar colours are merged
 * until at most 24 remain.
 */
function byColor(items) {
  const coloured = items.filter((item) => item.color);
  let groups = Map.groupBy(coloured, (item) => item.color);
  for (let grain = 16; groups.size > 24; grain *= 2) {
    const coarse = (item) => item.color.replace(/\w\w/g, (pair) => `${Math.floor(parseInt(pair, 16) / grain)} `);
    groups = Map.groupBy(coloured, coarse);
  }
  return [...groups.values()].map((group) => [group[0].color, group]);
}

/** One trace of separate paths, each a list of `[x, y]`. */
function pathTrace(yaxis, paths, style) {
  const points = paths.flatMap((path) => [...path, [null, null]]);
  const [x, y] = [points.map((point) => point[0]), points.map((point) => point[1])];
  return { yaxis, x, y, mode: "lines", line: { width: 0 }, ...style };
}

const solidFill = (fillcolor) => ({ fill: "toself", fillcolor });
const rectangle = (x0, y0, x1, y1) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]];

/** Splits the items into runs of one colour. A run starts at the previous run's last item, so that lines join. */
function colorRuns(items, breaksAtGaps) {
  const runs = [];
  items.forEach((item, at) => {
    const before = items[at - 1];
    const isJoined = before && (!breaksAtGaps || before.at === item.at - 1);
    if (isJoined && before.color === item.color) runs.at(-1).items.push(item);
    else runs.push({ color: item.color, items: isJoined ? [before, item] : [item] });
  });
  return runs;
}
