//! A live run in words: its events, its status, and how its paper account differs from a backtest.

use pineforge_backtest::{CheckedScript, describe_order};
use pineforge_base::findings::{Code, Weight};
use pineforge_base::format::{Clock, Money, count, grouped, plain, significant, table};
use pineforge_live::{Event, JournalStatus, Notice, PaperReport, Status, TradeDifference};
use pineforge_runtime::broker::{Side, TracedOrder, Trade};
use serde_json::{Value, json};

use super::summary::{self, BOLD, sections};
use crate::compat::fingerprint::fingerprinted_report;

const MAX_LISTED: usize = 20;

/// The checker's reasons why the script can act differently live.
pub fn differences(script: &CheckedScript) -> impl Iterator<Item = String> {
    let warnings = script.warnings().iter().filter(|warning| warning.code == "live_differs");
    warnings.map(|warning| {
        format!(
            "line {}: {}: {}",
            warning.place.line,
            warning.message,
            warning.label.as_deref().unwrap_or_default()
        )
    })
}

pub fn event(event: &Event, clock: &Clock) -> String {
    let mark = if event.signal && !event.late { "SIGNAL" } else { "" };
    format!("{}  {mark:6}  {}", clock.zoned(event.time), event.describe())
}

pub fn notice(notice: &Notice) -> String {
    let weight = if notice.is_warning { Weight::Warning } else { Weight::Note };
    summary::finding(&Code::Other.with_weight(weight, &notice.message))
}

/// Says what the warm-up or the journal left.
pub fn start(state: &Status, is_resumed: bool, streams: bool, once: bool) -> String {
    let (what, bar) = (
        if is_resumed { "The journal ends" } else { "The warm-up ends" },
        Clock::new(&state.timezone).zoned(state.bar_time),
    );
    let heading = format!(
        "{BOLD}{}{BOLD:#} on {}, timeframe {}",
        plain(&state.script),
        plain(&state.symbol),
        state.timeframe
    );
    let mut lines = vec![heading, format!("{what} with the bar of {bar}.")];
    if let Some(account) = &state.account {
        lines[1] += &format!(" It left the position {}.", position(state));
        if !is_resumed && (account.position != 0.0 || !account.waiting_orders.is_empty()) {
            lines.push("The warm-up's position and orders are not sent. Take them on yourself, or use --start-flat; otherwise the next signal may close a position that you do not hold.".into());
        }
        if !once {
            lines.push(waiting_orders("Waiting orders", &account.waiting_orders));
            let rule = if streams {
                "Each fill is a signal."
            } else {
                "A market order is a signal when it is placed, and any other order when it has filled."
            };
            lines.push(rule.into());
        }
    }
    join(lines)
}

/// The end of a run with `--once`. `is_stale` says that the last bar is older than `--max-age`.
pub fn what_to_place(state: &Status, has_no_news: bool, is_stale: bool) -> String {
    let orders = state.account.as_ref().map(|account| match &account.waiting_orders[..] {
        [] => "There is nothing to place.".into(),
        orders => {
            waiting_orders(if has_no_news { "To place, as the last run said" } else { "To place" }, orders)
        }
    });
    let news = has_no_news.then(|| "There is no new bar.".to_owned());
    let stale = is_stale.then(|| {
        format!(
            "{BOLD}The last bar is older than --max-age, so get newer bars before you act on this.{BOLD:#}"
        )
    });
    join(news.into_iter().chain([status_line(state)]).chain(orders).chain(stale))
}

pub fn status(state: &Status) -> String {
    let orders =
        state.account.as_ref().map(|account| waiting_orders("Waiting orders", &account.waiting_orders));
    join([status_line(state)].into_iter().chain(orders))
}

pub fn status_line(state: &Status) -> String {
    let price = if state.bar_is_closed { "closed at" } else { "now at" };
    let mut parts = vec![format!(
        "Bar of {} {price} {}",
        Clock::new(&state.timezone).zoned(state.bar_time),
        significant(state.price, 12)
    )];
    if let Some(account) = &state.account {
        let money = Money::new(account.initial_capital);
        parts.push(format!("position {}", position(state)));
        parts.push(format!(
            "equity {} {} (open profit {})",
            money.of(account.equity),
            plain(&account.currency),
            money.of(account.open_profit)
        ));
    }
    parts.extend(state.delay_ms.map(|delay| format!("feed delay {}", duration(delay))));
    parts.join(", ")
}

fn position(state: &Status) -> String {
    match state.account.as_ref().and_then(|account| Some((account.position, account.average_price?))) {
        Some((size, price)) => format!(
            "{} {} from {}",
            if size > 0.0 { "long" } else { "short" },
            size.abs(),
            significant(price, 10)
        ),
        None => "flat".into(),
    }
}

fn duration(millis: i64) -> String {
    match millis as f64 / 1000.0 {
        seconds @ ..120.0 => format!("{seconds:.1} s"),
        seconds @ ..7200.0 => format!("{:.0} min", seconds / 60.0),
        seconds => format!("{} h", grouped(seconds / 3600.0, 0)),
    }
}

