// The page of a walk-forward test.

/** A window's in-sample and out-of-sample periods, on a timeline that spans all the windows. */
function windowTimeline(windows, { in_sample, out_of_sample }) {
  const [start, end] = [windows[0].in_sample.first_time, windows.at(-1).out_of_sample.last_time];
  const length = (from, to) => `${(100 * (to - from)) / (end - start)}%`;
  const bar = ({ first_time, last_time }, color) =>
    el("", { style: { left: length(start, first_time), width: length(first_time, last_time), background: color } });
  const traded = `var(--${signClass(out_of_sample.return_pct) || "muted"})`;
  return textCell(el(".stretches", bar(in_sample, "color-mix(in srgb, var(--accent) 35%, transparent)"), bar(out_of_sample, traded)));
}

function windowTable({ windows }) {
  const span = (stretch) => `${date(stretch.first_time)} to ${date(stretch.last_time)}`;
  const rows = windows.map(({ in_sample, out_of_sample, choice }, at) => [
    at + 1,
    windowTimeline(windows, windows[at]),
    textCell(span(in_sample)),
    signedSpan(in_sample.return_pct, percent),
    el("td.text.wrapped", choice ? chosenValues(choice).map((pair) => pair.join(" = ")).join(", ") : "None met the conditions"),
    textCell(span(out_of_sample)),
    signedSpan(out_of_sample.return_pct, percent),
    whole(out_of_sample.num_trades),
  ]);
  return card("Windows", table(["#", "", "In sample", "Return", "Chosen", "Out of sample", "Return", "Closed trades"], rows, 6));
}

function stabilityCard({ parameter, values, meaning }) {
  const isNumeric = values.every((value) => value === null || typeof value === "number");
  const y = values.map((value) => (isNumeric || value === null ? value : escapeLabel(value)));
  const build = (colors) => ({
    traces: [{ x0: 1, y, mode: "lines+markers", line: { color: colors.accent, shape: "hvh" }, hoverinfo: "x+y" }],
    layout: {
      xaxis: { title: { text: "Window" }, dtick: Math.ceil(values.length / 15) },
      yaxis: { type: isNumeric ? "linear" : "category" },
    },
  });
  return card(`Stability of ${parameter}`, chart("short", build), el("p.muted", meaning));
}

function render(test) {
  const { out_of_sample: result, windows, currency } = test;
  const account = { times: unpack(test.times), equity: unpack(test.equity), capital: result.initial_capital };
  const kind = `Walk-forward test: ${count(windows.length, test.anchored ? "anchored window" : "rolling window")}`;
  const figures = [
    figure("Closed trades", whole(result.num_trades)),
    figure("Profitable windows", `${result.profitable_windows} of ${windows.length}`),
    figure("Efficiency", fractionAsPercent(result.efficiency), "of the growth in sample"),
  ];
  const breaks = windows.length > 60 ? [] : windows.slice(1).map((each) => each.out_of_sample.first_time);
  return [
    heading(test.title, [kind, `Each chose the ${goalOf(test).text}`], [test.market]),
    verdictNotice(test),
    headlineCard(test.headline),
    findingList(test.findings),
    accountFigures(test.account, currency),
    explainedCard("Out of sample", result, figures),
    account.times.length > 0 && [card("Out-of-sample equity", equityChart({ ...account, holding: unpack(test.benchmark), breaks })), monthlyTable(account)],
    windowTable(test),
    el(".columns", test.stability.map(stabilityCard)),
    overfittingCards(test),
  ];
}
