// The traces of series that have a value on every bar: candles, volume, plots, fills and backgrounds.

function mergedCandles(view, { open, high, low, close }, placement) {
  return view.spans(placement).flatMap((span, at) => {
    if (!span) return [];
    const candle = { x: view.x[at], bar: span[1], open: NaN, high: -Infinity, low: Infinity, close: NaN };
    for (let bar = span[0]; bar <= span[1]; bar++) {
      if (Number.isNaN(open[bar] + high[bar] + low[bar] + close[bar])) continue;
      if (Number.isNaN(candle.open)) candle.open = open[bar];
      candle.high = Math.max(candle.high, high[bar]);
      candle.low = Math.min(candle.low, low[bar]);
      candle.close = close[bar];
    }
    return Number.isNaN(candle.open) ? [] : [candle];
  });
}

function candleTraces(view, yaxis, candles) {
  for (const { x, low, high } of candles) [low, high].forEach((price) => view.include(yaxis, x, price));
  return byColor(candles).map(([color, group]) => {
    const appearance = { fillcolor: color, line: { color, width: 1 } };
    const columns = ["x", "open", "high", "low", "close"].map((key) => [key, group.map((candle) => candle[key])]);
    return { type: "candlestick", yaxis, ...Object.fromEntries(columns), increasing: appearance, decreasing: appearance };
  });
}

function priceTraces(view, colors) {
  const candles = mergedCandles(view, view.run.bars);
  const tints = view.step === 1 ? view.run.outputs.bar_colors.filter(isOnChart) : [];
  for (const candle of candles) {
    const tinted = tints.map((tint) => colorAt(tint.colors, candle.bar - tint.placement.offset)).findLast(Boolean);
    candle.color = tinted ?? (candle.close >= candle.open ? colors.gain : colors.loss);
  }
  return candleTraces(view, "y", candles);
}

function scriptCandleTraces(view, series) {
  const candles = mergedCandles(view, series, series.placement);
  for (const candle of candles) candle.color = colorAt(series.colors, candle.bar);
  return candleTraces(view, view.axis(series.placement), candles);
}

/** Volume columns along the bottom of the price pane. Call it only after that pane's range is final. */
function volumeTraces(view, colors) {
  const { open, close, volume } = view.run.bars;
  const columns = view.spans().flatMap((span, at) => {
    const sum = span && volume.subarray(span[0], span[1] + 1).reduce((total, each) => total + (each || 0), 0);
    return sum > 0 ? [{ x: view.x[at], sum, color: close[span[1]] >= open[span[0]] ? colors.gain : colors.loss }] : [];
  });
  const [[bottom, top], half] = [view.range("y"), view.step * 0.38];
  const unit = ((top - bottom) * 0.16) / Math.max(...columns.map((column) => column.sum));
  return byColor(columns).map(([color, group]) => {
    const paths = group.map(({ x, sum }) => rectangle(x - half, bottom, x + half, bottom + sum * unit));
    return columnTrace("y", paths, withOpacity(color, 0.25));
  });
}

/** Draws columns that share a base as one polygon, which runs along the base between them. */
const columnTrace = (yaxis, columns, color) =>
  pathTrace(yaxis, [columns.flatMap(([a, b, c, d]) => [a, d, c, b])], solidFill(color));

