// The page of a sweep or an optimisation.

const OVERFITTING_HINT = "The best of many combinations is often just the luckiest. A sweep with `--overfitting` tells which.";

const parametersOf = (row) => [...(row.chart ? [["Chart", row.chart]] : []), ...chosenValues(row)];

function leaderboard({ top, command, options }, goal) {
  const isShown = RUN_FIGURES.some(([, field]) => `account.${field}` === goal.name);
  const titles = ["#", ...parametersOf(top[0]).map(([name]) => name), ...RUN_FIGURES.map(([title]) => title), ...(isShown ? [] : [goal.name])];
  const values = (row) => [...RUN_FIGURES.map(([, field, format]) => format(row.account[field])), ...(isShown ? [] : [autoDecimals(row.rank_value)])];
  const rows = top.map((row, place) => [place + 1, ...parametersOf(row).map(([, text]) => text), ...values(row)]);
  const hint = el("p.muted", command ? "To run the best:" : "To run the best, give these options to pineforge run:");
  const ranked = isShown ? titles.length - RUN_FIGURES.length + RUN_FIGURES.findIndex(([, field]) => `account.${field}` === goal.name) : titles.length - 1;
  return card("Best combinations", table(titles, rows, ranked), (command ?? options) && [hint, el(command ? "code.command" : "code.option", command ?? options)]);
}

function progressCard(history, goal) {
  const records = [];
  history.forEach((value, trial) => {
    const best = history[records.at(-1)] ?? (goal.ascending ? Infinity : -Infinity);
    if (goal.ascending ? value < best : value > best) records.push(trial);
  });
  const points = (trials) => ({ x: trials.map((trial) => trial + 1), y: trials.map((trial) => history[trial]) });
  const stride = Math.ceil(history.length / 2000);
  const sample = indices(history.length).filter((trial) => trial % stride === 0);
  const best = points(records);
  const build = (colors) => ({
    traces: [
      { ...points(sample), name: "Trial", mode: "markers", marker: { color: withOpacity(colors.muted, 0.5), size: 4 } },
      { x: [...best.x, history.length], y: [...best.y, best.y.at(-1)], name: "Best", mode: "lines", line: { color: colors.accent, shape: "hv" } },
    ],
    layout: { xaxis: { title: { text: "Trial" } } },
  });
  return card(`Search for the ${goal.text}`, chart("", build));
}

function render(result) {
  const goal = goalOf(result);
  const size = count(result.total_combinations, "combination");
  const kind = result.history ? `Optimisation: ${count(result.trials, "trial")} of ${size}` : `Sweep of ${size}`;
  const top = heading(result.title, [kind, `Ranked by ${goal.text}`], [result.market]);
  const [best] = result.top;
  if (!best) return [top, findingList(result.findings), notice("loss", "No result", el("p", "No combination ran and met the conditions."))];

  const values = parametersOf(best).map((pair) => pair.join(" = "));
  return [
    top,
    result.overfitting ? verdictNotice(result.overfitting) : notice("muted", "Not tested for overfitting", el("p", withCodeSpans(OVERFITTING_HINT))),
    headlineCard(result.headline),
    findingList(result.findings),
    card(`Best: ${values.join(", ")}`, el(".figures", RUN_FIGURES.map(([title, field, format]) => figure(title, format(best.account[field]))))),
    heatMaps(result.landscape, goal),
    sensitivities(result.landscape, goal),
    result.overfitting && overfittingCards(result.overfitting),
    result.history && progressCard(unpack(result.history), goal),
    leaderboard(result, goal),
  ];
}
