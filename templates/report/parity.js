// The page of a comparison with TradingView's export.

function remarks(title, list) {
  const item = ({ message, options }) => el("li", withCodeSpans(message), options.length > 0 && [" ", el("code.option", options)]);
  return list.length > 0 && card(title, el("ul", list.map(item)));
}

const TRADE_FIELDS = [
  ["Side", "side", capitalised],
  ["Entry", "entry_time", String],
  ["Entry price", "entry_price", allDecimals],
  ["Exit", "exit_time", String],
  ["Exit price", "exit_price", allDecimals],
  ["Size", "qty", allDecimals],
  ["Profit", "pnl", (sum) => (Math.abs(sum) < 1 ? autoDecimals(sum) : fixed(sum))],
];

/** TradingView's row and pineforge's row for one trade, with the cells that differ highlighted. */
function differenceRows({ differs_in, tradingview, pineforge }) {
  const row = (source, trade, other, note) => {
    if (!trade) return [note, textCell(source), el("td.loss.text", { colspan: TRADE_FIELDS.length + 2 }, "No such trade")];
    const cell = ([, field, format]) => {
      const differs = other && format(other[field]) !== format(trade[field]);
      return el(`td.${differs ? "loss" : ""}`, format(trade[field]));
    };
    return [note, textCell(source), trade.trade, ...TRADE_FIELDS.map(cell), el("td.text.wrapped", `${trade.signal} → ${trade.exit_signal}`)];
  };
  return [row("TradingView", tradingview, pineforge, capitalised(differs_in)), row("pineforge", pineforge, tradingview, "")];
}

function differences({ first_differences, timezone }) {
  const titles = ["Difference", "List", "#", ...TRADE_FIELDS.map(([title]) => title), "Signals"];
  const rows = first_differences.flatMap(differenceRows);
  return rows.length > 0 && card(`First differences (times in ${timezone.given})`, table(titles, rows));
}

function brokerStateCard({ chart_time, path, position_size, equity, orders, refused }) {
  const rows = orders.map(({ id, kind, side, qty, limit, stop }) => [id, kind, side === "long" ? "Buy" : "Sell", ...[qty, limit, stop].map(allDecimals)]);
  const prices = path.slice(0, 16).map(allDecimals).join(" → ") + (path.length > 16 ? " …" : "");
  return card(
    `The broker at ${chart_time}`,
    el("p", `Position ${allDecimals(position_size)}, equity ${fixed(equity)}. Prices: ${prices}`),
    rows.length > 0 ? table(["Order", "Kind", "Side", "Size", "Limit", "Stop"], rows) : el("p.muted", "No order was working."),
    refused.map(({ id, cause }) => el("p.caution", `${id} was refused: ${capitalised(cause)}`)),
  );
}

function checksCard({ checks }) {
  const limit = (text, passes) => el(`td.text.${passes ? "gain" : "loss"}`, `${text} ${passes ? "✓" : "✗"}`);
  const row = (check) => [capitalised(check.name), autoDecimals(check.value), limit(check.excellent, check.pass_excellent), limit(check.strong, check.pass_strong)];
  return checks.length > 0 && card("Checks of the tier", table(["", "Value", "Excellent", "Strong"], checks.map(row)));
}

function render({ title, parity }) {
  const { trades, trades_after_causes: after, window } = parity;
  const verdict = parity.exact ? "Exact" : parity.first_differences.length > 0 ? "Not exact" : "Not confirmed exact";
  const figures = [
    figure("Identical trades", whole(trades.identical), after && `${whole(after.identical)} with the options below`),
    figure("TradingView's trades", whole(trades.tradingview)),
    figure("pineforge's trades", whole(trades.pineforge)),
    figure("Tier", capitalised(parity.tier), parity.tier_meaning),
  ];
  const range = [window.range_start, window.range_end].map((time) => dateTime(Date.parse(time)));
  const summary = `${whole(trades.identical)} of TradingView's ${count(trades.tradingview, "trade")} identical.`;
  return [
    heading(title, ["Parity with TradingView", parity.bars_source, `${range.join(" to ")} UTC`]),
    notice(parity.exact ? "gain" : "loss", verdict, el("p", summary)),
    findingList(parity.findings),
    card(null, el(".figures", figures)),
    remarks("Likely causes", parity.causes),
    remarks("Assumed", parity.assumptions),
    differences(parity),
    parity.moment && brokerStateCard(parity.moment),
    checksCard(parity),
  ];
}
