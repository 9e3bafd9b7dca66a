//! The summary of a run in the terminal: the account first, and then TradingView's figures.
//!
//! The text holds colour codes, for `anstream` to pass on or strip.

use anstyle::{AnsiColor, Style};
use pineforge_backtest::{Backtest, describe_order};
use pineforge_base::findings::{Finding, Findings, Weight};
use pineforge_base::format::{self, NONE, count, fixed, grouped, percent, plain, significant, table};
use pineforge_data::instrument::ValueOrigin;
use pineforge_runtime::broker::{AccountReport, CommissionType, HoldingCosts, QtyType, Spread, TracedOrder};

use super::{portfolio, tester};

pub const BOLD: Style = Style::new().bold();

pub fn render(run: &Backtest) -> String {
    let mut parts = vec![headline_and_findings(run.headline().as_deref(), &run.findings), heading(run)];
    match run.account() {
        Some(account) if run.spec.shares_capital() => parts.extend([
            account_table(run, account),
            portfolio::legs_table(run),
            portfolio::next_orders(run),
            tester::render(run),
        ]),
        Some(account) => {
            parts.extend([account_table(run, account), next_orders(run, account), tester::render(run)])
        }
        None => parts.push(last_values(run)),
    }
    parts.push(timing(run));
    sections(parts)
}

