// A run's figures: the account's, and those of TradingView's Strategy Tester.

/** The Overview tab. Its curves leave out the warm-up bars. */
function overview(run, priceChart) {
  const { first_bar, equity, benchmark } = run.curves;
  if (equity.length === 0) return card(null, el("p.muted", "No bar could be traded."));
  const account = { times: run.bars.time.subarray(first_bar), equity, capital: run.settings.initial_capital };
  const curve = equityChart({ ...account, holding: benchmark, onpick: (at) => priceChart.centre(first_bar + at) });
  const beside = el(".stack", nextOrders(run), rollingSharpeChart(run.curves));
  return [card("Equity and drawdown at each close", curve), monthlyTable(account), el(".columns", accountTable(run.account), beside)];
}

function nextOrders({ account: { position, open_profit }, waiting_orders, money }) {
  const held = position ? `${position > 0 ? "Long" : "Short"} ${allDecimals(Math.abs(position))}, with an open profit of ${money(open_profit)}.` : "No position.";
  const orders = waiting_orders.map((cells) => cells.map((text) => textCell(text)));
  return card("After the last bar", el("p", held), orders.length > 0 ? table(["Order", "Kind", "Waits to"], orders) : el("p.muted", "No order waits."));
}

function rollingSharpeChart({ days, rolling_sharpe }) {
  const build = (colors) => ({
    traces: [{ x: Array.from(days, dateTime), y: [...rolling_sharpe], mode: "lines", line: { color: colors.accent }, hovertemplate: "%{x}: %{y:.2f}<extra></extra>" }],
    layout: { xaxis: { type: "date" } },
  });
  return rolling_sharpe.filter(Number.isFinite).length > 1 && card("Sharpe ratio of the last half year", chart("", build));
}

const TESTER_NOTE =
  "These are the figures of TradingView's Strategy Tester. Its profit counts closed trades only, its drawdown is from " +
  "the highest closed equity to any price inside a bar, and its holding starts at the first entry.";

function testerFigures(run) {
  const [bySide, equity] = performanceTables(run);
  const { explanation } = run.account;
  return [card(null, el("p.muted", TESTER_NOTE), explanation && el("p", explanation)), el(".columns", bySide, el(".stack", equity, returnsChart(run)))];
}

function performanceTables({ figures, money }) {
  const signedMoney = (sum) => signedSpan(sum, money);
  const ratio = (number) => fixed(number, 3);
  const bars = (number) => fixed(number, 1);
  // The largest sum and the largest percentage can be those of different trades, so they get a row each.
  const hasShare = (group, key) => `${key}_pct` in group && !/^(largest|max_equity)/.test(key);
  const cell = (group, key, format) => [format(group[key]), hasShare(group, key) && el("small", percent(group[`${key}_pct`]))];
  const bySide = [
    ["Net profit", "net_profit", signedMoney],
    ["Gross profit", "gross_profit", money],
    ["Gross loss", "gross_loss", money],
    ["Commission paid", "commission_paid", money],
    ["Profit factor", "profit_factor", ratio],
    ["Closed trades", "num_trades", whole],
    ["Winning trades", "num_wins", whole],
    ["Losing trades", "num_losses", whole],
    ["Percent profitable", "percent_profitable", percent],
    ["Average trade", "avg_trade", signedMoney],
    ["Average win", "avg_win", money],
    ["Average loss", "avg_loss", money],
    ["Average win / average loss", "ratio_avg_win_avg_loss", ratio],
    ["Largest win", "largest_win", money],
    ["Largest win in percent", "largest_win_pct", percent],
    ["Largest loss", "largest_loss", money],
    ["Largest loss in percent", "largest_loss_pct", percent],
    ["Most wins in a row", "max_consecutive_wins", whole],
    ["Most losses in a row", "max_consecutive_losses", whole],
    ["Average bars in a trade", "avg_bars_in_trade", bars],
    ["Average bars in a win", "avg_bars_in_wins", bars],
    ["Average bars in a loss", "avg_bars_in_losses", bars],
  ].map(([name, ...how]) => [name, ...[figures.all, figures.longs, figures.shorts].map((side) => cell(side, ...how))]);
  const ofAccount = [
    ["Open profit", "open_pl", signedMoney],
    ["Max drawdown from closed equity", "max_equity_drawdown", money],
    ["The same in percent", "max_equity_drawdown_pct", percent],
    ["Max run-up", "max_equity_runup", money],
    ["Max run-up in percent", "max_equity_runup_pct", percent],
    ["Buy and hold from the first entry", "buy_hold_return", signedMoney],
    ["Yearly growth of closed equity", "cagr", percent],
    ["Monthly Sharpe ratio", "sharpe_ratio", ratio],
    ["Monthly Sortino ratio", "sortino_ratio", ratio],
    ["Largest position", "max_contracts_held", allDecimals],
    ["Margin calls", "margin_calls", whole],
  ].map(([name, ...how]) => [name, cell(figures, ...how)]);
  return [card("Closed trades", table(["", "All", "Long", "Short"], bySide)), card("Closed equity", table(null, ofAccount))];
}

/** A round bin width that divides the range of the values, extended to zero, into about 60 bins or fewer. */
function binWidth(values) {
  const span = values.reduce((a, b) => Math.max(a, b), 0) - values.reduce((a, b) => Math.min(a, b), 0);
  const power = 10 ** Math.floor(Math.log10(span / 60 || 1));
  return [1, 2, 5, 10].map((digit) => digit * power).find((width) => span / width <= 60);
}

/** A histogram of the trades' returns. Zero is a bin edge, so that no bin holds both wins and losses. */
function returnsChart({ trades }) {
  const closed = Array.from(trades.pnl_pct).filter((gain, trade) => !trades.is_open[trade] && Number.isFinite(gain));
  const width = binWidth(closed);
  const bins = [...Map.groupBy(closed, (gain) => Math.floor(gain / width))];
  const describe = ([bin, gains]) => `${autoDecimals(bin * width)}% to ${autoDecimals((bin + 1) * width)}%: ${count(gains.length, "trade")}`;
  const build = (colors) => {
    const [x, y] = [bins.map(([bin]) => (bin + 0.5) * width), bins.map(([, gains]) => gains.length)];
    const marker = { color: x.map((gain) => colors[signClass(gain)]) };
    const trace = { type: "bar", x, y, width: width * 0.88, marker, hovertext: bins.map(describe), hoverinfo: "text" };
    return { traces: [trace], layout: { xaxis: { ticksuffix: "%", showgrid: false } } };
  };
  return closed.length > 0 && card("Closed trades by return", chart("", build));
}
