//! Checks whether the export would match more trades in another time zone.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::Pairing;
use super::pairing::match_nearest_entries;
use crate::trade::ComparedTrade;
use crate::zoned_export::{ZoneResolver, ZonedExport};

#[derive(Clone, Debug, Serialize)]
pub struct ZoneCheck {
    /// The zone in which the export was read.
    pub given: String,
    /// The commonest gap from our entry to the exported one. `offset_mode_share` is its share of the matches.
    pub offset_mode_seconds: i64,
    pub offset_mode_share: f64,
    pub note: Option<String>,
    pub better: Option<BetterZone>,
}

#[derive(Clone, Debug, Serialize)]
pub struct BetterZone {
    pub zone: String,
    pub matched: usize,
    pub matched_given: usize,
    /// How far the first entry moves in this zone.
    pub shift_seconds: i64,
    /// The sorted numbers of the exported trades that match in this zone.
    #[serde(skip)]
    pub(super) numbers: Vec<u64>,
}

impl ZoneCheck {
    pub fn new(
        pairing: &Pairing,
        zoned_export: &ZonedExport,
        zone_resolver: ZoneResolver,
        ours: &[ComparedTrade],
    ) -> Self {
        let mut offsets: BTreeMap<i64, usize> = BTreeMap::new();
        for (exported, ours) in pairing.all_pairs() {
            *offsets.entry((exported.entry_time - ours.entry_time) / 1000).or_default() += 1;
        }
        let (offset, times) =
            offsets.into_iter().max_by_key(|&(offset, times)| (times, -offset.abs())).unwrap_or_default();
        let (matched, total) = (pairing.matched(), pairing.exported.len() + pairing.open_pairs.len());
        // Another zone must match 5% more of the trades, and at least two more.
        let margin = total.div_ceil(20).max(2);
        let is_doubtful = zone_resolver.needs_zone() && (offset != 0 || total - matched >= margin);
        let note = format!("most exported entries are {offset} s from ours; check the chart's time zone");
        Self {
            given: zoned_export.zone.clone(),
            offset_mode_seconds: offset,
            offset_mode_share: times as f64 / matched.max(1) as f64,
            note: (offset != 0 && times * 2 > matched && matched * 2 >= total).then_some(note),
            better: is_doubtful
                .then(|| find_better_zone(zoned_export, zone_resolver, ours, matched, margin))
                .flatten(),
        }
    }
}

fn find_better_zone(
    given: &ZonedExport,
    zone_resolver: ZoneResolver,
    ours: &[ComparedTrade],
    matched_given: usize,
    margin: usize,
) -> Option<BetterZone> {
    // Merging is the slow part of pairing, so the zones are ranked on the rows as they are.
    let rows: Vec<&ComparedTrade> = ours.iter().collect();
    let best = zone_resolver.in_every_zone(1).min_by_key(|zoned_export| {
        let exported: Vec<&ComparedTrade> = zoned_export.trades.iter().collect();
        let matches = match_nearest_entries(&exported, &rows);
        let on_time = matches.iter().filter(|&&(a, b)| exported[a].entry_time == rows[b].entry_time).count();
        Reverse((matches.len(), on_time))
    })?;
    let pairing = Pairing::new(&best.trades, ours);
    let mut numbers: Vec<u64> = pairing.all_pairs().map(|(exported, _)| exported.number).collect();
    numbers.sort_unstable();
    (pairing.matched() >= matched_given + margin).then(|| BetterZone {
        zone: best.zone.clone(),
        matched: pairing.matched(),
        matched_given,
        shift_seconds: (best.first_entry() - given.first_entry()) / 1000,
        numbers,
    })
}
