// Draws Plotly charts in the page's theme.

const COLOR_NAMES = ["card", "text", "muted", "border", "grid", "accent", "gain", "loss", "caution", "exit", "zero"];

function palette() {
  const style = getComputedStyle(document.documentElement);
  return Object.fromEntries(COLOR_NAMES.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
}

const withOpacity = (color, opacity) => color.slice(0, 7) + Math.round(opacity * 255).toString(16).padStart(2, "0");

/** Plotly interprets HTML tags in labels, so all of a user's text must be escaped with this. */
function escapeLabel(text) {
  const escaped = String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return escaped.replaceAll("\n", "<br>");
}

function themeTemplate(colors) {
  const family = getComputedStyle(document.body).fontFamily;
  const axis = { gridcolor: colors.grid, zerolinecolor: colors.border, fixedrange: true, automargin: true, ticks: "" };
  const spike = { spikecolor: colors.muted, spikethickness: -2, spikedash: "3px,3px" };
  const layout = {
    font: { family, size: 11.5, color: colors.muted },
    paper_bgcolor: colors.card,
    plot_bgcolor: colors.card,
    margin: { l: 8, r: 8, t: 8, b: 26 },
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", font: { color: colors.text } },
    hoverlabel: { bgcolor: colors.card, bordercolor: colors.border, font: { family, color: colors.text } },
    xaxis: { ...axis, ...spike, zeroline: false },
    yaxis: { ...axis, separatethousands: true, exponentformat: "none", ticklabelstandoff: 6 },
  };
  return { layout };
}

/** Returns the keys that move a chart's tooltip from point to point. Screen readers hear it through `voice`. */
function readingKeys(element, voice) {
  const cursor = { x: -1, y: 0 };
  const move = (columns, rows = 0) => () => {
    const curveNumber = element.data.findIndex((trace) => trace.hoverinfo !== "skip");
    const { x, y, z } = element.data[curveNumber];
    cursor.x = clamp(cursor.x + columns, 0, (z?.[0] ?? y).length - 1);
    cursor.y = clamp(cursor.y + rows * (element.layout.yaxis.range[0] > element.layout.yaxis.range[1] ? -1 : 1), 0, (z?.length ?? 1) - 1);
    const isShared = element.layout.hovermode === "x unified";
    const point = z ? { xval: cursor.x, yval: cursor.y } : isShared ? { xval: Date.parse(`${x[cursor.x]}Z`) } : [{ curveNumber, pointNumber: cursor.x }];
    Plotly.Fx.hover(element, point, "xy");
    // Plotly may put off a tooltip that follows another closely.
    setTimeout(() => (voice.textContent = [...element.querySelectorAll(".hoverlayer text")].map((text) => text.textContent).join(", ")), 80);
  };
  return { ArrowLeft: move(-1), ArrowRight: move(1), ArrowUp: move(0, 1), ArrowDown: move(0, -1), PageUp: move(-50), PageDown: move(50), Home: move(-Infinity), End: move(Infinity) };
}

/**
 * Returns a chart element. `build(colors, width)` must return Plotly's `{traces, layout}`. The chart is drawn
 * once it has a size, and again when its size or the theme changes, or on `redraw()`. `keys` replaces
 * the usual actions of the keyboard.
 */
function chart(size, build, listeners = {}, keys = null) {
  const voice = el(".unseen", { "aria-live": "polite" });
  const element = el(`.chart.${size}`, { tabindex: 0, role: "application", "aria-label": "Chart. The arrow keys read its points." }, voice);
  element.addEventListener("keydown", onKeys(keys ?? readingKeys(element, voice)));
  element.addEventListener("blur", () => element.data && Plotly.Fx.unhover(element));
  // Plotly would take every touch for a drag, and so keep the page from scrolling.
  element.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
  element.redraw = () => {
    const { clientWidth: width, clientHeight: height } = element;
    if (width === 0) return;
    const [colors, isFirst] = [palette(), !element.on];
    const { traces, layout } = build(colors, width);
    const config = { displayModeBar: false, showTips: false, doubleClick: false, scrollZoom: layout.dragmode === "pan" };
    Plotly.react(element, traces, { template: themeTemplate(colors), width, height, ...layout }, config);
    if (isFirst) Object.entries(listeners).forEach(([name, listener]) => element.on(name, listener));
  };
  new ResizeObserver(element.redraw).observe(element);
  addEventListener("themechange", element.redraw);
  return element;
}
