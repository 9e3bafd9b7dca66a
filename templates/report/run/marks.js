// The traces of markers that appear on some bars only: trades and the script's shapes.

/** With more visible trades than this, their markers would hide the candles, so none is drawn. */
const MAX_MARKS = 500;
const MAX_CAPTIONS = 24;
const LETTER_WIDTH = 6.5;

const MARK_SIZES = { tiny: 7, auto: 8, small: 10, normal: 13, large: 18, huge: 24 };
const SYMBOLS = {
  xcross: "x",
  cross: "cross",
  triangleup: "triangle-up",
  triangledown: "triangle-down",
  arrowup: "arrow-up",
  arrowdown: "arrow-down",
  labelup: "triangle-up",
  labeldown: "triangle-down",
  flag: "triangle-right",
  square: "square",
  diamond: "diamond",
};

/** The indices of the trades that are open at some time from bar `first` to bar `last`. */
function tradesBetween({ entry_bar, exit_bar }, first, last) {
  const matching = [];
  for (let trade = 0; trade < entry_bar.length; trade++) {
    if (entry_bar[trade] <= last && exit_bar[trade] >= first) matching.push(trade);
  }
  return matching;
}

/** A trade's entry and, unless it is open, its exit. */
function fillsOf(trades, trade) {
  const fill = (end, side, colorName) => {
    const [bar, price, signal] = ["bar", "price", "signal"].map((field) => trades[`${end}_${field}`][trade]);
    return { bar, price, signal, isBuy: side > 0, colorName };
  };
  const side = trades.direction[trade];
  const entry = fill("entry", side, side > 0 ? "accent" : "loss");
  return trades.is_open[trade] ? [entry] : [entry, fill("exit", -side, "exit")];
}

/** A price just above or below the bar. Call it only after the price pane's range is final. */
function besideBar(view, bar, isAbove, distance = 0.025) {
  const [[bottom, top], { high, low }] = [view.range("y"), view.run.bars];
  return isAbove ? high[bar] + (top - bottom) * distance : low[bar] - (top - bottom) * distance;
}

function tradeTraces(view, colors, visible, selected) {
  const { trades } = view.run;
  const shown = visible.length > MAX_MARKS ? [] : tradesBetween(trades, view.first, view.last);
  const path = (trade) => ["entry", "exit"].map((end) => [trades[`${end}_bar`][trade], trades[`${end}_price`][trade]]);
  const results = shown.map((trade) => ({ trade, color: trades.pnl[trade] < 0 ? colors.loss : colors.gain }));
  const traces = byColor(results).map(([color, group]) =>
    pathTrace("y", group.map(({ trade }) => path(trade)), { line: { color, width: 1.2, dash: "3px,3px" } }),
  );
  traces.push(orderFillTrace(view, colors, shown, visible.length <= MAX_CAPTIONS));
  if (selected === null) return traces;

  const [[bottom, top], [[from], [to]]] = [view.range("y"), path(selected)];
  const marker = { color: colors.card, size: 8, line: { color: colors.text, width: 2 } };
  return [
    ...traces,
    pathTrace("y", [rectangle(from - 0.5, bottom, to + 0.5, top)], solidFill(withOpacity(colors.accent, 0.09))),
    pathTrace("y", [path(selected)], { mode: "lines+markers", marker, line: { color: colors.text, width: 1.5 } }),
  ];
}

/** One arrow for the fills of a bar that go the same way, in the colour of the entry if there is one. */
function orderFillTrace(view, colors, shown, hasCaptions) {
  const fills = shown.flatMap((trade) => fillsOf(view.run.trades, trade));
  const groups = [...Map.groupBy(fills, (fill) => `${fill.bar} ${fill.isBuy}`).values()];
  const arrows = groups.map((group) => group.find((fill) => fill.colorName !== "exit") ?? group[0]).sort((a, b) => a.bar - b.bar);
  return {
    mode: hasCaptions ? "markers+text" : "markers",
    x: arrows.map((fill) => fill.bar),
    y: arrows.map((fill) => besideBar(view, fill.bar, !fill.isBuy)),
    text: captions(view, arrows),
    textposition: arrows.map((fill) => (fill.isBuy ? "bottom center" : "top center")),
    textfont: { color: colors.text, size: 11 },
    marker: {
      symbol: arrows.map((fill) => (fill.isBuy ? "triangle-up" : "triangle-down")),
      color: arrows.map((fill) => colors[fill.colorName]),
      size: hasCaptions ? 12 : 8,
      line: { color: colors.card, width: 0.5 },
    },
  };
}

