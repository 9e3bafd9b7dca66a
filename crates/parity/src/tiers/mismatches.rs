//! Lists the trades that the tiers found no match for, and the matches that exceed a limit.

use serde::Serialize;

use super::{MAX_ENTRY_GAP, Pairing, ToleranceProfile, ZoneCheck, entry_gap, exit_gap};
use crate::result::ShownTrade;
use crate::trade::{ComparedTrade, relative_gap};
use crate::zoned_export::ZonedExport;

#[derive(Clone, Debug, Serialize)]
pub struct Mismatch {
    /// `unmatched_tradingview`, `unmatched_pineforge` or `deviating_pair`.
    pub kind: &'static str,
    pub hint: Option<String>,
    pub tradingview: Option<ShownTrade>,
    pub pineforge: Option<ShownTrade>,
    pub deltas: Option<Deltas>,
}

/// The gaps within a pair. `entry`, `exit`, `pnl` and `qty` are relative, and the others are ours less the
/// export's.
#[derive(Clone, Debug, Serialize)]
pub struct Deltas {
    pub entry: f64,
    pub exit: f64,
    pub pnl: Option<f64>,
    pub qty: f64,
    pub entry_seconds: i64,
    pub exit_abs: f64,
    pub pnl_abs: f64,
}

/// The facts about the run that the hints depend on.
pub struct HintContext<'a> {
    /// The opening time of the fourth bar. `last_bar` is that of the last.
    pub warmed_up: i64,
    pub last_bar: i64,
    pub zone: &'a ZoneCheck,
}

/// Returns every mismatch, sorted by entry time.
pub fn mismatches(
    pairing: &Pairing,
    profile: ToleranceProfile,
    zoned_export: &ZonedExport,
    hint_context: &HintContext,
) -> Vec<Mismatch> {
    let shown = |trade: &ComparedTrade| Some(ShownTrade::new(trade, zoned_export));
    let blank = |kind, hint| Mismatch { kind, hint, tradingview: None, pineforge: None, deltas: None };
    let [exported, ours] = pairing.unmatched();
    let mut by_time = Vec::new();
    for trade in exported {
        let better = hint_context
            .zone
            .better
            .as_ref()
            .filter(|better| better.numbers.binary_search(&trade.number).is_ok());
        let hint = hint_context
            .hint(trade)
            .or(better.map(|better| format!("it matches in the time zone {}", better.zone)));
        by_time.push((
            trade.entry_time,
            Mismatch { tradingview: shown(trade), ..blank("unmatched_tradingview", hint) },
        ));
    }
    for trade in ours {
        let mismatch =
            Mismatch { pineforge: shown(trade), ..blank("unmatched_pineforge", hint_context.hint(trade)) };
        by_time.push((trade.entry_time, mismatch));
    }
    for (exported, ours) in pairing.pairs() {
        let deltas = Deltas::new(exported, ours, profile);
        let price_deviates = deltas.entry >= MAX_ENTRY_GAP || deltas.exit >= profile.exit_limit();
        if !price_deviates && deltas.pnl.is_none_or(|gap| gap < profile.pnl_limit()) {
            continue;
        }
        let hint = if exported.qty > 0.0 && deltas.qty > 0.02 {
            Some("the sizes differ: check the order size, the capital and pyramiding".into())
        } else {
            (!price_deviates).then(|| "only the profit differs: check commission and slippage".into())
        };
        let (tradingview, pineforge, deltas) = (shown(exported), shown(ours), Some(deltas));
        by_time.push((
            exported.entry_time,
            Mismatch { tradingview, pineforge, deltas, ..blank("deviating_pair", hint) },
        ));
    }
    by_time.sort_by_key(|&(time, _)| time);
    by_time.into_iter().map(|(_, mismatch)| mismatch).collect()
}

impl Deltas {
    fn new(exported: &ComparedTrade, ours: &ComparedTrade, profile: ToleranceProfile) -> Self {
        Self {
            entry: entry_gap((exported, ours)),
            exit: exit_gap((exported, ours)),
            pnl: profile.pnl_gap(exported, ours),
            qty: relative_gap(exported.qty, ours.qty),
            entry_seconds: (ours.entry_time - exported.entry_time) / 1000,
            exit_abs: ours.exit_price - exported.exit_price,
            pnl_abs: ours.pnl - exported.pnl,
        }
    }
}

impl HintContext<'_> {
    fn hint(&self, trade: &ComparedTrade) -> Option<String> {
        let hints = [
            (trade.is_open, "it is still open at the end"),
            (
                trade.entry_time <= self.warmed_up,
                "it enters within three bars of the start, and may need warm-up",
            ),
            (trade.entry_time > self.last_bar, "it enters after the last bar"),
        ];
        hints.into_iter().find(|&(applies, _)| applies).map(|(_, hint)| hint.into())
    }
}
