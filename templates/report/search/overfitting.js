// The figures that tell an edge from luck, and what the pages of all searches share.

const VERDICTS = {
  passed: ["gain", "Passed"],
  mixed: ["caution", "Mixed"],
  inconclusive: ["caution", "Inconclusive"],
  fragile: ["loss", "Fragile"],
  overfitted: ["loss", "No better than luck"],
  lookahead: ["loss", "Looks ahead"],
  unprofitable: ["loss", "Unprofitable"],
};

/** Columns for the main figures of a run's account: a title, a field and a format. */
const RUN_FIGURES = [
  ["Return", "return_pct", (gain) => toned(gain, percent)],
  ["Profit", "profit", toned],
  ["Max drawdown", "max_drawdown_pct", percent],
  ["Sharpe ratio", "sharpe", fixed],
  ["Trades", "trades", whole],
];

/** A combination's inputs and settings, as pairs of a name and a text. */
const chosen = (choice) => [choice.inputs, choice.overrides].flatMap(Object.entries).map(([name, value]) => [name, String(value)]);

function goalOf({ rank, where }) {
  const [name, ascending] = [rank.replace(/:\w+$/, ""), rank.endsWith(":asc")];
  const conditions = where.length > 0 ? ` where ${where.join(" and ")}` : "";
  return { name, ascending, text: `${ascending ? "lowest" : "highest"} ${name}${conditions}` };
}

const explained = (title, found, figures, ...more) => card(title, el(".figures", figures), more, el("p.muted", found.meaning));

const judged = (text, isGood) => el(`span.${isGood ? "gain" : "loss"}`, text);

function deflatedSharpeCard(found) {
  const figures = [
    figure("Confidence that it beats luck", judged(shareBelow(found.probability), found.probability >= 0.95)),
    figure("Trials", whole(found.trials)),
  ];
  const longest = Math.max(found.sharpe, found.sharpe_by_luck);
  const meter = (name, ratio, color) => {
    const style = { width: `${(100 * Math.max(0, ratio)) / longest || 0}%`, background: `var(--${color})` };
    return [el("span", name), el(".meter", el("", { style })), el("span", fixed(ratio))];
  };
  const meters = el(".meters", meter("Sharpe ratio beyond the market's", found.sharpe, "accent"), meter("By luck alone", found.sharpe_by_luck, "muted"));
  return explained("Deflated Sharpe ratio", found, figures, meters);
}

function backtestOverfittingCard(found) {
  const ranks = chart("short", (colors) => {
    const color = found.rank_shares.map((_, tenth) => (tenth < 5 ? colors.loss : colors.gain));
    const xaxis = { tickvals: [0, 9], ticktext: ["Worst tenth", "Best tenth"], showgrid: false };
    const title = { text: "Where the winner of one half came on the other" };
    const trace = { type: "bar", y: found.rank_shares, marker: { color, opacity: 0.8 }, hoverinfo: "y" };
    return { traces: [trace], layout: { xaxis: { ...xaxis, title }, yaxis: { tickformat: ".0%" } } };
  });
  const figures = [
    figure("Probability of overfitting", judged(share(found.probability), found.probability <= 0.5)),
    figure("Probability of a loss", share(found.probability_of_loss)),
  ];
  return explained("Backtest overfitting", found, figures, ranks);
}

function neighboursCard(found) {
  const figures = [
    figure("Profitable", share(found.profitable_share)),
    figure("Median profit", toned(found.median_net_profit), `The best made ${fixed(found.best_net_profit)}`),
  ];
  const rows = found.runs.map((run) => [`${run.parameter} = ${run.value}`, toned(run.account.profit), whole(run.account.trades)]);
  return explained("The best one's neighbours", found, figures, el(".short-list", table(["Change", "Profit", "Trades"], rows)));
}

function monteCarloCard(found) {
  const row = (name, spread) => [name, ...["p5", "median", "p95", "actual"].map((key) => percent(spread[key]))];
  const rows = [row("Return", found.return_pct), row("Max drawdown", found.max_drawdown_pct)];
  const figures = [figure("Probability of a loss", share(found.probability_of_loss)), figure("Paths", whole(found.paths))];
  return explained("Monte Carlo", found, figures, table(["", "5th percentile", "Median", "95th percentile", "Actual"], rows));
}

function stressCard(found) {
  const trial = (name, run) => figure(name, toned(run?.return_pct, percent), run?.probability != null && `${shareBelow(run.probability)} confidence`);
  const figures = [
    trial("With a tick of slippage", found.one_tick),
    trial("On the worst path", found.worst_path),
    found.delayed_return_pct !== null && figure("With fills a bar later", toned(found.delayed_return_pct, percent)),
    figure("Look-ahead", judged(found.lookahead ? "Found" : "None found", !found.lookahead)),
  ];
  return explained("Harsher assumptions", found, figures);
}

const verdictNotice = ({ verdict, meaning }) => notice(...VERDICTS[verdict], el("p", worded(meaning)));

function overfittingCards({ deflated_sharpe, stress, backtest_overfitting, neighbours, monte_carlo }) {
  return [
    [deflated_sharpe && deflatedSharpeCard(deflated_sharpe), stressCard(stress)],
    [backtest_overfitting && backtestOverfittingCard(backtest_overfitting), neighbours && neighboursCard(neighbours)],
    [monte_carlo && monteCarloCard(monte_carlo)],
  ].map((pair) => pair.some(Boolean) && el(".columns", pair));
}