fn waiting_orders(heading: &str, orders: &[TracedOrder]) -> String {
    list(
        heading,
        orders.iter().map(|order| vec![order.id.clone(), order.kind.clone(), describe_order(order)]),
    )
}

/// A heading and the first rows of a table, or nothing if there are no rows.
fn list(heading: &str, rows: impl ExactSizeIterator<Item = Vec<String>>) -> String {
    let more = rows.len().checked_sub(MAX_LISTED + 1).map(|more| format!("and {} more", more + 1));
    let rows = table(rows.take(MAX_LISTED), usize::MAX);
    if rows.is_empty() {
        rows
    } else {
        join([format!("{BOLD}{heading}{BOLD:#}"), rows].into_iter().chain(more))
    }
}

fn join(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn journal_status(journal: &JournalStatus) -> String {
    let (state, clock) = (&journal.status, Clock::new(&journal.status.timezone));
    let updated =
        journal.updated_at.map(|time| format!(", last updated at {}", clock.zoned(time / 1000 * 1000)));
    let heading = format!(
        "{BOLD}{}{BOLD:#} on {}, timeframe {}: {}{}\n{} and {} since the bar of {}",
        plain(&state.script),
        plain(&state.symbol),
        state.timeframe,
        if journal.is_running { "running" } else { "not running" },
        updated.unwrap_or_default(),
        count(journal.live_bars as u64, "bar"),
        count(journal.events, "event"),
        clock.zoned(journal.warmed_up_to),
    );
    let undelivered = journal.undelivered.iter().rev().map(|post| {
        vec![
            post.id.clone(),
            json!(post.state).as_str().unwrap_or_default().replace('_', " "),
            post.event.clone(),
            post.reason.clone(),
        ]
    });
    let warnings = journal
        .recent_warnings
        .iter()
        .map(|notice| vec![clock.zoned(notice.at / 1000 * 1000), notice.message.clone()]);
    sections([
        heading,
        status(state),
        list("Latest events", journal.recent_events.iter().map(|each| vec![event(each, &clock)])),
        list(
            &format!(
                "{} not known to have arrived, the latest first",
                count(journal.undelivered_count as u64, "post")
            ),
            undelivered,
        ),
        list("Latest warnings", warnings),
    ])
}

/// What the live bars added, and how the paper account differs from a backtest of the same bars.
pub fn comparison(report: &PaperReport) -> String {
    let (run, clock, money) = (&report.run, report.run.clock(), report.run.money_format());
    if !run.spec.is_strategy() {
        return String::new();
    }
    let live = format!(
        "{BOLD}Live{BOLD:#}: the figures above include the warm-up. After its last bar, of {}, {} closed for {} {}.",
        clock.zoned(report.warmed_up_to),
        count(report.live_trades().count() as u64, "trade"),
        money.of(report.live_trades().map(|trade| trade.pnl).sum::<f64>()),
        plain(run.currency()),
    );
    if report.differences.is_empty() {
        return format!("{live}\nA backtest of the same bars gives the same trades.");
    }
    let verdict = format!(
        "A backtest of the same bars differs in {}. Its net profit is {}, and the paper account's is {}.",
        count(report.differences.len() as u64, "trade"),
        money.of(report.backtest_net_profit),
        money.of(run.outcome.results.score.summary.net_pnl),
    );
    let ticks = report.has_ticks.then(|| {
        "Orders filled on the stream's updates, and a backtest assumes a path through each bar.".to_owned()
    });
    let trade = |trade: &Option<Trade>| {
        trade.as_ref().map_or("no trade".into(), |trade| {
            let side = if trade.side == Side::Long { "long" } else { "short" };
            let exit = if trade.open_at_end {
                "still open".into()
            } else {
                format!("to {} on {}", trade.exit_price, clock.local(trade.exit_time))
            };
            format!("{side} {} from {} {exit}", trade.qty, trade.entry_price)
        })
    };
    let row = |TradeDifference { paper, backtest }: &TradeDifference| {
        let entry = paper.as_ref().or(backtest.as_ref()).map(|trade| clock.local(trade.entry_time));
        vec![
            entry.unwrap_or_default(),
            format!("paper: {}", trade(paper)),
            format!("backtest: {}", trade(backtest)),
        ]
    };
    let rows = list("Trades that differ, by their entry", report.differences.iter().map(row));
    join([live, verdict].into_iter().chain(ticks).chain(differences(&run.spec.script)).chain([rows]))
}

/// The JSON report of `run`, with a section on the live part.
pub fn paper_json(report: &PaperReport) -> Value {
    let mut whole = json!(fingerprinted_report(&report.run));
    whole["live"] = json!({
        "warmed_up_to": report.warmed_up_to,
        "closed_trades": report.live_trades().count(),
        "net_pnl": report.live_trades().map(|trade| trade.pnl).sum::<f64>() + 0.0,
        "backtest_net_pnl": report.backtest_net_profit,
        "differences": report.differences,
    });
    whole
}