function plotTraces(view, plot) {
  const { style, histbase, line_width: width } = plot;
  const yaxis = view.axis(plot.placement);
  const points = view.lastBarsWithValue(plot.values, plot.placement).flatMap((bar, at) => {
    return bar < 0 ? [] : [{ at, x: view.x[at], y: plot.values[bar], color: colorAt(plot.colors, bar) }];
  });
  const hasBase = /columns|histogram|area/.test(style);
  for (const { x, y } of points) (hasBase ? [y, histbase] : [y]).forEach((value) => view.include(yaxis, x, value));

  if (style === "columns" || style === "histogram") {
    const half = view.step * (style === "columns" ? 0.38 : Math.min(0.38, 0.1 * width));
    const column = ({ x, y }) => rectangle(x - half, histbase, x + half, y);
    return byColor(points).map(([color, group]) => columnTrace(yaxis, group.map(column), color));
  }
  if (style === "circles" || style === "cross") {
    const marker = { symbol: style === "cross" ? "cross" : "circle", size: 2 + 2 * width };
    return byColor(points).map(([color, group]) =>
      pathTrace(yaxis, [group.map(({ x, y }) => [x, y])], { mode: "markers", marker: { ...marker, color } }),
    );
  }
  return byColor(colorRuns(points, style.endsWith("br"))).map(([color, runs]) => {
    const paths = runs.map((run) => run.items.map(({ x, y }) => [x, y]));
    const grounded = (path) => [[path[0][0], histbase], ...path, [path.at(-1)[0], histbase]];
    if (hasBase) return pathTrace(yaxis, paths.map(grounded), solidFill(color));
    const shape = style.startsWith("step") ? "hv" : "linear";
    return pathTrace(yaxis, paths, { line: { color, width: width + 0.3, shape, dash: DASHES[plot.line_style] } });
  });
}

function hlineTrace(view, { price, color, line_width: width, line_style, placement }) {
  const yaxis = view.axis(placement);
  if (yaxis === "y2") view.include(yaxis, view.left, price);
  const line = { color, width, dash: DASHES[line_style] };
  return pathTrace(yaxis, [[[view.first, price], [view.last, price]]], { line });
}

function fillTraces(view, fill) {
  const edges = fill.edges.map((edge) => view.run.outputs[fill.between][edge]);
  if (!edges.every(Boolean)) return [];
  const [upper, lower] = edges.map(({ values, price, placement }) =>
    values ? view.lastBarsWithValue(values, placement).map((bar) => values[bar]) : view.x.map(() => price ?? NaN),
  );
  const { gradient } = fill;
  const ends = (bar) => [gradient.bottom_colors, gradient.top_colors].map((colors) => colorAt(colors, bar) || "#00000000");
  const items = view.spans({ ...fill.placement, offset: edges[0].placement.offset }).flatMap((span, at) => {
    if (!span || !Number.isFinite(upper[at] + lower[at])) return [];
    return [{ at, bar: span[1], color: gradient ? ends(span[1]).join(" ") : colorAt(fill.colors, span[1]) }];
  });
  const along = (edge, run) => run.items.map(({ at }) => [view.x[at], edge[at]]);
  return byColor(colorRuns(items, true)).map(([color, runs]) => {
    const paths = runs.map((run) => [...along(upper, run), ...along(lower, run).reverse()]);
    const bars = runs.flatMap((run) => run.items.map(({ bar }) => bar));
    return pathTrace(view.axis(edges[0].placement), paths, gradient ? gradientFill(gradient, color.split(" "), bars) : solidFill(color));
  });
}

/** One vertical gradient for all of `bars`, from the mean of their bottom values to the mean of their top values. */
function gradientFill({ bottom_values, top_values }, [bottom, top], bars) {
  const mean = (values) => {
    const finite = bars.map((bar) => values[bar]).filter(Number.isFinite);
    return finite.reduce((sum, value) => sum + value, 0) / finite.length;
  };
  const [start, stop] = [mean(bottom_values), mean(top_values)];
  if (Number.isNaN(start + stop)) return {};
  return { fill: "toself", fillgradient: { type: "vertical", start, stop, colorscale: [[0, bottom], [1, top]] } };
}

/** The traces of one `bgcolor()`. Call it only after the pane's range is final. */
function backgroundTraces(view, { colors, placement }) {
  const yaxis = view.axis(placement);
  const [[bottom, top], half] = [view.range(yaxis), view.step / 2];
  const items = view.spans(placement).map((span, at) => ({ x: view.x[at], color: span && colorAt(colors, span[1]) }));
  return byColor(items).map(([color, group]) =>
    columnTrace(yaxis, group.map(({ x }) => rectangle(x - half, bottom, x + half, top)), color),
  );
}
