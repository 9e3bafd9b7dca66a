//! A live run in words: its events, its status, and how its paper account differs from a backtest.

use pineforge_backtest::{CheckedScript, describe_order};
use pineforge_base::findings::{Code, Weight};
use pineforge_base::format::{Clock, Money, count, grouped, plain, significant, table};
use pineforge_follow::list_names;
use pineforge_live::{Event, Holding, JournalStatus, Notice, PaperReport, Status, TradeDifference};
use pineforge_runtime::broker::{Side, TracedOrder, Trade};
use serde_json::{Value, json};

use super::summary::{self, BOLD, sections};
use crate::compat::fingerprint::fingerprinted_report;

const MAX_LISTED: usize = 20;

/// The checker's reasons why the script, or each of a portfolio's, can act differently live.
pub fn differences(script: &CheckedScript) -> impl Iterator<Item = String> {
    let linked = script.linked_scripts();
    let scripts = linked.iter().map(|script| &**script).chain(linked.is_empty().then_some(script));
    let warnings = scripts.flat_map(CheckedScript::warnings).filter(|warning| warning.code == "live_differs");
    warnings.map(move |warning| {
        let file = if linked.is_empty() { String::new() } else { format!("{}, ", warning.place.file) };
        let label = warning.label.as_deref().unwrap_or_default();
        format!("{file}line {}: {}: {label}", warning.place.line, warning.message)
    })
}

