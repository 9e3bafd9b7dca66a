//! The result of a parity check, as text.

use pineforge_base::format::{NONE, count, grouped, plain, significant, table};
use pineforge_parity::result::{
    Explanation, FirstDifferenceTrace, Parity, ShownTrade, TradeCounts, TradeDifference,
};
use pineforge_runtime::broker::{Side, TracedOrder};

use crate::report::command;

/// How many prices of a bar's path are shown, since a magnified bar has many.
const MAX_PATH_POINTS: usize = 16;

pub fn render(parity: &Parity) -> String {
    let sections = [
        Some(headline(parity)),
        causes(parity),
        section("Assumed", &bullets(&parity.assumptions)),
        workbook(parity),
        section(
            &format!("First differences (times in {})", plain(&parity.timezone.given)),
            &differences(&parity.first_differences),
        ),
        parity.moment.as_ref().and_then(broker_state),
        checks(parity),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

fn section(title: &str, body: &str) -> Option<String> {
    let lines: Vec<String> = body.lines().map(|line| format!("  {line}").trim_end().into()).collect();
    (!lines.is_empty()).then(|| format!("{title}\n{}", lines.join("\n")))
}

fn agreement(counts: TradeCounts) -> String {
    let (identical, all) = (grouped(counts.identical as f64, 0), count(counts.tradingview as u64, "trade"));
    let ours = format!(", and pineforge has {}", grouped(counts.pineforge as f64, 0));
    format!(
        "{identical} of TradingView's {all} identical{}",
        if counts.pineforge == counts.tradingview { "" } else { &ours }
    )
}

fn headline(parity: &Parity) -> String {
    let verdict = match parity.first_differences.is_empty() {
        _ if parity.exact => "Exact",
        true => "Not confirmed exact",
        false => "Not exact",
    };
    let tier = format!("{:?}", parity.tier).to_lowercase();
    let meaning = if parity.exact { String::new() } else { format!(" ({})", parity.tier_meaning) };
    let (start, end) = (&parity.window.range_start, &parity.window.range_end);
    format!("{verdict}: {}\nTier: {tier}{meaning}\nBars: {start} to {end}", agreement(parity.trades))
}

fn bullets(remarks: &[Explanation]) -> String {
    let bullet = |remark: &Explanation| {
        let options = command::line(&remark.options);
        let options = if options.is_empty() { options } else { format!(" ({options})") };
        plain(&format!("- {}{options}", remark.message))
    };
    remarks.iter().map(bullet).collect::<Vec<_>>().join("\n")
}

fn causes(parity: &Parity) -> Option<String> {
    let mut body = bullets(&parity.causes);
    if let Some(counts) = parity.trades_after_causes {
        body += &format!("\nTried with those options: {}", agreement(counts));
    }
    if body.is_empty() && !parity.exact {
        body = "None found. Check that the script, its inputs and the bars are those of the export.".into();
    }
    section("Likely cause", &body)
}

fn workbook(parity: &Parity) -> Option<String> {
    let applied = parity.export.settings_from_export.len() as u64;
    (applied > 0).then(|| format!("Applied {} from the workbook", count(applied, "value")))
}

fn differences(differences: &[TradeDifference]) -> String {
    let titles =
        ["", "Side", "Entry", "Exit", "Signals", "Entry price", "Exit price", "Size", "Profit", "Differs in"];
    let mut rows = vec![titles.map(String::from).to_vec()];
    for difference in differences {
        let differs_in = if difference.tradingview.is_some() && difference.pineforge.is_some() {
            difference.differs_in
        } else {
            ""
        };
        rows.push(
            [trade_row("TradingView", difference.tradingview.as_ref()), vec![differs_in.into()]].concat(),
        );
        rows.push(trade_row("pineforge", difference.pineforge.as_ref()));
    }
    if differences.is_empty() { String::new() } else { table(rows, 5) }
}

fn side(side: Side, long: &str, short: &str) -> String {
    (if side == Side::Long { long } else { short }).into()
}

fn trade_row(list: &str, trade: Option<&ShownTrade>) -> Vec<String> {
    let Some(trade) = trade else { return vec![list.into(), "none".into()] };
    let if_closed = |text: String| if trade.open_at_range_end { NONE.into() } else { text };
    vec![
        format!("{list} #{}", trade.trade),
        side(trade.side, "long", "short"),
        trade.entry_time.clone(),
        if trade.open_at_range_end { "open".into() } else { trade.exit_time.clone() },
        format!("{} / {}", trade.signal, trade.exit_signal),
        number(trade.entry_price),
        if_closed(number(trade.exit_price)),
        number(trade.qty),
        if_closed(significant(trade.pnl, 8)),
    ]
}

fn number(value: f64) -> String {
    significant(value, 12)
}

fn broker_state(moment: &FirstDifferenceTrace) -> Option<String> {
    let trace = &moment.trace;
    let mut path: Vec<String> = trace.path.iter().take(MAX_PATH_POINTS).map(|&price| number(price)).collect();
    path.extend((trace.path.len() > MAX_PATH_POINTS).then(|| "...".into()));
    let mut lines = vec![
        format!("Path: {}", path.join(" -> ")),
        format!("Position: {}, with equity of {}", number(trace.position_size), grouped(trace.equity, 2)),
    ];
    lines.extend(trace.orders.iter().map(order));
    lines.extend(trace.orders.is_empty().then(|| "No orders in the book".into()));
    lines.extend(
        trace.refused.iter().map(|order| plain(&format!("Refused: `{}` {}", order.id, order.cause.reason()))),
    );
    section(&format!("In pineforge as the bar of {} opens", moment.chart_time), &lines.join("\n"))
}

fn order(order: &TracedOrder) -> String {
    let levels = [("limit", order.limit), ("stop", order.stop), ("trailing from", order.trail_activation)];
    let levels: Vec<String> =
        levels.into_iter().filter_map(|(name, level)| Some(format!("{name} {}", number(level?)))).collect();
    let levels = if levels.is_empty() { "at market".into() } else { levels.join(", ") };
    plain(&format!(
        "Order: {} `{}`, {} {}, {levels}",
        order.kind,
        order.id,
        side(order.side, "buy", "sell"),
        number(order.qty)
    ))
}

/// Lists the checks that fall short of the `excellent` tier.
fn checks(parity: &Parity) -> Option<String> {
    let failed = parity.checks.iter().filter(|check| !check.pass_excellent && check.value.is_some());
    let lines = failed.map(|check| {
        let value = significant(check.value.unwrap_or_default(), 3);
        format!("{}: {value} (excellent: {}; strong: {})", check.name, check.excellent, check.strong)
    });
    section("Short of excellent", &lines.collect::<Vec<_>>().join("\n"))
}
