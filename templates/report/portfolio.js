// The page of a portfolio.

function exposureChart({ exposure }) {
  const x = exposure.map((day) => dateTime(day.time_ms));
  const build = (colors) => {
    const area = (name, y, color) => ({ name, x, y, mode: "lines", line: { color, width: 1 }, fill: "tozeroy", fillcolor: withOpacity(color, 0.2), hovertemplate: "%{y:.1f}%" });
    const traces = [
      area("Long", exposure.map((day) => day.long_pct), colors.accent),
      area("Short", exposure.map((day) => -day.short_pct), colors.loss),
      { name: "Positions", x, y: exposure.map((day) => day.positions), yaxis: "y2", mode: "lines", line: { color: colors.muted, width: 1, shape: "hv" } },
    ];
    const yaxis = { domain: [0.3, 1], side: "right", ticksuffix: "%" };
    return { traces, layout: { showlegend: true, hovermode: "x unified", margin: { t: 28 }, xaxis: { type: "date", anchor: "y2" }, yaxis, yaxis2: { domain: [0, 0.22], side: "right", rangemode: "tozero", nticks: 3 } } };
  };
  return exposure.length > 1 && card("Exposure at each day's end, as a share of the equity", chart("", build));
}

function legsTable({ portfolio: { legs }, money }) {
  const rows = legs.toSorted((a, b) => b.profit - a.profit).map((leg) => [
    textCell(leg.symbol),
    signedSpan(leg.contribution_pct, percent),
    signedSpan(leg.profit, money),
    percent(leg.weight * 100),
    whole(leg.trades),
    whole(Object.values({ ...leg.refused_orders, pyramiding: 0 }).reduce((total, orders) => total + orders)),
    fixed(leg.profit_factor, 3),
    money(leg.funding_paid),
    fixed(leg.correlation_with_rest),
  ]);
  const titles = ["Leg", "Contribution", "Profit", "Weight", "Trades", "Refused", "Profit factor", "Costs of holding", "Correlation with the rest"];
  return card("Each leg's part", el(".short-list", table(titles, rows)));
}

function correlationChart({ legs, correlations, mean_correlation }) {
  const note = el("p.muted", `The correlation of two legs' daily profits averages ${fixed(mean_correlation)}.`);
  // The legs are plotted by index, so that Plotly does not read their names as numbers or dates.
  const axis = { tickvals: indices(legs.length), ticktext: legs.map((leg) => escapeLabel(leg.symbol)), showgrid: false, zeroline: false };
  const build = (colors) => {
    const text = correlations.map((row, y) => row.map((value, x) => escapeLabel(`${legs[y].symbol} and ${legs[x].symbol}: ${fixed(value)}`)));
    const colorscale = [[0, colors.caution], [0.5, colors.grid], [1, colors.accent]];
    const trace = { type: "heatmap", z: correlations, text, zmin: -1, zmax: 1, colorscale, xgap: 1, ygap: 1, hoverinfo: "text", hoverongaps: false, colorbar: { thickness: 10, outlinewidth: 0 } };
    return { traces: [trace], layout: { xaxis: axis, yaxis: { ...axis, autorange: "reversed" } } };
  };
  return mean_correlation !== null && card("Correlation", correlations?.length === legs.length && chart(legs.length > 10 ? "tall" : "", build), note);
}

function positionsAndOrders({ portfolio, waiting_orders, money }) {
  const position = (leg) => [textCell(leg.symbol), `${leg.position > 0 ? "Long" : "Short"} ${allDecimals(Math.abs(leg.position))}`, signedSpan(leg.open_profit, money)];
  const positions = portfolio.legs.filter((leg) => leg.position).map(position);
  const orders = waiting_orders.map((cells) => cells.map((text) => textCell(text)));
  const list = (titles, rows, none) => (rows.length > 0 ? el(".short-list", table(titles, rows)) : el("p.muted", none));
  return card("After the last bar", list(["Leg", "Position", "Open profit"], positions, "No position."), list(["Leg", "Order", "Kind", "Waits to"], orders, "No order waits."));
}

function portfolioOverview(run) {
  const { first_bar, equity, benchmark } = run.curves;
  if (equity.length === 0) return card(null, el("p.muted", "No bar could be traded."));
  const account = { times: run.bars.time.subarray(first_bar), equity, capital: run.settings.initial_capital };
  return [
    card("Equity and drawdown at each close", equityChart({ ...account, holding: benchmark })),
    exposureChart(run.portfolio),
    legsTable(run),
    monthlyTable(account),
    el(".columns", accountTable(run.account), el(".stack", positionsAndOrders(run), correlationChart(run.portfolio))),
  ];
}

function render(run) {
  for (const key of ["bars", "curves", "trades"]) run[key] = unpack(run[key]);
  Object.assign(run, { price: allDecimals, money: moneyFormat(run.settings.initial_capital) });
  const details = tabs({
    Overview: () => portfolioOverview(run),
    "Closed trades": () => [run.account.explanation && card(null, el("p", run.account.explanation)), el(".columns", performanceTables(run)[0], returnsChart(run))],
    Trades: () => tradeList(run),
  });
  const top = heading(run.title, ...run.facts.filter((fact) => fact !== run.title).map((fact) => [fact]));
  return [top, headlineCard(run.headline), findingList(run.findings), accountFigures(run.account, run.currency), details];
}
