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

/** Red to green about zero if higher is better and some values are negative. Otherwise brighter is better. */
function heatScale(colors, values, ascending) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  if (!ascending && low < 0) {
    const reach = Math.max(-low, high);
    return { zmin: -reach, zmax: reach, colorscale: [[0, colors.loss], [0.5, colors.grid], [1, colors.gain]] };
  }
  return { colorscale: "Viridis", reversescale: ascending };
}

function heatMaps({ dimensions, maps, best }, goal) {
  if (maps.length === 0) return null;
  const measures = [["Mean", cellMean], ["Best", goal.ascending ? cellLowest : cellHighest]];
  let [map, measure] = [maps[0], cellMean];
  const plot = chart("tall", (colors, width) => {
    const [x, y] = [dimensions[map.x], dimensions[map.y]];
    const grid = (show) => y.labels.map((_, row) => x.labels.map((_, column) => show(map.cells[row * x.labels.length + column], column, row)));
    const z = grid(measure);
    const describe = (cell, column, row) =>
      escapeLabel(`${x.name}: ${x.labels[column]}\n${y.name}: ${y.labels[row]}\n${goal.name}: ${autoDecimals(measure(cell))}\n${count(cell[0], "run")}`);
    const scale = heatScale(colors, z.flat().filter(Number.isFinite), goal.ascending);
    const appearance = { xgap: 1, ygap: 1, colorbar: { thickness: 10, outlinewidth: 0, separatethousands: true, tickprefix: " " }, hoverongaps: false, hoverinfo: "text" };
    const [bestX, bestY] = [best[map.x], best[map.y]];
    const ring = (color, width) => ({ type: "rect", x0: bestX - 0.5, x1: bestX + 0.5, y0: bestY - 0.5, y1: bestY + 0.5, line: { color, width } });
    const layout = { xaxis: bandAxis(x, ticksThatFit(width)), yaxis: bandAxis(y, () => 16), shapes: [ring(colors.card, 6), ring(colors.text, 2.5)] };
    return { traces: [{ type: "heatmap", z, text: grid(describe), ...scale, ...appearance }], layout };
  });
  const pairs = maps.map(({ x, y }) => `${dimensions[x].name} × ${dimensions[y].name}`);
  const redrawing = (change) => (at) => (change(at), plot.redraw());
  const menus = [
    maps.length > 1 && menu("Parameters", pairs, redrawing((at) => (map = maps[at]))),
    maps.some(({ cells }) => cells.some(([runs]) => runs > 1)) && menu("Figure", measures.map(([name]) => name), redrawing((at) => (measure = measures[at][1]))),
  ];
  const hint = el("p.muted", "The outlined cell holds the best run. A broad area of good results is more trustworthy than one good cell.");
  return card(null, el(".row.spread", el("h2", `Heat map of ${goal.name}`), el(".row", menus)), plot, hint);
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
