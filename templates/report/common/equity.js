// An account over time: its curve, its drawdown and its monthly returns.

function drawdowns(equity, capital) {
  let peak = capital;
  return equity.map((value) => (value / (peak = Math.max(peak, value)) - 1) * 100);
}

/** A benchmark is cut off if showing all of it would leave the account less than this share of the chart's height. */
const MIN_EQUITY_HEIGHT = 1 / 3;

/** Returns the range of the axis that keeps the account readable, or null if the whole benchmark does that too. */
function rangeForEquity(equity, benchmark) {
  const [low, high] = [Math.min(...equity), Math.max(...equity)];
  const [lowest, highest, span] = [Math.min(low, ...benchmark), Math.max(high, ...benchmark), high - low];
  const isFlattened = span > 0 && span < (highest - lowest) * MIN_EQUITY_HEIGHT;
  return isFlattened ? [Math.max(lowest, low - span / 2) - span / 20, Math.min(highest, high + span / 2) + span / 20] : null;
}

/** `holding` is the benchmark's curve, `breaks` are times to mark, and `onpick` gets the index of a clicked point. */
function equityChart({ times, equity, capital, holding, breaks = [], onpick }) {
  const drawdownCurve = drawdowns(equity, capital);
  const benchmark = holding?.every(Number.isFinite) && holding;
  // All curves keep the same bars, so that the tooltip reads them all at the same time.
  const kept = [...new Set([equity, drawdownCurve, benchmark || equity].flatMap(downsampledIndices))].sort((a, b) => a - b);
  const curve = (name, values, format) => {
    const [x, y] = [kept.map((at) => dateTime(times[at])), kept.map((at) => values[at])];
    return { name, x, y, customdata: kept, mode: "lines", hovertemplate: format };
  };
  const moneyTemplate = `%{y:,.${capital > 0 && capital < 100 ? 6 : 2}f}`;
  const [equityTrace, drawdownTrace] = [curve("Equity", equity, moneyTemplate), curve("Drawdown", drawdownCurve, "%{y:.2f}%")];
  const benchmarkTrace = benchmark ? curve("Benchmark", benchmark, moneyTemplate) : null;
  const widestLabel = moneyFormat(capital)(Math.max(...equityTrace.y, ...(benchmarkTrace?.y ?? [])));
  const ownRange = benchmark && rangeForEquity(equityTrace.y, benchmarkTrace.y);
  const whole = el("input", { type: "checkbox", onchange: () => plot.redraw() });
  const build = (colors, width) => {
    const hidden = { x: equityTrace.x, mode: "lines", line: { width: 0 }, hoverinfo: "skip", showlegend: false };
    const shade = (pick, color) => [
      { ...hidden, x: [equityTrace.x[0], equityTrace.x.at(-1)], y: [capital, capital] },
      { ...hidden, y: equityTrace.y.map((value) => pick(value, capital)), fill: "tonexty", fillcolor: withOpacity(color, 0.16) },
    ];
    const rule = { type: "line", yref: "paper", y0: 0, y1: 1, line: { color: colors.muted, width: 1, dash: "dot" } };
    const traces = [
      ...shade(Math.max, colors.gain),
      ...shade(Math.min, colors.loss),
      { ...equityTrace, line: { color: colors.accent, width: 1.5 }, zorder: 1 },
      benchmarkTrace && { ...benchmarkTrace, line: { color: withOpacity(colors.muted, 0.55), width: 1 } },
      { ...drawdownTrace, yaxis: "y2", fill: "tozeroy", fillcolor: withOpacity(colors.loss, 0.18), line: { color: colors.loss, width: 1 } },
    ];
    const layout = {
      showlegend: true,
      legend: { traceorder: "normal" },
      hovermode: "x unified",
      // Plotly would fit the margins to the labels by drawing the chart twice.
      margin: { t: width < 480 ? 68 : 28, r: 8 + 6.5 * widestLabel.length, b: 36, autoexpand: false },
      xaxis: { type: "date", anchor: "y2", hoverformat: "%Y-%m-%d %H:%M" },
      yaxis: { domain: [0.27, 1], side: "right", ...(ownRange && !whole.checked ? { range: [...ownRange] } : { autorange: true }) },
      yaxis2: { domain: [0, 0.22], side: "right", ticksuffix: "%", nticks: 4 },
      shapes: breaks.map((time) => ({ ...rule, x0: dateTime(time), x1: dateTime(time) })),
    };
    return { traces: traces.filter(Boolean), layout };
  };
  const plot = chart("tall", build, { plotly_click: ({ points }) => onpick?.(points[0].customdata) });
  return [plot, ownRange && el("label.row.muted", whole, "Show all of the benchmark, which runs off the chart")];
}

/** Returns `[year, returns]` pairs. `returns` has 12 months, null where no bar opens, and then the whole year. */
function monthlyReturns(times, equity, capital) {
  const years = new Map();
  const growth = (from, to) => (from > 0 ? (to / from - 1) * 100 : NaN);
  for (let at = 0, before = capital, yearStart = capital; at < times.length; before = equity[at - 1]) {
    const day = new Date(wallTime(times[at]));
    const [year, month] = [day.getUTCFullYear(), day.getUTCMonth()];
    if (!years.has(year)) {
      years.set(year, Array(13).fill(null));
      yearStart = before;
    }
    at = Math.max(at + 1, countBelow(times, fromWallTime(Date.UTC(year, month + 1))));
    years.get(year)[month] = growth(before, equity[at - 1]);
    years.get(year)[12] = growth(yearStart, equity[at - 1]);
  }
  return [...years];
}

function monthlyTable({ times, equity, capital }) {
  const years = monthlyReturns(times, equity, capital);
  const largest = Math.max(...years.flatMap(([, returns]) => returns.slice(0, 12).map((gain) => Math.abs(gain) || 0)));
  const cell = (gain) => {
    const strength = 8 + 42 * Math.min(1, Math.abs(gain) / largest);
    const background = gain ? `color-mix(in srgb, var(--${signClass(gain)}) ${strength}%, var(--card))` : "";
    return el("td", { style: { background } }, gain === null ? "" : signed(gain, percent));
  };
  const rows = years.map(([year, returns]) => [year, ...returns.map(cell)]);
  return card("Monthly returns", el(".months", table(["", ...MONTHS, "Year"], rows, 13)));
}
