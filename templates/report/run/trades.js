// The list of trades: sorted by any column, and shown a page at a time.

const TRADES_PER_PAGE = 100;

/** Each column's title, the field that it shows and sorts by, its formatter, and any class for its header. */
function tradeColumns({ trades, bars, money, price }) {
  const text = (signal) => el("td.text", { title: signal }, signal);
  const side = (direction) => el(`td.text.${direction > 0 ? "accent" : "loss"}`, direction > 0 ? "Long" : "Short");
  // The legs of a portfolio have bars of their own, so its trades carry their times.
  const [when, time] = trades.symbol ? ["time", dateTime] : ["bar", (bar) => dateTime(bars.time[bar])];
  const ifClosed = (format) => (value, trade) => (trades.is_open[trade] ? NONE : format(value));
  return [
    ["#", "number", String],
    ...(trades.symbol ? [["Leg", "symbol", text, "text"]] : []),
    ["Side", "direction", side, "text"],
    ["Entry", `entry_${when}`, time],
    ["Entry signal", "entry_signal", text, "text"],
    ["Entry price", "entry_price", price],
    ["Exit", `exit_${when}`, ifClosed(time)],
    ["Exit signal", "exit_signal", text, "text"],
    ["Exit price", "exit_price", ifClosed(price)],
    ["Size", "qty", allDecimals],
    ["Profit", "pnl", (sum) => signedSpan(sum, money)],
    ["Return", "pnl_pct", (gain) => signedSpan(gain, percent)],
    ["Run-up", "runup", money],
    ["Drawdown", "drawdown", money],
    ["Cumulative", "cumulative", ifClosed(money)],
  ];
}

function tradeList(run, priceChart) {
  const [{ trades }, columns] = [run, tradeColumns(run)];
  const order = indices(trades.number.length);
  if (order.length === 0) return card(null, el("p.muted", "No order was filled."));
  const [body, position] = [el("tbody"), el("span.muted")];
  const pinned = columns.findIndex(([, field]) => field === "pnl");
  const command = el("code.command");
  const explain = (trade) => (command.textContent = `${run.explain_command} --trade ${trades.number[trade]}`);
  let start = 0;

  const row = (trade) => {
    const onclick = ({ currentTarget }) => {
      for (const other of body.children) other.ariaCurrent = other === currentTarget;
      priceChart.showTrade(trade);
      explain(trade);
    };
    const onkeydown = (event) => event.key === "Enter" && onclick(event);
    const attributes = priceChart && { tabindex: 0, onclick, onkeydown, "aria-current": trade === priceChart.selected };
    return pinColumn(tableRow(columns.map(([, field, format]) => format(trades[field][trade], trade)), attributes), pinned);
  };
  const turnTo = (first) => {
    start = first;
    const page = order.slice(start, start + TRADES_PER_PAGE);
    body.replaceChildren(...page.map(row));
    position.textContent = `${whole(start + 1)} to ${whole(start + page.length)} of ${count(order.length, "trade")}`;
    list.scrollTop = 0;
    // A button that is truly disabled would lose the focus.
    previous.ariaDisabled = start === 0;
    next.ariaDisabled = start + page.length === order.length;
  };
  const sort = (header, values) => {
    const direction = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of headers) other.ariaSort = null;
    header.ariaSort = direction > 0 ? "ascending" : "descending";
    order.sort((a, b) => direction * (values[a] < values[b] ? -1 : values[a] > values[b] ? 1 : a - b));
    turnTo(0);
  };
  const headers = columns.map(([title, field, , kind = ""], at) =>
    el(`th.${kind}`, button(title, () => sort(headers[at], trades[field]))),
  );
  const turnBy = (trades) => start + trades >= 0 && start + trades < order.length && turnTo(start + trades);
  const previous = button("Previous", () => turnBy(-TRADES_PER_PAGE));
  const next = button("Next", () => turnBy(TRADES_PER_PAGE));
  const list = el(".scroll.trades", el("table", el("thead", pinColumn(el("tr", headers), pinned)), body));
  sort(headers[0], trades.number);
  explain(0);

  const hint = el("span.muted", priceChart ? "Click a trade to see it on the chart, or a title to sort by it." : "Click a title to sort by it.");
  return card(null, el(".row.spread", hint, el(".row", position, previous, next)), list, run.explain_command && [el("p.muted", "To learn why the trade that you click was made:"), command]);
}
