// The script's lines, boxes, polylines, labels and tables.

/** Only this many of the newest visible labels are drawn, since each is slow to lay out. */
const MAX_LABELS = 80;
const TEXT_SIZES = { tiny: 9, small: 11, normal: 12, auto: 12, large: 16, huge: 22 };
const textSize = (size) => TEXT_SIZES[size] ?? (Number(size) || 12);
const orTransparent = (color) => color ?? "transparent";

/** The x of a drawing's point, in bars. A time that is not a bar's open is placed by the bars' average spacing. */
function drawingX({ time: times }, { bar_index, time }) {
  if (bar_index !== null || time === null) return bar_index ?? NaN;
  const nearest = Math.min(countBelow(times, time), times.length - 1);
  return nearest + (time - times[nearest]) / ((times.at(-1) - times[0]) / (times.length - 1));
}

const drawingPoint = (view, point) => [drawingX(view.run.bars, point), point.price ?? NaN];
const isInView = (view, path) => path.some(([x]) => x >= view.first) && path.some(([x]) => x <= view.last);

function linePath(view, { from, to, extend }) {
  const [start, end] = [drawingPoint(view, from), drawingPoint(view, to)];
  const beyond = ([x, y], [fromX, fromY]) => {
    const [bottom, top] = view.range(view.axis({}));
    if (x === fromX) return [x, y + Math.sign(y - fromY) * 20 * (top - bottom)];
    const edge = x > fromX ? Math.max(x, view.last) : Math.min(x, view.first);
    return [edge, y + ((edge - x) * (y - fromY)) / (x - fromX)];
  };
  return [/left|both/.test(extend) ? beyond(start, end) : start, /right|both/.test(extend) ? beyond(end, start) : end];
}

function boxPath(view, { top_left, bottom_right, extend }) {
  const [[x0, y0], [x1, y1]] = [drawingPoint(view, top_left), drawingPoint(view, bottom_right)];
  const [left, right] = [Math.min(x0, x1), Math.max(x0, x1)];
  const from = /left|both/.test(extend) ? Math.min(left, view.first) : left;
  return rectangle(from, y0, /right|both/.test(extend) ? Math.max(right, view.last) : right, y1);
}

/** The traces of lines, boxes, polylines and line fills. Drawings with the same style share a trace. */
function drawingTraces(view) {
  const { lines, boxes, polylines, linefills } = view.run.outputs.drawings;
  const drawn = (owner, path, color, width, style, fill) => {
    const line = { color: orTransparent(color), width, dash: DASHES[style] };
    return { path, appearance: { yaxis: view.axis(owner), line, ...(fill && solidFill(fill)) } };
  };
  const all = [
    ...linefills.map(({ lines: pair, color }) => {
      const [one, other] = pair.map((at) => linePath(view, lines[at]).sort((a, b) => a[0] - b[0]));
      return drawn(lines[pair[0]], [...one, ...other.reverse()], null, 0, "", color);
    }),
    ...boxes.map((box) => drawn(box, boxPath(view, box), box.border_color, box.border_width, box.border_style, box.bgcolor)),
    ...lines.map((line) => drawn(line, linePath(view, line), line.color, line.width, line.style)),
    ...polylines.map((shape) => {
      const points = shape.closed ? [...shape.points, ...shape.points.slice(0, 1)] : shape.points;
      const path = points.map((point) => drawingPoint(view, point));
      return drawn(shape, path, shape.color, shape.width, shape.style, shape.fill_color);
    }),
  ];
  const groups = Map.groupBy(all.filter(({ path }) => isInView(view, path)), ({ appearance }) => JSON.stringify(appearance));
  return [...groups.values()].map((group) => pathTrace("y", group.map(({ path }) => path), group[0].appearance));
}

