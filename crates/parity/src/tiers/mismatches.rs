//! The trades that the tiers found no match for, and the matches that exceed a limit.

use serde::Serialize;

use super::{ENTRY_LIMIT, Pairing, Profile, ZoneCheck, entry_gap, exit_gap};
use crate::result::ShownTrade;
use crate::trade::{Trade, relative_gap};
use crate::zoned_export::Reading;

#[derive(Clone, Debug, Serialize)]
pub struct Mismatch {
    /// `unmatched_tradingview`, `unmatched_pineforge` or `deviating_pair`.
    pub kind: &'static str,
    pub hint: Option<String>,
    pub tradingview: Option<ShownTrade>,
    pub pineforge: Option<ShownTrade>,
    pub deltas: Option<Deltas>,
}

/// The first four are relative. The others are ours less the export's.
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

/// What the hints need to know about the run.
pub struct Edges<'a> {
    /// The open of the fourth bar, and of the last.
    pub warmed_up: i64,
    pub last_bar: i64,
    pub zone: &'a ZoneCheck,
}

/// All of them, by entry time.
pub fn mismatches(pairing: &Pairing, profile: Profile, reading: &Reading, edges: &Edges) -> Vec<Mismatch> {
    let shown = |trade: &Trade| Some(ShownTrade::new(trade, reading));
    let blank = |kind, hint| Mismatch { kind, hint, tradingview: None, pineforge: None, deltas: None };
    let [exported, ours] = pairing.unmatched();
    let mut found = Vec::new();
    for trade in exported {
        let better =
            edges.zone.better.as_ref().filter(|better| better.numbers.binary_search(&trade.number).is_ok());
        let hint =
            edges.hint(trade).or(better.map(|better| format!("it matches in the time zone {}", better.zone)));
        found.push((
            trade.entry_time,
            Mismatch { tradingview: shown(trade), ..blank("unmatched_tradingview", hint) },
        ));
    }
    for trade in ours {
        let mismatch =
            Mismatch { pineforge: shown(trade), ..blank("unmatched_pineforge", edges.hint(trade)) };
        found.push((trade.entry_time, mismatch));
    }
    for (exported, ours) in pairing.pairs() {
        let deltas = Deltas::new(exported, ours, profile);
        let price_deviates = deltas.entry >= ENTRY_LIMIT || deltas.exit >= profile.exit_limit();
        if !price_deviates && deltas.pnl.is_none_or(|gap| gap < profile.pnl_limit()) {
            continue;
        }
        let hint = if exported.qty > 0.0 && deltas.qty > 0.02 {
            Some("the sizes differ: check the order size, the capital and pyramiding".into())
        } else {
            (!price_deviates).then(|| "only the profit differs: check commission and slippage".into())
        };
        let (tradingview, pineforge, deltas) = (shown(exported), shown(ours), Some(deltas));
        found.push((
            exported.entry_time,
            Mismatch { tradingview, pineforge, deltas, ..blank("deviating_pair", hint) },
        ));
    }
    found.sort_by_key(|&(time, _)| time);
    found.into_iter().map(|(_, mismatch)| mismatch).collect()
}

impl Deltas {
    fn new(exported: &Trade, ours: &Trade, profile: Profile) -> Self {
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

impl Edges<'_> {
    fn hint(&self, trade: &Trade) -> Option<String> {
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
