// Draws Plotly charts in the page's theme.

const COLOR_NAMES = ["card", "text", "muted", "border", "grid", "accent", "gain", "loss", "caution", "exit"];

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

/**
 * Returns a chart element. `build(colors, width)` must return Plotly's `{traces, layout}`. The chart is drawn
 * once it has a size, and again when its size or the theme changes, or on `redraw()`.
 */
function chart(size, build, listeners = {}) {
  const element = el(`.chart.${size}`);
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
