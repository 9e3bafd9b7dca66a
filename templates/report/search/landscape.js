// Heat maps and sensitivities, from the cells of src/report/html/landscape.rs.

const cellMean = ([runs, sum]) => (runs ? sum / runs : null);
const cellLowest = (cell) => cell[2];
const cellHighest = (cell) => cell[3];

/** An axis of bands. They are plotted by index, so that Plotly does not read their labels as numbers or dates. */
function bandAxis({ name, labels }, maxTicks) {
  const longest = Math.max(...labels.map((label) => label.length));
  const stride = Math.ceil(labels.length / Math.max(2, Math.floor(maxTicks(longest))));
  const tickvals = indices(labels.length).filter((band) => band % stride === 0);
  const ticktext = tickvals.map((band) => escapeLabel(labels[band]));
  return { title: { text: escapeLabel(name), standoff: 8 }, tickvals, ticktext, showgrid: false, zeroline: false };
}

const ticksThatFit = (width) => (letters) => width / (30 + letters * 8);

/**
 * The colours of a metric, which span all its runs so that they mean the same in every view. If higher is better and
 * some runs are below zero, they go from red to green about zero. Otherwise brighter is better.
 */
function heatScale(colors, { maps: [{ cells }], ascending }) {
  const tried = cells.filter(([runs]) => runs > 0);
  const [low, high] = [Math.min(...tried.map(cellLowest)), Math.max(...tried.map(cellHighest))];
  if (!ascending && low < 0) {
    const reach = Math.max(-low, high);
    return { zmin: -reach, zmax: reach, colorscale: [[0, colors.loss], [0.5, colors.zero], [1, colors.gain]] };
  }
  return { zmin: low, zmax: high, colorscale: "Viridis", reversescale: ascending };
}

function heatMaps({ dimensions, maps, other_metrics, best }, goal) {
  if (maps.length === 0) return null;
  const hasRuns = (metric) => metric.maps[0].cells.some(([runs]) => runs > 0);
  const metrics = [{ ...goal, maps }, ...other_metrics.filter((metric) => metric.name !== goal.name && hasRuns(metric))];
  const shown = { metric: 0, pair: 0, measure: 0 };
  const title = el("h2");
  const plot = chart("tall", (colors, width) => {
    const metric = metrics[shown.metric];
    const [map, measure] = [metric.maps[shown.pair], [cellMean, metric.ascending ? cellLowest : cellHighest][shown.measure]];
    const [x, y] = [dimensions[map.x], dimensions[map.y]];
    const grid = (show) => y.labels.map((_, row) => x.labels.map((_, column) => show(map.cells[row * x.labels.length + column], column, row)));
    const describe = (cell, column, row) =>
      escapeLabel(`${x.name}: ${x.labels[column]}\n${y.name}: ${y.labels[row]}\n${metric.name}: ${autoDecimals(measure(cell))}\n${count(cell[0], "run")}`);
    const appearance = { xgap: 1, ygap: 1, colorbar: { thickness: 10, outlinewidth: 0, separatethousands: true, tickprefix: " " }, hoverinfo: "text" };
    const empty = grid(([runs], column, row) => (runs ? [] : [[column, row]])).flat(2);
    const crosses = { x: empty.map(([column]) => column), y: empty.map(([, row]) => row), mode: "markers", marker: { symbol: "x-thin-open", size: 4, color: colors.muted }, hoverinfo: "skip" };
    const [bestX, bestY] = [best[map.x], best[map.y]];
    const ring = (color, width) => ({ type: "rect", x0: bestX - 0.5, x1: bestX + 0.5, y0: bestY - 0.5, y1: bestY + 0.5, line: { color, width } });
    const axis = (dimension, maxTicks) => ({ ...bandAxis(dimension, maxTicks), range: [-0.5, dimension.labels.length - 0.5] });
    const layout = { xaxis: axis(x, ticksThatFit(width)), yaxis: axis(y, () => 16), shapes: [ring(colors.card, 6), ring(colors.text, 2.5)] };
    title.textContent = `Heat map of ${metric.name}`;
    return { traces: [{ type: "heatmap", z: grid(measure), text: grid(describe), ...heatScale(colors, metric), ...appearance }, crosses], layout };
  });
  const choice = (label, key, options) => menu(label, options, (at) => ((shown[key] = at), plot.redraw()));
  const menus = [
    choice("Metric", "metric", metrics.map(({ name }) => name)),
    maps.length > 1 && choice("Parameters", "pair", maps.map(({ x, y }) => `${dimensions[x].name} × ${dimensions[y].name}`)),
    maps.some(({ cells }) => cells.some(([runs]) => runs > 1)) && choice("Figure", "measure", ["Mean", "Best"]),
  ];
  const hint = el("p.muted", "The outlined cell holds the best run, and a crossed one has no result. A broad area of good results is more trustworthy than one good cell.");
  return card(null, el(".row.spread", title, el(".row", menus)), plot, hint);
}

function sensitivity(dimension, best) {
  const { cells, labels } = dimension;
  const describe = (cell, band) => {
    const spread = `${autoDecimals(cellLowest(cell))} to ${autoDecimals(cellHighest(cell))} in ${count(cell[0], "run")}`;
    return escapeLabel(`${labels[band]}\nMean ${autoDecimals(cellMean(cell))}\n${spread}`);
  };
  return chart("short", (colors, width) => {
    const edge = { mode: "lines", line: { width: 0 }, hoverinfo: "skip", connectgaps: true };
    const mean = { mode: "lines+markers", line: { color: colors.accent, width: 2 }, marker: { size: 5 }, connectgaps: true };
    const traces = [
      { ...edge, y: cells.map(cellLowest) },
      { ...edge, y: cells.map(cellHighest), fill: "tonexty", fillcolor: withOpacity(colors.accent, 0.14) },
      { ...mean, y: cells.map(cellMean), text: cells.map(describe), hoverinfo: "text" },
    ];
    const rule = { type: "line", x0: best, x1: best, yref: "paper", y0: 0, y1: 1, line: { color: colors.muted, width: 1, dash: "3px,3px" } };
    return { traces, layout: { hovermode: "x", shapes: [rule], xaxis: bandAxis(dimension, ticksThatFit(width)), yaxis: { exponentformat: "B" } } };
  });
}

function sensitivities({ dimensions, best }, goal) {
  const hint = el("p.muted", `The line is the mean ${goal.name} at each value. The band runs from the lowest to the highest, and the dashes mark the best run.`);
  return dimensions.length > 0 && card("Sensitivity", el(".columns", dimensions.map((each, at) => sensitivity(each, best[at]))), hint);
}
