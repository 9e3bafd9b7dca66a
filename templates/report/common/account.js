// Shows the `account` of a report: the results that a trader would have had.

const benchmarkName = (account) => `Holding ${account.benchmark ?? "the symbol"}`;

function accountFigures(account, currency) {
  const money = moneyFormat(account.final_equity - account.profit);
  return el(
    "section.card.figures",
    figure("Return", signedSpan(account.return_pct, percent), `${signed(account.profit, money)} ${currency}`),
    figure("Max drawdown", percent(account.max_drawdown_pct), `${fixed(account.longest_underwater_days, 1)} days under water at most`),
    figure("Sharpe ratio", fixed(account.sharpe), `Annual return ${percent(account.annual_return_pct)}`),
    figure("Trades", whole(account.trades), `In the market ${percent(account.time_in_market_pct, 0)} of the time`),
    figure(benchmarkName(account), signedSpan(account.benchmark_return_pct, percent), `Alpha ${percent(account.alpha_pct)}, beta ${fixed(account.beta)}`),
  );
}

function accountTable(account) {
  const money = moneyFormat(account.final_equity - account.profit);
  const compared = [
    ["Return", "return_pct", percent],
    ["Annual return", "annual_return_pct", percent],
    ["Max drawdown", "max_drawdown_pct", percent],
    ["Sharpe ratio", "sharpe", fixed],
  ].map(([name, key, format]) => [name, format(account[key]), format(account[`benchmark_${key}`])]);
  const own = [
    ["Sortino ratio", fixed(account.sortino)],
    ["Calmar ratio", fixed(account.calmar)],
    ["Annual volatility", percent(account.volatility_pct)],
    ["Annual alpha", percent(account.alpha_pct)],
    ["Beta", fixed(account.beta)],
    ["Time under water", percent(account.time_underwater_pct)],
    ["Time in the market", percent(account.time_in_market_pct)],
    ["Average exposure", percent(account.exposure_pct)],
    ["Break-even cost of a trade", money(account.break_even_cost)],
    ["Break-even cost of each fill", percent(account.break_even_cost_pct, 3)],
    ...(account.funding_paid ? [["Funding, borrow and spread paid", money(account.funding_paid)]] : []),
  ].map((row) => [...row, ""]);
  return card("The account", table(["", "Account", benchmarkName(account)], [...compared, ...own]));
}
