//! What the scripts on the chart show, from the page's shapes into the source's.

use std::collections::BTreeMap;

use pineforge_base::error::Result;
use pineforge_base::json::Object;
use pineforge_runtime::broker::Side;
use serde::Deserialize;
use serde_json::{Value, json};

use super::bars::Setting;
use super::page::Page;
use crate::source::{Drawings, Fill, Label, Line, Point, Results, State, Study, Trade, Values, Zone};

/// Our name for each figure, and where the report's `performance` has it. Its percentages are left
/// out, since nobody has confirmed whether they are of 1 or of 100.
const FIGURES: [(&str, &str); 13] = [
    ("net_profit", "all.netProfit"),
    ("gross_profit", "all.grossProfit"),
    ("gross_loss", "all.grossLoss"),
    ("profit_factor", "all.profitFactor"),
    ("num_wins", "all.numberOfWiningTrades"),
    ("num_losses", "all.numberOfLosingTrades"),
    ("avg_trade", "all.avgTrade"),
    ("commission_paid", "all.commissionPaid"),
    ("max_equity_drawdown", "maxStrategyDrawDown"),
    ("sharpe_ratio", "sharpeRatio"),
    ("sortino_ratio", "sortinoRatio"),
    ("buy_hold_return", "buyHoldReturn"),
    ("open_pl", "openPL"),
];

pub fn state(page: &mut Page) -> Result<State> {
    #[derive(Deserialize)]
    struct Shown {
        #[serde(flatten)]
        setting: Setting,
        studies: Vec<Listed>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Listed {
        id: String,
        name: String,
        is_strategy: bool,
        inputs: Object,
    }
    let Shown { setting, studies } = page.ask("state", json!([]))?;
    let study = |Listed { id, name, is_strategy, inputs }| Study { id, name, is_strategy, inputs };
    Ok(State {
        timeframe: setting.timeframe_name(),
        chart_type: setting.chart_type(),
        symbol: setting.symbol,
        studies: studies.into_iter().map(study).collect(),
    })
}

pub fn values(page: &mut Page, study: &str) -> Result<Values> {
    let warning =
        "these are the Data Window's texts: rounded, and of the bar under the pointer if it is on the chart";
    Ok(Values { time: None, plots: page.ask("values", json!([study]))?, warnings: vec![warning.into()] })
}

/// Prices and texts only: how the page counts `x` and numbers its colours is not known.
pub fn drawings(page: &mut Page, study: &str) -> Result<Drawings> {
    #[derive(Deserialize)]
    struct Shapes {
        lines: Vec<[Option<f64>; 2]>,
        labels: Vec<(String, Option<f64>)>,
        boxes: Vec<[Option<f64>; 2]>,
        cells: Vec<(i64, usize, usize, String)>,
    }
    let Shapes { lines, labels, boxes, cells } = page.ask("drawings", json!([study]))?;
    let at = |price| Point { price, ..Point::default() };
    let mut tables: BTreeMap<i64, Vec<Vec<String>>> = BTreeMap::new();
    for (table, row, column, text) in cells {
        *grown_to(grown_to(tables.entry(table).or_default(), row), column) = text;
    }
    let zone = |[from, to]: [_; 2]| Zone { from: at(from), to: at(to), text: String::new(), color: None };
    Ok(Drawings {
        lines: lines.into_iter().map(|[from, to]| Line { from: at(from), to: at(to), color: None }).collect(),
        labels: labels
            .into_iter()
            .map(|(text, price)| Label { text, point: at(price), color: None })
            .collect(),
        boxes: boxes.into_iter().map(zone).collect(),
        tables: tables.into_values().collect(),
    })
}

fn grown_to<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    items.resize_with(items.len().max(index + 1), T::default);
    &mut items[index]
}

#[derive(Deserialize)]
struct Report {
    currency: String,
    figures: Object,
    absent: Vec<String>,
    trades: Vec<Listed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    is_long: bool,
    qty: f64,
    entry: Filled,
    exit: Option<Filled>,
    profit: Option<f64>,
}

#[derive(Deserialize)]
struct Filled {
    time: i64,
    price: f64,
    signal: String,
}

pub fn results(page: &mut Page, study: &str) -> Result<Results> {
    let report: Report = page.ask("report", json!([study, FIGURES.map(|(_, path)| path)]))?;
    let fill = |Filled { time, price, signal }| Fill { time, price, signal };
    let trade = |Listed { is_long, qty, entry, exit, profit }| {
        let side = if is_long { Side::Long } else { Side::Short };
        Trade { side, qty, entry: fill(entry), exit: exit.map(fill), profit }
    };
    let mut trades: Vec<Trade> = report.trades.into_iter().map(trade).collect();
    reopen(&mut trades);

    let figure = |(name, path): (&str, &str)| Some((name.to_owned(), report.figures.get(path)?.clone()));
    let mut metrics: Object = FIGURES.into_iter().filter_map(figure).collect();
    let closed = trades.iter().filter(|trade| trade.exit.is_some()).count();
    let [wins, losses] = ["num_wins", "num_losses"].map(|name| metrics.get(name).and_then(Value::as_f64));
    let mut warnings: Vec<String> = report.absent.iter().map(|name| format!("{name} is missing")).collect();
    match wins.zip(losses) {
        Some((wins, losses)) if wins + losses > closed as f64 => {
            warnings.push(format!("the page lists only {closed} of the closed trades"));
        }
        counts => {
            metrics.insert("num_trades".into(), closed.into());
            metrics.extend(
                counts.map(|(wins, _)| ("percent_profitable".into(), json!(100.0 * wins / closed as f64))),
            );
        }
    }
    Ok(Results { currency: report.currency, metrics, trades, warnings, lead: Value::Null })
}

/// As in an export, open trades end the list with a nameless exit at its latest time.
fn reopen(trades: &mut [Trade]) {
    let latest = trades.iter().map(|trade| trade.exit.as_ref().unwrap_or(&trade.entry).time).max();
    let is_open = |trade: &&mut Trade| {
        trade.exit.as_ref().is_none_or(|exit| exit.signal.is_empty() && Some(exit.time) == latest)
    };
    trades.iter_mut().rev().take_while(is_open).for_each(|trade| trade.exit = None);
}