/// Joins the parts that are not empty.
pub fn sections(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// The headline, and below it the findings that it does not already contain.
pub fn headline_and_findings(headline: Option<&str>, findings: &Findings) -> String {
    let remaining =
        findings.iter().filter(|finding| headline.is_none_or(|text| !text.contains(&finding.message)));
    let headline = headline.map(|text| format!("{BOLD}{}{BOLD:#}", plain(text)));
    headline.into_iter().chain(remaining.map(finding)).collect::<Vec<_>>().join("\n")
}

pub fn finding(Finding { weight, message, .. }: &Finding) -> String {
    let (label, colour) = match weight {
        Weight::Critical => ("critical", AnsiColor::BrightRed),
        Weight::Warning => ("warning", AnsiColor::Yellow),
        Weight::Note => ("note", AnsiColor::Cyan),
    };
    let style = colour.on_default().bold();
    format!("{style}{label}{style:#}: {}", plain(message))
}

fn heading(run: &Backtest) -> String {
    let mut rows = if run.spec.shares_capital() { portfolio::heading(run) } else { symbol_heading(run) };
    rows.extend(
        run.spec.job.options.trade_from.map(|from| ("Trading", format!("from {}", run.clock().zoned(from)))),
    );
    let changes = run.spec.overrides.inputs.iter().chain(&run.spec.overrides.settings);
    let changes: Vec<_> = changes.map(|(key, value)| format!("{key} = {value}")).collect();
    if !changes.is_empty() {
        rows.push(("Changed", changes.join(", ")));
    }
    table(rows.into_iter().map(|(name, text)| vec![name.to_owned(), text]), 2)
}

fn symbol_heading(run: &Backtest) -> Vec<(&'static str, String)> {
    let (bars, instrument, market, clock) = (run.bars(), run.instrument(), &run.data.market, run.clock());
    let span = format!("{} to {}", clock.local(bars[0].time), clock.zoned(bars[bars.len() - 1].time));
    let kind = if market.heikin_ashi { "Heikin Ashi bar" } else { "bar" };
    let length = format::timeframe(market.chart.timeframe);
    let with_origin = |key: &str, value: f64| match run.data.description.origins.get(key) {
        Some(ValueOrigin::Inferred) => format!("{value} (inferred)"),
        Some(ValueOrigin::Default) => format!("{value} (assumed)"),
        _ => value.to_string(),
    };
    let (tick, lot) =
        (with_origin("mintick", instrument.mintick), with_origin("mincontract", instrument.mincontract));
    let mut rows = vec![
        ("Script", run.spec.script.interface().title.clone()),
        ("Bars", format!("{} of {length}, {span}", count(bars.len() as u64, kind))),
        ("Symbol", format!("{}, tick size {tick}, lot step {lot}", instrument.tickerid)),
        ("Market", run.data.description.market.clone()),
    ];
    let capital =
        format!("{} {}", run.money_format().of(run.spec.job.settings.initial_capital), run.currency());
    rows.extend(run.spec.is_strategy().then(|| ("Account", format!("{capital}, {}", order_terms(run)))));
    rows
}

/// The default size of an order, and what it costs.
pub fn order_terms(run: &Backtest) -> String {
    let (settings, currency) = (&run.spec.job.settings, run.currency());
    let (size, fee) = (settings.default_qty_value, settings.commission_value);
    let size = match settings.default_qty_type {
        QtyType::Fixed => size.to_string(),
        QtyType::Cash => format!("{size} {currency}"),
        QtyType::PercentOfEquity => format!("{size}% of equity"),
    };
    let fee = match settings.commission_type {
        _ if fee == 0.0 => "no commission".into(),
        CommissionType::Percent => format!("commission {fee}%"),
        CommissionType::CashPerContract => format!("commission {fee} a contract"),
        CommissionType::CashPerOrder => format!("commission {fee} an order"),
    };
    let slippage = match settings.slippage {
        0 => "no slippage".into(),
        ticks => format!("slippage {}", count(ticks.into(), "tick")),
    };
    let HoldingCosts { borrow_rate, spread } = run.spec.job.options.costs;
    let spread = spread.map(|spread| match spread {
        Spread::Price(price) => format!(", spread {price}"),
        Spread::ShareOfPrice(share) => format!(", spread {}%", significant(share * 100.0, 10)),
    });
    let borrow =
        (borrow_rate > 0.0).then(|| format!(", borrow {}% a year", significant(borrow_rate * 100.0, 10)));
    format!(
        "default order size {size}, {fee}, {slippage}{}{}",
        spread.unwrap_or_default(),
        borrow.unwrap_or_default()
    )
}

fn account_table(run: &Backtest, AccountReport { score, risk, payments, .. }: &AccountReport) -> String {
    let Some(risk) = risk.as_ref().filter(|_| score.trades > 0) else { return String::new() };
    let ratio = |ratio: Option<f64>| fixed(ratio, 2);
    let compared = [
        ("", "Account".into(), "Holding".into()),
        ("Return", percent(score.return_pct), percent(risk.benchmark_return_pct)),
        ("Annual return", percent(score.annual_return_pct), percent(risk.benchmark_annual_return_pct)),
        ("Max drawdown", percent(risk.max_drawdown_pct), percent(risk.benchmark_max_drawdown_pct)),
        ("Sharpe ratio", ratio(risk.sharpe), ratio(risk.benchmark_sharpe)),
    ];
    let rolling = risk
        .rolling_sharpe_low
        .map(|low| format!("{} to {}", ratio(Some(low)), ratio(risk.rolling_sharpe_high)));
    let cost = risk.break_even_cost_pct.map(|cost| format!("{}%", grouped(cost, 3)));
    let account_only = [
        ("  over any half year", rolling.unwrap_or(NONE.into())),
        ("Sortino ratio", ratio(risk.sortino)),
        ("Annual volatility", percent(risk.volatility_pct)),
        ("Annual alpha", percent(risk.alpha_pct)),
        ("Beta", ratio(risk.beta)),
        ("Time under water", percent(risk.time_underwater_pct)),
        ("  longest, in days", fixed(risk.longest_underwater_days, 1)),
        ("Time in the market", percent(risk.time_in_market_pct)),
        ("Average exposure", percent(risk.exposure_pct)),
        ("Break-even cost of a trade", run.money_format().of(risk.break_even_cost)),
        ("  of each fill's value", cost.unwrap_or(NONE.into())),
    ];
    let compared = compared.map(|(name, account, holding)| vec![name.into(), account, holding]);
    let costs = [
        ("Funding paid", payments.funding),
        ("Borrow fees", payments.borrow),
        ("Spread paid", payments.spread),
    ];
    let costs = costs
        .into_iter()
        .filter(|&(_, paid)| paid != 0.0)
        .map(|(name, paid)| (name, run.money_format().of(paid)));
    let account_only = account_only.into_iter().chain(costs).map(|(name, value)| vec![name.into(), value]);
    table(compared.into_iter().chain(account_only), 1)
}

/// The position after the last bar, and the orders that a trader would have to place for the next.
fn next_orders(run: &Backtest, account: &AccountReport) -> String {
    const MAX_LISTED_ORDERS: usize = 20;
    let Some(notes) = &account.notes else { return String::new() };
    let mut lines = Vec::new();
    if notes.position != 0.0 {
        let side = if notes.position > 0.0 { "long" } else { "short" };
        let (size, profit) = (notes.position.abs(), run.money_format().of(notes.open_profit));
        lines.push(format!("{BOLD}Position{BOLD:#}: {side} {size}, with an open profit of {profit}"));
    }
    if !notes.waiting_orders.is_empty() {
        let row = |order: &TracedOrder| vec![order.id.clone(), order.kind.clone(), describe_order(order)];
        let rows = table(notes.waiting_orders.iter().take(MAX_LISTED_ORDERS).map(row), 3);
        lines.push(format!("{BOLD}Orders that wait after the last bar{BOLD:#}\n{rows}"));
        let unlisted = notes.waiting_orders.len().saturating_sub(MAX_LISTED_ORDERS);
        lines.extend((unlisted > 0).then(|| format!("and {unlisted} more, which --json lists")));
    }
    lines.join("\n")
}

fn last_values(run: &Backtest) -> String {
    let outputs = &run.outcome.outputs;
    let plots = outputs.plots.iter().map(|plot| (&plot.title, plot.last));
    let shapes = outputs.shapes.iter().map(|shapes| (&shapes.title, shapes.last));
    let cell = |last: Option<f64>| last.map_or("na".into(), |value| significant(value, 10));
    let rows: Vec<_> = plots.chain(shapes).map(|(title, last)| vec![title.clone(), cell(last)]).collect();
    if rows.is_empty() {
        return "The script plots nothing. `--json --all-outputs` gives its drawings, tables and alerts."
            .into();
    }
    format!("{BOLD}On the last bar{BOLD:#}\n{}", table(rows, 1))
}

fn timing(run: &Backtest) -> String {
    let mut samples = run.outcome.samples_ns.clone();
    if samples.len() < 2 {
        return String::new();
    }
    samples.sort_unstable();
    let (fastest, median) = (samples[0] as f64, samples[samples.len() / 2] as f64);
    let (runs, per_bar) = (count(samples.len() as u64, "run"), median / run.bars().len() as f64);
    format!("{runs}: median {:.3} ms ({per_bar:.1} ns a bar), fastest {:.3} ms", median / 1e6, fastest / 1e6)
}
