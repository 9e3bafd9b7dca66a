// The cards of the overfitting tests, and helpers that the pages of all searches share.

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
  ["Return", "return_pct", (gain) => signedSpan(gain, percent)],
  ["Profit", "profit", signedSpan],
  ["Max drawdown", "max_drawdown_pct", percent],
  ["Sharpe ratio", "sharpe", fixed],
  ["Trades", "trades", whole],
];

/** A combination's inputs and settings, as pairs of a name and a text. */
const chosenValues = (choice) => [choice.inputs, choice.overrides].flatMap(Object.entries).map(([name, value]) => [name, String(value)]);

function goalOf({ rank, where }) {
  const [name, ascending] = [rank.replace(/:\w+$/, ""), rank.endsWith(":asc")];
  const conditions = where.length > 0 ? ` where ${where.join(" and ")}` : "";
  return { name, ascending, text: `${ascending ? "lowest" : "highest"} ${name}${conditions}` };
}

const explainedCard = (title, test, figures, ...more) => card(title, el(".figures", figures), more, el("p.muted", test.meaning));

const passFailSpan = (text, isGood) => el(`span.${isGood ? "gain" : "loss"}`, text);

function deflatedSharpeCard(test) {
  const figures = [
    figure("Confidence that it beats luck", passFailSpan(flooredPercent(test.probability), test.probability >= 0.95)),
    figure("Trials", whole(test.trials)),
  ];
  const longest = Math.max(test.sharpe, test.sharpe_by_luck);
  const meter = (name, ratio, color) => {
    const style = { width: `${(100 * Math.max(0, ratio)) / longest || 0}%`, background: `var(--${color})` };
    return [el("span", name), el(".meter", el("", { style })), el("span", fixed(ratio))];
  };
  const meters = el(".meters", meter("Sharpe ratio beyond the market's", test.sharpe, "accent"), meter("By luck alone", test.sharpe_by_luck, "muted"));
  return explainedCard("Deflated Sharpe ratio", test, figures, meters);
}

function backtestOverfittingCard(test) {
  const ranks = chart("short", (colors) => {
    const color = test.rank_shares.map((_, tenth) => (tenth < 5 ? colors.loss : colors.gain));
    const xaxis = { tickvals: [0, 9], ticktext: ["Worst tenth", "Best tenth"], showgrid: false };
    const title = { text: "Where the winner of one half came on the other" };
    const trace = { type: "bar", y: test.rank_shares, marker: { color, opacity: 0.8 }, hoverinfo: "y" };
    return { traces: [trace], layout: { xaxis: { ...xaxis, title }, yaxis: { tickformat: ".0%" } } };
  });
  const figures = [
    figure("Probability of overfitting", passFailSpan(fractionAsPercent(test.probability), test.probability <= 0.5)),
    figure("Probability of a loss", fractionAsPercent(test.probability_of_loss)),
  ];
  return explainedCard("Backtest overfitting", test, figures, ranks);
}

function neighboursCard(test) {
  const figures = [
    figure("Profitable", fractionAsPercent(test.profitable_share)),
    figure("Median profit", signedSpan(test.median_net_profit), `The best made ${fixed(test.best_net_profit)}`),
  ];
  const rows = test.runs.map((run) => [`${run.parameter} = ${run.value}`, signedSpan(run.account.profit), whole(run.account.trades)]);
  return explainedCard("The best one's neighbours", test, figures, el(".short-list", table(["Change", "Profit", "Trades"], rows)));
}

function monteCarloCard(test) {
  const row = (name, spread) => [name, ...["p5", "median", "p95", "actual"].map((key) => percent(spread[key]))];
  const rows = [row("Return", test.return_pct), row("Max drawdown", test.max_drawdown_pct)];
  const figures = [figure("Probability of a loss", fractionAsPercent(test.probability_of_loss)), figure("Paths", whole(test.paths))];
  return explainedCard("Monte Carlo", test, figures, table(["", "5th percentile", "Median", "95th percentile", "Actual"], rows));
}

function stressCard(test) {
  const trial = (name, run) => figure(name, signedSpan(run?.return_pct, percent), run?.probability != null && `${flooredPercent(run.probability)} confidence`);
  const figures = [
    trial("With a tick of slippage", test.one_tick),
    trial("On the worst path", test.worst_path),
    test.delayed_return_pct !== null && figure("With fills a bar later", signedSpan(test.delayed_return_pct, percent)),
    figure("Look-ahead", passFailSpan(test.lookahead ? "Found" : "None found", !test.lookahead)),
  ];
  return explainedCard("Harsher assumptions", test, figures);
}

const verdictNotice = ({ verdict, meaning }) => notice(...VERDICTS[verdict], el("p", withCodeSpans(meaning)));

function overfittingCards({ deflated_sharpe, stress, backtest_overfitting, neighbours, monte_carlo }) {
  return [
    [deflated_sharpe && deflatedSharpeCard(deflated_sharpe), stressCard(stress)],
    [backtest_overfitting && backtestOverfittingCard(backtest_overfitting), neighbours && neighboursCard(neighbours)],
    [monte_carlo && monteCarloCard(monte_carlo)],
  ].map((pair) => pair.some(Boolean) && el(".columns", pair));
}
