//! Pairs two lists of trades loosely: within an hour and a small gap in price, with each entry's parts merged.

use std::collections::{BTreeMap, BTreeSet};

use pineforge_runtime::time::civil::HOUR;

use crate::trade::{ComparedTrade, relative_gap};

/// The largest gap between the entry prices of a pair. It is in units of price, and is not relative.
const MAX_ENTRY_PRICE_GAP: f64 = 3.0;

/// An entry's time, side and price.
type EntryKey = (i64, i8, u64);

fn key(trade: &ComparedTrade) -> EntryKey {
    (trade.entry_time, trade.side as i8, trade.entry_price.to_bits())
}

/// The rows of one entry, merged into one trade.
#[derive(Clone)]
pub struct MergedTrade<'a> {
    pub trade: ComparedTrade,
    pub rows: Vec<&'a ComparedTrade>,
}

pub struct Pairing<'a> {
    /// The trades that are open in both lists, as the exported one and ours.
    pub open_pairs: Vec<(&'a ComparedTrade, &'a ComparedTrade)>,
    /// The exported trades, without those in `open_pairs`. `ours` leaves them out too.
    pub exported: Vec<MergedTrade<'a>>,
    pub ours: Vec<MergedTrade<'a>>,
    /// The first and the last entry time that are counted.
    window: (i64, i64),
    /// Each match, as an index into `exported` and an index into `ours`.
    pub matches: Vec<(usize, usize)>,
    /// By how many the two lists differ in their number of separate entries at one time and price.
    pub distinct_entry_gap: usize,
}

impl<'a> Pairing<'a> {
    /// Pairs the lists, which must be sorted by entry.
    pub fn new(exported: &'a [ComparedTrade], ours: &'a [ComparedTrade]) -> Self {
        let shared = SharedKeys::new(exported);
        let open = |list: &'a [ComparedTrade]| list.iter().filter(|trade| trade.is_open).collect::<Vec<_>>();
        let (open_exported, open_ours) = (open(exported), open(ours));
        let open_pairs: Vec<_> = match_nearest_entries(&open_exported, &open_ours)
            .into_iter()
            .map(|(a, b)| (open_exported[a], open_ours[b]))
            .collect();
        let (paired_exported, paired_ours): (BTreeSet<u64>, BTreeSet<u64>) =
            open_pairs.iter().map(|(exported, ours)| (exported.number, ours.number)).unzip();

        let unpaired = |list: &'a [ComparedTrade], paired: BTreeSet<u64>| {
            list.iter().filter(move |trade| !trade.is_open || !paired.contains(&trade.number))
        };
        let signal =
            |trade: &ComparedTrade| Some(trade.entry_signal.to_string()).filter(|signal| !signal.is_empty());
        let mut pairing = Self {
            exported: merge(
                unpaired(exported, paired_exported),
                |trade| shared.signals.contains_key(&key(trade)),
                signal,
            ),
            ours: merge(
                unpaired(ours, paired_ours),
                |trade| !shared.candidates(trade).is_empty(),
                |trade| Some(trade.entry_number.to_string()),
            ),
            open_pairs,
            window: (i64::MIN, i64::MAX),
            matches: Vec::new(),
            distinct_entry_gap: shared.gap(ours),
        };
        pairing.match_in_window();
        let times = pairing.all_pairs().map(|(exported, _)| exported.entry_time);
        if let Some((first, last)) = times.clone().min().zip(times.max()) {
            pairing.window = (first - HOUR, last + HOUR);
            pairing.match_in_window();
        }
        pairing
    }

    fn match_in_window(&mut self) {
        let (exported, ours) = (self.span(&self.exported), self.span(&self.ours));
        let matches = match_nearest_entries(
            &trades(&self.exported[exported.clone()]),
            &trades(&self.ours[ours.clone()]),
        );
        self.matches = matches.into_iter().map(|(a, b)| (exported.start + a, ours.start + b)).collect();
    }

    fn span(&self, list: &[MergedTrade]) -> std::ops::Range<usize> {
        let (first, last) = self.window;
        list.partition_point(|merged| merged.trade.entry_time < first)
            ..list.partition_point(|merged| merged.trade.entry_time <= last)
    }

    /// Returns both lists, trimmed to run from an hour before the first match to an hour after the last.
    pub fn trimmed(&self) -> [&[MergedTrade<'a>]; 2] {
        [&self.exported, &self.ours].map(|list| &list[self.span(list)])
    }

    /// Returns the matched trades, without `open_pairs`.
    pub fn pairs(&self) -> impl Iterator<Item = (&ComparedTrade, &ComparedTrade)> + Clone {
        self.matches.iter().map(|&(exported, ours)| (&self.exported[exported].trade, &self.ours[ours].trade))
    }

    pub fn all_pairs(&self) -> impl Iterator<Item = (&ComparedTrade, &ComparedTrade)> + Clone {
        self.pairs().chain(self.open_pairs.iter().map(|&(exported, ours)| (exported, ours)))
    }

    pub fn matched(&self) -> usize {
        self.matches.len() + self.open_pairs.len()
    }

    /// Returns the unmatched trades of the export, and then ours.
    pub fn unmatched(&self) -> [Vec<&ComparedTrade>; 2] {
        let (exported, ours): (BTreeSet<usize>, BTreeSet<usize>) = self.matches.iter().copied().unzip();
        [(&self.exported, exported), (&self.ours, ours)].map(|(list, matched)| {
            list.iter()
                .enumerate()
                .filter(|(at, _)| !matched.contains(at))
                .map(|(_, merged)| &merged.trade)
                .collect()
        })
    }
}