/** The caption of each arrow. One that would overlap the previous caption on its side of the bars is left empty. */
function captions(view, arrows) {
  const ends = new Map();
  return arrows.map(({ bar, signal, isBuy }) => {
    const text = signal.length > 18 ? `${signal.slice(0, 17)}…` : signal;
    const half = (text.length * LETTER_WIDTH) / 2 / view.pixelsPerBar;
    if (bar - half < (ends.get(isBuy) ?? -Infinity)) return "";
    ends.set(isBuy, bar + half);
    return escapeLabel(text);
  });
}

/** The position and style of one mark of a `plotshape`, `plotchar` or `plotarrow`. */
function placeShape(view, shapes, mark) {
  const [x, value, yaxis] = [shapes.bars[mark] + shapes.placement.offset, shapes.values[mark], view.axis(shapes.placement)];
  const isArrow = shapes.style === "arrow";
  const isAbove = isArrow ? value < 0 : !/belowbar|bottom/.test(shapes.location);
  const [bottom, top] = view.range(yaxis);
  let y = bottom + (top - bottom) * (isAbove ? 0.92 : 0.08);
  if (!isArrow && shapes.location === "absolute") y = value;
  else if (yaxis === "y" && (isArrow || shapes.location.endsWith("bar"))) y = besideBar(view, x, isAbove, 0.05);
  const symbol = isArrow ? (isAbove ? "arrow-down" : "arrow-up") : (SYMBOLS[shapes.style] ?? "circle");
  const [color, textColor] = [shapes.colors[mark] || "transparent", shapes.text_colors[mark] || "transparent"];
  return { x, y, symbol, color, textColor, position: isAbove ? "top center" : "bottom center" };
}

/** Draws one series of shapes. Labels with text become annotations if few are visible; all else becomes traces. */
function drawnShapes(view, colors, shapes) {
  const { offset, show_last } = shapes.placement;
  const earliest = Math.max(view.first - offset, show_last ? view.length - show_last : 0);
  const [from, to] = [countBelow(shapes.bars, earliest), countBelow(shapes.bars, view.last - offset)];
  if (to - from > 2 * MAX_MARKS) return { traces: [], annotations: [] };
  const marks = indices(Math.max(0, to - from)).map((at) => placeShape(view, shapes, from + at));
  const visible = marks.filter(({ x, y }) => x >= view.left && x <= view.right && Number.isFinite(y));
  if (shapes.style.startsWith("label") && shapes.text && visible.length <= MAX_CAPTIONS) {
    const annotation = ({ x, y, color, textColor }) => {
      const appearance = { yref: view.axis(shapes.placement), text: escapeLabel(shapes.text), font: { color: textColor, size: 11 } };
      return { x, y, ...appearance, ...labelStyle(color, shapes.style === "labelup" ? "up" : "down") };
    };
    return { traces: [], annotations: visible.map(annotation) };
  }
  const column = (key) => marks.map((mark) => mark[key]);
  const [size, color] = [MARK_SIZES[shapes.size] ?? 8, column("color")];
  const place = { yaxis: view.axis(shapes.placement), x: column("x"), y: column("y") };
  const isChar = shapes.style === "char";
  const marker = { symbol: column("symbol"), color, size, opacity: isChar ? 0 : 1 };
  const caption = { text: escapeLabel(shapes.text), textposition: column("position"), textfont: { color: colors.text, size: 10 } };
  const trace = { ...place, mode: shapes.text && view.step === 1 ? "markers+text" : "markers", marker, ...caption };
  const chars = isChar ? [{ ...place, mode: "text", text: escapeLabel(shapes.char), textfont: { color, size: size + 3 } }] : [];
  return { traces: [trace, ...chars], annotations: [] };
}
