// The page of one run.

function properties(run) {
  const list = (title, pairs) => {
    const plain = pairs.filter(([, value]) => typeof value !== "object" && value !== "");
    return plain.length > 0 && card(title, table(null, plain.map((pair) => pair.map(String))));
  };
  const settings = run.is_strategy && list("Strategy", Object.entries(run.settings));
  return el(".columns", list("Inputs", run.inputs), settings, list("Instrument", Object.entries(run.instrument)));
}

function render(run) {
  for (const key of ["bars", "curves", "trades", "outputs"]) run[key] = unpack(run[key]);
  run.decimals = allDecimals(run.mintick).split(".")[1]?.length ?? 0;
  run.price = (price) => fixed(price, run.decimals);
  run.money = moneyFormat(run.settings.initial_capital);

  const { time } = run.bars;
  const bars = `${count(time.length, run.heikin_ashi ? "Heikin Ashi bar" : "bar")} of ${run.timeframe}`;
  const top = heading(run.title, [run.symbol, bars, `${dateTime(time[0])} to ${dateTime(time.at(-1))} ${clock.name}`], [run.market]);
  const priceChart = new PriceChart(run);
  if (!run.is_strategy) return [top, findingList(run.findings), priceChart.element, properties(run)];

  const details = tabs({
    Overview: () => overview(run, priceChart),
    "TradingView's figures": () => testerFigures(run),
    Trades: () => tradeList(run, priceChart),
    Properties: () => properties(run),
  });
  return [top, headlineCard(run.headline), findingList(run.findings), accountFigures(run.account, run.currency), priceChart.element, details];
}
