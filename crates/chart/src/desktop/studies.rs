//! Reads the scripts on Desktop's chart, and converts the page's JSON to the types of [`crate::source`].

use std::collections::BTreeMap;

use pineforge_base::error::Result;
use pineforge_base::json::Object;
use pineforge_runtime::broker::Side;
use serde::Deserialize;
use serde_json::{Value, json};

use super::bars::ChartSetting;
use super::page::AppPage;
use crate::source::{
    BoxDrawing, ChartFill, ChartState, ChartTrade, DrawingPoint, LabelDrawing, LineDrawing, StudyDrawings,
    StudyInfo, TesterResults,
};

/// Our name for each metric, and its path under the report's `performance`. The report's percentages are left out,
/// since it is not confirmed whether they are out of 1 or out of 100.
const METRIC_PATHS: [(&str, &str); 13] = [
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

pub fn state(page: &mut AppPage) -> Result<ChartState> {
    #[derive(Deserialize)]
    struct PageState {
        #[serde(flatten)]
        setting: ChartSetting,
        studies: Vec<StudyInfo>,
    }
    let PageState { setting, studies } = page.evaluate("state", json!([]))?;
    Ok(ChartState {
        timeframe: setting.timeframe_name(),
        chart_type: setting.style.name(),
        symbol: setting.symbol,
        studies,
    })
}

/// Reads no colours, since it is not known how the page numbers them.
pub fn drawings(page: &mut AppPage, study: &str) -> Result<StudyDrawings> {
    #[derive(Deserialize)]
    struct PageDrawings {
        lines: Vec<[DrawingPoint; 2]>,
        labels: Vec<(String, DrawingPoint)>,
        boxes: Vec<[DrawingPoint; 2]>,
        /// Each cell's table id, row, column and text.
        cells: Vec<(i64, usize, usize, String)>,
    }
    let PageDrawings { lines, labels, boxes, cells } = page.evaluate("drawings", json!([study]))?;
    let mut tables: BTreeMap<i64, Vec<Vec<String>>> = BTreeMap::new();
    for (table, row, column, text) in cells {
        *get_or_grow(get_or_grow(tables.entry(table).or_default(), row), column) = text;
    }
    let zone = |[from, to]: [_; 2]| BoxDrawing { from, to, text: String::new(), color: None };
    Ok(StudyDrawings {
        lines: lines.into_iter().map(|[from, to]| LineDrawing { from, to, color: None }).collect(),
        labels: labels.into_iter().map(|(text, point)| LabelDrawing { text, point, color: None }).collect(),
        boxes: boxes.into_iter().map(zone).collect(),
        tables: tables.into_values().collect(),
    })
}

fn get_or_grow<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    items.resize_with(items.len().max(index + 1), T::default);
    &mut items[index]
}

#[derive(Deserialize)]
struct PageReport {
    currency: String,
    figures: Object,
    /// The page's expression for each metric that the report lacks.
    absent: Vec<String>,
    trades: Vec<PageTrade>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageTrade {
    is_long: bool,
    qty: f64,
    entry: PageFill,
    exit: Option<PageFill>,
    profit: Option<f64>,
}

#[derive(Deserialize)]
struct PageFill {
    time: i64,
    price: f64,
    signal: String,
}

pub fn results(page: &mut AppPage, study: &str) -> Result<TesterResults> {
    let report: PageReport = page.evaluate("report", json!([study, METRIC_PATHS.map(|(_, path)| path)]))?;
    let fill = |PageFill { time, price, signal }| ChartFill { time, price, signal };
    let trade = |PageTrade { is_long, qty, entry, exit, profit }| {
        let side = if is_long { Side::Long } else { Side::Short };
        ChartTrade { side, qty, entry: fill(entry), exit: exit.map(fill), profit }
    };
    let mut trades: Vec<ChartTrade> = report.trades.into_iter().map(trade).collect();
    clear_open_exits(&mut trades);

    let figure = |(name, path): (&str, &str)| Some((name.to_owned(), report.figures.get(path)?.clone()));
    let mut metrics: Object = METRIC_PATHS.into_iter().filter_map(figure).collect();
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
    Ok(TesterResults { currency: report.currency, metrics, trades, warnings, run_summary: Value::Null })
}

/// Clears the exits of open trades. As in an export, they end the list with a nameless exit at its latest time.
fn clear_open_exits(trades: &mut [ChartTrade]) {
    let latest = trades.iter().map(|trade| trade.exit.as_ref().unwrap_or(&trade.entry).time).max();
    let is_open = |trade: &&mut ChartTrade| {
        trade.exit.as_ref().is_none_or(|exit| exit.signal.is_empty() && Some(exit.time) == latest)
    };
    trades.iter_mut().rev().take_while(is_open).for_each(|trade| trade.exit = None);
}
