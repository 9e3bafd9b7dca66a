// An account over time: its curve, its drawdown and its monthly returns.

function drawdowns(equity, capital) {
  let peak = capital;
  return equity.map((value) => (value / (peak = Math.max(peak, value)) - 1) * 100);
}

/** `holding` is a curve to compare with, `breaks` are times to mark, and `onpick` is given a position. */
function equityChart({ times, equity, capital, holding, breaks = [], onpick }) {
  const falls = drawdowns(equity, capital);
  const benchmark = holding?.every(Number.isFinite) && holding;
  // The curves share their bars, so that the tooltip reads them all on the same one.
  const kept = [...new Set([equity, falls, benchmark || equity].flatMap(outline))].sort((a, b) => a - b);
  const curve = (name, values, format) => {
    const [x, y] = [kept.map((at) => dateTime(times[at])), kept.map((at) => values[at])];
    return { name, x, y, customdata: kept, mode: "lines", hovertemplate: format };
  };
  const sum = `%{y:,.${capital > 0 && capital < 100 ? 6 : 2}f}`;
  const [own, fall] = [curve("Equity", equity, sum), curve("Drawdown", falls, "%{y:.2f}%")];
  const held = benchmark ? curve("Benchmark", benchmark, sum) : null;
  const widestLabel = moneyFormat(capital)(Math.max(...own.y, ...(held?.y ?? [])));
  const build = (colors, width) => {
    const hidden = { x: own.x, mode: "lines", line: { width: 0 }, hoverinfo: "skip", showlegend: false };
    const shade = (pick, color) => [
      { ...hidden, x: [own.x[0], own.x.at(-1)], y: [capital, capital] },
      { ...hidden, y: own.y.map((value) => pick(value, capital)), fill: "tonexty", fillcolor: faded(color, 0.16) },
    ];
    const rule = { type: "line", yref: "paper", y0: 0, y1: 1, line: { color: colors.muted, width: 1, dash: "dot" } };
    const traces = [
      ...shade(Math.max, colors.gain),
      ...shade(Math.min, colors.loss),
      { ...own, line: { color: colors.accent, width: 1.5 }, zorder: 1 },
      held && { ...held, line: { color: faded(colors.muted, 0.55), width: 1 } },
      { ...fall, yaxis: "y2", fill: "tozeroy", fillcolor: faded(colors.loss, 0.18), line: { color: colors.loss, width: 1 } },
    ];
    const layout = {
      showlegend: true,
      legend: { traceorder: "normal" },
      hovermode: "x unified",
      // Plotly would fit the margins to the labels by drawing the chart twice.
      margin: { t: width < 480 ? 68 : 28, r: 8 + 6.5 * widestLabel.length, b: 36, autoexpand: false },
      xaxis: { type: "date", anchor: "y2", hoverformat: "%Y-%m-%d %H:%M" },
      yaxis: { domain: [0.27, 1], side: "right" },
      yaxis2: { domain: [0, 0.22], side: "right", ticksuffix: "%", nticks: 4 },
      shapes: breaks.map((time) => ({ ...rule, x0: dateTime(time), x1: dateTime(time) })),
    };
    return { traces: traces.filter(Boolean), layout };
  };
  return chart("tall", build, { plotly_click: ({ points }) => onpick?.(points[0].customdata) });
}

/** The return of each month in which a bar opens, and of each year as its 13th. */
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
    const background = gain ? `color-mix(in srgb, var(--${tone(gain)}) ${strength}%, transparent)` : "";
    return el("td", { style: { background } }, gain === null ? "" : signed(gain, percent));
  };
  const rows = years.map(([year, returns]) => [year, ...returns.map(cell)]);
  return card("Monthly returns", el(".months", table(["", ...MONTHS, "Year"], rows)));
}
