//! The result of a comparison. `docs/parity.md` describes its fields, which never change their meaning.

use pineforge_base::findings::Findings;
use pineforge_data::instrument::InstrumentSpec;
use pineforge_runtime::broker::{OrderTrace, Side};
use serde::Serialize;
use serde_json::{Map, Value};

use super::exact::TradePair;
use super::tiers::{Mismatch, Tier, TierCheck, TierMetrics, ToleranceProfile, ZoneCheck};
use super::trade::ComparedTrade;
use super::zoned_export::ZonedExport;

#[derive(Clone, Debug, Serialize)]
pub struct Parity {
    pub ok: bool,
    /// Whether every trade is the same in both lists, without exchange rates that were fitted to the export.
    pub exact: bool,
    pub trades: TradeCounts,
    /// The values assumed for the settings that the export omits.
    pub assumptions: Vec<Explanation>,
    /// The reasons why the lists differ.
    pub causes: Vec<Explanation>,
    /// The counts with the options of every cause applied, if they were tried.
    pub trades_after_causes: Option<TradeCounts>,
    pub first_differences: Vec<TradeDifference>,
    /// The broker's orders and price path on the bar of the first difference.
    pub moment: Option<FirstDifferenceTrace>,
    pub tier: Tier,
    pub tier_meaning: &'static str,
    pub profile: ToleranceProfile,
    pub matched: usize,
    pub unmatched_tradingview: usize,
    pub unmatched_pineforge: usize,
    pub deviating_pairs: usize,
    pub checks: Vec<TierCheck>,
    pub metrics: TierMetrics,
    pub mismatches: Vec<Mismatch>,
    pub timezone: ZoneCheck,
    pub window: ComparedRange,
    pub applied_instrument: InstrumentSpec,
    #[serde(flatten)]
    pub findings: Findings,
    pub bars_source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub magnifier_bars_source: Option<String>,
    pub versions: Versions,
    pub export: ExportSummary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct TradeCounts {
    pub tradingview: usize,
    pub pineforge: usize,
    pub identical: usize,
}

impl TradeCounts {
    pub(super) fn new(pairs: &[TradePair]) -> Self {
        Self {
            tradingview: pairs.iter().filter(|pair| pair.exported.is_some()).count(),
            pineforge: pairs.iter().filter(|pair| pair.ours.is_some()).count(),
            identical: pairs
                .iter()
                .filter(|pair| pair.agreement == super::exact::Agreement::Everything)
                .count(),
        }
    }
}

/// An assumption or a cause.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub kind: &'static str,
    pub message: String,
    /// The command-line arguments that apply this assumption or cause.
    pub options: Vec<String>,
}

impl Explanation {
    pub(super) fn new(kind: &'static str, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), options: Vec::new() }
    }

    pub(super) fn options(self, options: impl IntoIterator<Item = String>) -> Self {
        Self { options: options.into_iter().collect(), ..self }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct TradeDifference {
    pub differs_in: &'static str,
    pub tradingview: Option<ShownTrade>,
    pub pineforge: Option<ShownTrade>,
}

impl TradeDifference {
    pub(super) fn new(pair: &TradePair, zoned_export: &ZonedExport) -> Self {
        let [tradingview, pineforge] =
            [pair.exported, pair.ours].map(|trade| Some(ShownTrade::new(trade?, zoned_export)));
        Self { differs_in: pair.difference(), tradingview, pineforge }
    }
}

/// A trade with its times as the chart shows them.
#[derive(Clone, Debug, Serialize)]
pub struct ShownTrade {
    pub trade: u64,
    pub side: Side,
    pub entry_time: String,
    pub entry_price: f64,
    pub exit_time: String,
    pub exit_price: f64,
    pub qty: f64,
    pub pnl: f64,
    pub signal: String,
    pub exit_signal: String,
    pub open_at_range_end: bool,
}

impl ShownTrade {
    pub(super) fn new(trade: &ComparedTrade, zoned_export: &ZonedExport) -> Self {
        Self {
            trade: trade.number,
            side: trade.side,
            entry_time: zoned_export.format_time(trade.entry_time),
            entry_price: trade.entry_price,
            exit_time: zoned_export.format_time(trade.exit_time),
            exit_price: trade.exit_price,
            qty: trade.qty,
            pnl: trade.pnl,
            signal: trade.entry_signal.to_string(),
            exit_signal: trade.exit_signal.to_string(),
            open_at_range_end: trade.is_open,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct FirstDifferenceTrace {
    pub chart_time: String,
    #[serde(flatten)]
    pub trace: OrderTrace,
}

#[derive(Clone, Debug, Serialize)]
pub struct ComparedRange {
    /// When the first and the last bar of the run open.
    pub range_start: String,
    pub range_end: String,
    /// `argument`, `workbook` or `last_trade`.
    pub range_end_source: &'static str,
    /// The range of entry times that the tiers grade.
    pub report_window: [String; 2],
    pub timezone_of_times: &'static str,
    pub harness_log: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Versions {
    pub engine: &'static str,
    pub codegen: &'static str,
    pub grader: &'static str,
    pub grader_sha256: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct ExportSummary {
    pub format: &'static str,
    pub rows: usize,
    pub closed_trades: usize,
    pub settings_from_export: Map<String, Value>,
    /// The workbook's names and values, in its order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub properties: Vec<NamedValue>,
}

#[derive(Clone, Debug, Serialize)]
pub struct NamedValue {
    pub name: String,
    pub value: String,
}