pub fn event(event: &Event, clock: &Clock) -> String {
    let mark = if event.signal && !event.late { "SIGNAL" } else { "" };
    let leg = event.leg.map(|_| format!("{}  ", plain(&event.symbol))).unwrap_or_default();
    format!("{}  {mark:6}  {leg}{}", clock.zoned(event.time), event.describe())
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
    let mut lines = vec![heading(state), format!("{what} with the bar of {bar}.")];
    if state.account.is_some() {
        lines[1] +=
            &format!(" It left {}{}.", if state.legs.is_empty() { "the " } else { "" }, positions(state));
        if !is_resumed && state.legs_or_self().iter().filter_map(Status::holding).any(is_active) {
            lines.push("The warm-up's position and orders are not sent. Take them on yourself, or use --start-flat; otherwise the next signal may close a position that you do not hold.".into());
        }
        if !once {
            lines.extend([leg_positions(state), orders("Waiting orders", state, |_, _| true)]);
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

fn heading(state: &Status) -> String {
    let subject = match state.legs.len() {
        0 => format!("{}, timeframe {}", plain(&state.symbol), state.timeframe),
        legs => count(legs as u64, "leg"),
    };
    format!("{BOLD}{}{BOLD:#} on {subject}", plain(&state.script))
}

fn is_active(holding: &Holding) -> bool {
    holding.position != 0.0 || !holding.waiting_orders.is_empty()
}

/// The end of a run with `--once`. `before` is where its journal ended, and `is_stale` says that the last bar is older
/// than `--max-age`.
pub fn what_to_place(state: &Status, before: Option<&Status>, is_stale: bool) -> String {
    let without_news = |index: usize| {
        let before = &before?.legs_or_self()[index];
        (before.bar_time == state.legs_or_self()[index].bar_time).then_some(before)
    };
    // Whoever took an order of a leg without a new bar for news would place it twice.
    let is_old = |index: usize, order: &TracedOrder| {
        without_news(index).and_then(Status::holding).is_some_and(|held| held.waiting_orders.contains(order))
    };
    let to_place = join([
        orders("To place", state, |index, order| !is_old(index, order)),
        orders("To place, as the last run said", state, is_old),
    ]);
    let to_place = if to_place.is_empty() && state.account.is_some() {
        "There is nothing to place.".into()
    } else {
        to_place
    };
    let has_no_news = (0..state.legs_or_self().len()).all(|index| without_news(index).is_some());
    let news = has_no_news.then(|| "There is no new bar.".to_owned());
    let stale = is_stale.then(|| {
        format!(
            "{BOLD}The last bar is older than --max-age, so get newer bars before you act on this.{BOLD:#}"
        )
    });
    join(
        news.into_iter()
            .chain([status_line(state), leg_positions(state), to_place, legs_behind(state)])
            .chain(stale),
    )
}

pub fn status(state: &Status) -> String {
    join([
        status_line(state),
        leg_positions(state),
        orders("Waiting orders", state, |_, _| true),
        legs_behind(state),
    ])
}

pub fn status_line(state: &Status) -> String {
    let verb = if state.bar_is_closed { "closed at" } else { "now at" };
    let price = state.price.map(|price| format!(" {verb} {}", significant(price, 12))).unwrap_or_default();
    let mut parts = vec![format!("Bar of {}{price}", Clock::new(&state.timezone).zoned(state.bar_time))];
    if let Some(account) = &state.account {
        let money = Money::new(account.initial_capital);
        parts.push(positions(state));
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

fn legs_with_position(state: &Status) -> Vec<&Status> {
    state.legs.iter().filter(|leg| leg.holding().is_some_and(|held| held.position != 0.0)).collect()
}

/// The position, or how many a portfolio has.
fn positions(state: &Status) -> String {
    if state.legs.is_empty() {
        format!("position {}", position(state))
    } else {
        count(legs_with_position(state).len() as u64, "position")
    }
}

fn leg_positions(state: &Status) -> String {
    let row = |leg: &Status| {
        let profit =
            leg.account.as_ref().map(|account| Money::new(account.initial_capital).of(account.open_profit));
        vec![leg.symbol.clone(), position(leg), format!("open profit {}", profit.unwrap_or_default())]
    };
    list_up_to(usize::MAX, "Positions", legs_with_position(state).into_iter().map(row))
}

fn legs_behind(state: &Status) -> String {
    let names: Vec<_> =
        state.legs.iter().filter(|leg| leg.is_behind == Some(true)).map(|leg| &*leg.symbol).collect();
    if names.is_empty() {
        return String::new();
    }
    let names = plain(&list_names(&names));
    format!(
        "{BOLD}The last bar of {names} is missing. Unless that was a holiday, the entries were ranked without it.{BOLD:#}"
    )
}

fn position(state: &Status) -> String {
    match state.holding().and_then(|held| Some((held.position, held.average_price?))) {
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

/// Lists the waiting orders that `is_listed` accepts, which is also given the position of each one's leg.
fn orders(heading: &str, state: &Status, is_listed: impl Fn(usize, &TracedOrder) -> bool) -> String {
    let mut rows = Vec::new();
    for (index, leg) in state.legs_or_self().iter().enumerate() {
        for order in leg
            .holding()
            .into_iter()
            .flat_map(|held| &held.waiting_orders)
            .filter(|order| is_listed(index, order))
        {
            let name = (!state.legs.is_empty()).then(|| leg.symbol.clone());
            rows.push(
                name.into_iter()
                    .chain([order.id.clone(), order.kind.clone(), describe_order(order)])
                    .collect(),
            );
        }
    }
    // A portfolio often has more orders than a short list would hold, and each must be placed.
    list_up_to(if state.legs.is_empty() { MAX_LISTED } else { usize::MAX }, heading, rows.into_iter())
}

fn list(heading: &str, rows: impl ExactSizeIterator<Item = Vec<String>>) -> String {
    list_up_to(MAX_LISTED, heading, rows)
}

/// A heading and the first rows of a table, or nothing if there are no rows.
fn list_up_to(most: usize, heading: &str, rows: impl ExactSizeIterator<Item = Vec<String>>) -> String {
    let more = (rows.len() > most).then(|| format!("and {} more", rows.len() - most));
    let rows = table(rows.take(most), usize::MAX);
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
        "{}: {}{}\n{} and {} since the bar of {}",
        heading(state),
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
    let legs = run.spec.shares_capital().then(|| {
        "Live, a bar's open is learnt at its close, a bar may come late, and a leg that lacks bars is not sold.".to_owned()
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
    let row = |TradeDifference { symbol, paper, backtest }: &TradeDifference| {
        let entry = paper.as_ref().or(backtest.as_ref()).map(|trade| clock.local(trade.entry_time));
        vec![
            entry.into_iter().chain(symbol.clone()).collect::<Vec<_>>().join("  "),
            format!("paper: {}", trade(paper)),
            format!("backtest: {}", trade(backtest)),
        ]
    };
    let rows = list("Trades that differ, by their entry", report.differences.iter().map(row));
    join(
        [live, verdict]
            .into_iter()
            .chain(ticks)
            .chain(legs)
            .chain(differences(&run.spec.script))
            .chain([rows]),
    )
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