/** The style of a label whose pointer is on the sides that `pointer` names, as in `label_upper_left`. */
function labelStyle(bgcolor, pointer) {
  const xanchor = pointer.match(/left|right/)?.[0] ?? "center";
  const yanchor = /^label_(left|right|center)$/.test(pointer) ? "middle" : pointer.includes("up") ? "top" : "bottom";
  const [ax, ay] = [{ left: 7, right: -7 }[xanchor] ?? 0, { top: 7, bottom: -7 }[yanchor] ?? 0];
  const arrow = { showarrow: ax !== 0 || ay !== 0, ax, ay, arrowcolor: bgcolor, arrowwidth: 2, arrowhead: 2, arrowsize: 0.8 };
  return { xanchor, yanchor, bgcolor, borderpad: 3, ...arrow };
}

function annotation(view, owner, [x, y], appearance) {
  const { text, text_color, size, halign, bold, italic } = owner.content;
  const font = { color: orTransparent(text_color), size: textSize(size), weight: bold ? 700 : 400, style: italic ? "italic" : "normal" };
  return { x, y, yref: view.axis(owner), text: escapeLabel(text || " "), align: halign, font, showarrow: false, ...appearance };
}

function labelAnnotation(view, label) {
  const [x, price] = drawingPoint(view, label.point);
  const isBesideBar = label.yloc !== "price" && view.axis(label) === "y";
  const y = isBesideBar ? besideBar(view, x, label.yloc === "abovebar", 0.01) : price;
  const pointer = isBesideBar ? (label.yloc === "belowbar" ? "up" : "down") : label.style;
  const color = /none|text_outline/.test(label.style) ? "transparent" : orTransparent(label.color);
  const hovertext = label.tooltip ? escapeLabel(label.tooltip) : undefined;
  return annotation(view, label, [x, y], { ...labelStyle(color, pointer), hovertext });
}

function boxAnnotation(view, box) {
  const [[left, y0], , [right, y1]] = boxPath(view, { ...box, extend: "none" });
  const { halign, valign } = box.content;
  const x = { left, right }[halign] ?? (left + right) / 2;
  const y = { top: Math.max(y0, y1), bottom: Math.min(y0, y1) }[valign] ?? (y0 + y1) / 2;
  return annotation(view, box, [x, y], { xanchor: halign, yanchor: valign === "center" ? "middle" : valign });
}

function drawingAnnotations(view) {
  const { labels, boxes } = view.run.outputs.drawings;
  const all = [
    ...boxes.filter((box) => box.content.text).map((box) => boxAnnotation(view, box)),
    ...labels.map((label) => labelAnnotation(view, label)),
  ];
  return all.filter(({ x, y }) => x >= view.left && x <= view.right && Number.isFinite(y)).slice(-MAX_LABELS);
}

function scriptTable({ position, bgcolor, border_color, border_width, cells }) {
  const [vertical, horizontal] = position.split("_");
  const cell = ({ content, bgcolor: background, row_span: rowspan, column_span: colspan }) => {
    const font = { fontSize: `${textSize(content.size)}px`, fontWeight: content.bold ? 700 : 400 };
    const border = `${border_width}px solid ${orTransparent(border_color)}`;
    const style = { ...font, background, border, color: content.text_color, textAlign: content.halign };
    return el("td", { rowspan, colspan, style }, content.text);
  };
  const covers = (entry, row, column) =>
    row >= entry.row && row < entry.row + entry.row_span && column >= entry.column && column < entry.column + entry.column_span;
  const used = (key) => indices(Math.max(0, ...cells.map((entry) => entry[key] + 1)));
  const rows = used("row").map((row) => {
    const near = cells.filter((entry) => covers(entry, row, entry.column));
    return used("column").map((column) => {
      const covering = near.find((entry) => covers(entry, row, column));
      if (!covering) return el("td", { style: { padding: 0 } });
      return covering.row === row && covering.column === column && cell(covering);
    });
  });
  const edge = { top: "start", left: "start", bottom: "end", right: "end" };
  const style = { background: bgcolor, alignSelf: edge[vertical] ?? "center", justifySelf: edge[horizontal] ?? "center" };
  return el("table", { style }, rows.map((row) => el("tr", row)));
}
