//! A screen as a table in the terminal, and as CSV.

use std::io::{self, Write};

use pineforge_backtest::describe_order;
use pineforge_base::format::{Clock, NONE, date_time, escape_formula, percent, plain, significant, table};
use pineforge_research::screen::{Screen, ScreenAlert, ScreenFailure, ScreenRow};
use serde_json::Value;

use super::summary::{BOLD, headline_and_findings, sections};

/// A wider table would wrap in the terminal.
const MAX_SHOWN_PLOTS: usize = 8;

pub fn render(screen: &Screen) -> String {
    let rows = || screen.rows.iter();
    let list = |title: &str, lines: Vec<Vec<String>>| match lines.is_empty() {
        true => String::new(),
        false => format!("{BOLD}{title}{BOLD:#}\n{}", table(lines, 2)),
    };
    let by_symbol = |texts: fn(&ScreenRow) -> Vec<String>| {
        rows().flat_map(|row| texts(row).into_iter().map(|text| vec![row.symbol.clone(), text])).collect()
    };
    let failure = |ScreenFailure { symbol, message, hint, .. }: &ScreenFailure| {
        vec![symbol.clone(), hint.iter().fold(message.clone(), |message, hint| format!("{message}; {hint}"))]
    };
    sections([
        headline_and_findings(Some(&screen.headline), &screen.findings),
        values_table(screen),
        list("Alerts on the last bar", by_symbol(alerts)),
        list("Orders that wait after the last bar", by_symbol(orders)),
        list("Not screened", screen.failures.iter().map(failure).collect()),
    ])
}

fn values_table(screen: &Screen) -> String {
    if screen.rows.is_empty() {
        return String::new();
    }
    let number = |value: Option<f64>| value.map_or(NONE.into(), |value| significant(value, 7));
    let shown_plots = || screen.plots.iter().take(MAX_SHOWN_PLOTS);
    let is_shown =
        |rank: &String| rank.rsplit_once(':').is_some_and(|(name, _)| shown_plots().any(|plot| plot == name));
    let rank = screen.rank.clone().filter(|rank| !is_shown(rank));
    let mut header = ["Symbol", "Last bar", "Close", "Change"].map(String::from).to_vec();
    header.extend(shown_plots().cloned());
    header.extend(screen.is_strategy.then(|| "Position".into()));
    header.extend(rank.clone());
    let cells = |row: &ScreenRow| {
        let time = Clock::new(&row.timezone).local(row.time) + if row.stale { " (stale)" } else { "" };
        let mut cells = vec![row.symbol.clone(), time, significant(row.close, 10), percent(row.change_pct)];
        cells.extend(row.plots.values().take(MAX_SHOWN_PLOTS).map(|value| number(value.as_f64())));
        cells.extend(screen.is_strategy.then(|| number(row.position)));
        cells.extend(rank.is_some().then(|| number(row.rank_value)));
        cells
    };
    let mut text = table([header].into_iter().chain(screen.rows.iter().map(cells)), 2);
    if screen.rows.len() < screen.matched {
        text += &format!("\nand {} more", screen.matched - screen.rows.len());
    }
    if screen.plots.len() > MAX_SHOWN_PLOTS {
        text += &format!("\n--json and --out give all {} plots", screen.plots.len());
    }
    text
}

fn alerts(row: &ScreenRow) -> Vec<String> {
    let text = |ScreenAlert { condition, message }: &ScreenAlert| match condition {
        Some(title) if message.is_empty() => title.clone(),
        Some(title) => format!("{title}: {message}"),
        None => message.clone(),
    };
    row.alerts.iter().map(text).collect()
}

fn orders(row: &ScreenRow) -> Vec<String> {
    row.waiting_orders
        .iter()
        .map(|order| format!("{} ({}): {}", order.id, order.kind, describe_order(order)))
        .collect()
}

/// Writes a row for each match, and then one for each failure. Times are UTC, and an empty cell is na.
pub fn write_csv(screen: &Screen, out: &mut dyn Write) -> io::Result<()> {
    // The byte-order mark makes Excel read the text as UTF-8.
    out.write_all("\u{feff}".as_bytes())?;
    let mut writer = csv::Writer::from_writer(out);
    let before = ["symbol", "time_utc", "stale", "open", "high", "low", "close", "volume", "change_pct"];
    let after = ["position", "open_profit", "rank_value", "alerts", "orders", "error"];
    let title = |title: &String| match before.iter().chain(&after).any(|name| name == title) {
        true => format!("plot.{title}"),
        false => title.clone(),
    };
    let header: Vec<_> = before
        .map(String::from)
        .into_iter()
        .chain(screen.plots.iter().map(title))
        .chain(after.map(String::from))
        .collect();
    let width = header.len();
    let mut write =
        |cells: Vec<String>| writer.write_record(cells.iter().map(|cell| escape_formula(cell).into_owned()));
    write(header)?;
    for row in &screen.rows {
        let prices = [row.open, row.high, row.low, row.close]
            .map(Some)
            .into_iter()
            .chain([row.volume, row.change_pct]);
        let numbers = prices.chain(row.plots.values().map(Value::as_f64)).chain([
            row.position,
            row.open_profit,
            row.rank_value,
        ]);
        let mut cells = vec![row.symbol.clone(), date_time(row.time), row.stale.to_string()];
        cells.extend(numbers.map(|number| number.map(|number| number.to_string()).unwrap_or_default()));
        cells.extend([alerts(row), orders(row), Vec::new()].map(|texts| plain(&texts.join("; "))));
        write(cells)?;
    }
    for failure in &screen.failures {
        let mut cells = vec![String::new(); width];
        (cells[0], cells[width - 1]) = (failure.symbol.clone(), plain(&failure.message));
        write(cells)?;
    }
    writer.flush()
}
