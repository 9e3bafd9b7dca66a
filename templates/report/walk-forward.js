// The page of a walk-forward test.

/** A window's two stretches, on a line that spans all the bars. */
function stretchBars(windows, { in_sample, out_of_sample }) {
  const [start, end] = [windows[0].in_sample.first_time, windows.at(-1).out_of_sample.last_time];
  const length = (from, to) => `${(100 * (to - from)) / (end - start)}%`;
  const bar = ({ first_time, last_time }, color) =>
    el("", { style: { left: length(start, first_time), width: length(first_time, last_time), background: color } });
  const traded = `var(--${tone(out_of_sample.return_pct) || "muted"})`;
  return words(el(".stretches", bar(in_sample, "color-mix(in srgb, var(--accent) 35%, transparent)"), bar(out_of_sample, traded)));
}

function windowTable({ windows }) {
  const span = (stretch) => `${date(stretch.first_time)} to ${date(stretch.last_time)}`;
  const rows = windows.map(({ in_sample, out_of_sample, choice }, at) => [
    at + 1,
    stretchBars(windows, windows[at]),
    words(span(in_sample)),
    toned(in_sample.return_pct, percent),
    el("td.text.wrapped", choice ? chosen(choice).map((pair) => pair.join(" = ")).join(", ") : "None met the conditions"),
    words(span(out_of_sample)),
    toned(out_of_sample.return_pct, percent),
    whole(out_of_sample.num_trades),
  ]);
  return card("Windows", table(["#", "", "In sample", "Return", "Chosen", "Out of sample", "Return", "Closed trades"], rows));
}

function stabilityCard({ parameter, values, meaning }) {
  const isNumeric = values.every((value) => value === null || typeof value === "number");
  const y = values.map((value) => (isNumeric || value === null ? value : literal(value)));
  const build = (colors) => ({
    traces: [{ x0: 1, y, mode: "lines+markers", line: { color: colors.accent, shape: "hvh" }, hoverinfo: "x+y" }],
    layout: {
      xaxis: { title: { text: "Window" }, dtick: Math.ceil(values.length / 15) },
      yaxis: { type: isNumeric ? "linear" : "category" },
    },
  });
  return card(`Stability of ${parameter}`, chart("short", build), el("p.muted", meaning));
}

function render(found) {
  const { out_of_sample: result, windows, currency } = found;
  const account = { times: unpack(found.times), equity: unpack(found.equity), capital: result.initial_capital };
  const kind = `Walk-forward test: ${count(windows.length, found.anchored ? "anchored window" : "rolling window")}`;
  const figures = [
    figure("Closed trades", whole(result.num_trades)),
    figure("Profitable windows", `${result.profitable_windows} of ${windows.length}`),
    figure("Efficiency", share(result.efficiency), "of the growth in sample"),
  ];
  const breaks = windows.length > 60 ? [] : windows.slice(1).map((each) => each.out_of_sample.first_time);
  return [
    heading(found.title, [kind, `Each chose the ${goalOf(found).text}`], [found.market]),
    verdictNotice(found),
    headlineCard(found.headline),
    findingList(found.findings),
    accountFigures(found.account, currency),
    explained("Out of sample", result, figures),
    account.times.length > 0 && [card("Out-of-sample equity", equityChart({ ...account, holding: unpack(found.benchmark), breaks })), monthlyTable(account)],
    windowTable(found),
    el(".columns", found.stability.map(stabilityCard)),
    overfittingCards(found),
  ];
}