fn trades<'a>(list: &'a [MergedTrade]) -> Vec<&'a ComparedTrade> {
    list.iter().map(|merged| &merged.trade).collect()
}

/// Matches greedily: each exported trade in turn takes our unused trade on its side that enters nearest in time,
/// within an hour and `MAX_ENTRY_PRICE_GAP`. Returns pairs of indices.
pub fn match_nearest_entries(exported: &[&ComparedTrade], ours: &[&ComparedTrade]) -> Vec<(usize, usize)> {
    let mut used = vec![false; ours.len()];
    let (mut first, mut matches) = (0, Vec::new());
    for (position, wanted) in exported.iter().enumerate() {
        while first < ours.len() && (used[first] || ours[first].entry_time < wanted.entry_time - HOUR) {
            first += 1;
        }
        let mut best: Option<(i64, usize)> = None;
        for (at, trade) in ours.iter().enumerate().skip(first) {
            let later = trade.entry_time - wanted.entry_time;
            if later > HOUR || best.is_some_and(|(gap, _)| later >= gap) {
                break;
            }
            let fits = trade.side == wanted.side
                && (trade.entry_price - wanted.entry_price).abs() <= MAX_ENTRY_PRICE_GAP;
            if fits && !used[at] && best.is_none_or(|(gap, _)| later.abs() < gap) {
                best = Some((later.abs(), at));
            }
        }
        if let Some((_, at)) = best {
            used[at] = true;
            matches.push((position, at));
        }
    }
    matches
}

/// Merges the rows of each key. Where entries share a key, only rows of one `identity` merge.
fn merge<'a>(
    rows: impl Iterator<Item = &'a ComparedTrade>,
    is_shared: impl Fn(&ComparedTrade) -> bool,
    identity: impl Fn(&ComparedTrade) -> Option<String>,
) -> Vec<MergedTrade<'a>> {
    let mut by_key: BTreeMap<EntryKey, Vec<&ComparedTrade>> = BTreeMap::new();
    rows.for_each(|row| by_key.entry(key(row)).or_default().push(row));
    let mut groups = Vec::new();
    for rows in by_key.into_values() {
        if !is_shared(rows[0]) {
            groups.push(rows);
        } else if rows.iter().any(|row| identity(row).is_none()) {
            groups.extend(rows.into_iter().map(|row| vec![row]));
        } else {
            let mut by_identity: BTreeMap<_, Vec<&ComparedTrade>> = BTreeMap::new();
            rows.into_iter().for_each(|row| by_identity.entry(identity(row)).or_default().push(row));
            groups.extend(by_identity.into_values());
        }
    }
    groups.sort_by_key(|rows| (rows[0].entry_time, rows[0].number));
    groups.into_iter().map(|rows| MergedTrade { trade: sum(&rows), rows }).collect()
}

fn sum(rows: &[&ComparedTrade]) -> ComparedTrade {
    let total = |figure: fn(&ComparedTrade) -> f64| rows.iter().map(|row| figure(row)).sum::<f64>();
    let mut trade = ComparedTrade {
        qty: total(|row| row.qty),
        pnl: total(|row| row.pnl),
        runup: total(|row| row.runup),
        drawdown: total(|row| row.drawdown),
        is_open: rows.iter().any(|row| row.is_open),
        ..rows[0].clone()
    };
    if rows.iter().any(|row| row.exit_price != trade.exit_price) && trade.qty > 0.0 {
        trade.exit_price = total(|row| row.exit_price * row.qty) / trade.qty;
        trade.exit_time = rows.iter().map(|row| row.exit_time).fold(trade.exit_time, i64::max);
    }
    trade
}

/// The keys at which the export has entries with different signals, and how many signals each has.
struct SharedKeys {
    signals: BTreeMap<EntryKey, usize>,
}

impl SharedKeys {
    fn new(exported: &[ComparedTrade]) -> Self {
        let mut signals: BTreeMap<EntryKey, BTreeSet<&str>> = BTreeMap::new();
        for trade in exported.iter().filter(|trade| !trade.entry_signal.is_empty()) {
            signals.entry(key(trade)).or_default().insert(&trade.entry_signal);
        }
        let counts = signals.into_iter().map(|(key, signals)| (key, signals.len()));
        Self { signals: counts.filter(|&(_, count)| count > 1).collect() }
    }

    /// Returns the shared keys that one of our trades could belong to.
    fn candidates(&self, ours: &ComparedTrade) -> Vec<EntryKey> {
        let own @ (time, side, _) = key(ours);
        if self.signals.contains_key(&own) {
            return vec![own];
        }
        let same_bar = self.signals.range((time, side, 0)..=(time, side, u64::MAX)).map(|(&key, _)| key);
        same_bar.filter(|key| relative_gap(f64::from_bits(key.2), ours.entry_price) < 1e-4).collect()
    }

    fn gap(&self, ours: &[ComparedTrade]) -> usize {
        let mut entries: BTreeMap<EntryKey, BTreeSet<u64>> = BTreeMap::new();
        let mut ambiguous = BTreeSet::new();
        for trade in ours {
            match self.candidates(trade).as_slice() {
                [key] => drop(entries.entry(*key).or_default().insert(trade.entry_number)),
                several => ambiguous.extend(several.iter().copied()),
            }
        }
        let gap = |(key, signals): (&EntryKey, &usize)| {
            let our_entries = entries.get(key).filter(|_| !ambiguous.contains(key));
            our_entries.map_or(1, |entries| entries.len().abs_diff(*signals))
        };
        self.signals.iter().map(gap).sum()
    }
}
