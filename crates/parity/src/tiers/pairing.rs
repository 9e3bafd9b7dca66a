//! Pairs two lists loosely: within an hour and a small gap in price, with an entry's parts merged.

use std::collections::{BTreeMap, BTreeSet};

use crate::trade::{Trade, relative_gap};
use crate::zoned_export::HOUR;

const PRICE_GATE: f64 = 3.0;

/// An entry's time, side and price.
type Key = (i64, i8, u64);

fn key(trade: &Trade) -> Key {
    (trade.entry_time, trade.side as i8, trade.entry_price.to_bits())
}

/// The rows of one entry as one trade.
#[derive(Clone)]
pub struct Merged<'a> {
    pub trade: Trade,
    pub rows: Vec<&'a Trade>,
}

pub struct Pairing<'a> {
    /// The exported and our trade, for those that are open in both lists.
    pub marks: Vec<(&'a Trade, &'a Trade)>,
    /// Both lists, without the marks.
    pub exported: Vec<Merged<'a>>,
    pub ours: Vec<Merged<'a>>,
    /// The entry times that are counted.
    window: (i64, i64),
    /// Positions in `exported` and `ours`.
    pub matches: Vec<(usize, usize)>,
    /// By how many the entries at one time and price differ in number.
    pub distinct_entry_gap: usize,
}

impl<'a> Pairing<'a> {
    /// Both lists are by entry.
    pub fn new(exported: &'a [Trade], ours: &'a [Trade]) -> Self {
        let shared = SharedKeys::new(exported);
        let open = |list: &'a [Trade]| list.iter().filter(|trade| trade.is_open).collect::<Vec<_>>();
        let (open_exported, open_ours) = (open(exported), open(ours));
        let marks: Vec<_> = nearest(&open_exported, &open_ours)
            .into_iter()
            .map(|(a, b)| (open_exported[a], open_ours[b]))
            .collect();
        let (marked_exported, marked_ours): (BTreeSet<u64>, BTreeSet<u64>) =
            marks.iter().map(|(exported, ours)| (exported.number, ours.number)).unzip();

        let unmarked = |list: &'a [Trade], marked: BTreeSet<u64>| {
            list.iter().filter(move |trade| !trade.is_open || !marked.contains(&trade.number))
        };
        let signal = |trade: &Trade| Some(trade.entry_signal.to_string()).filter(|signal| !signal.is_empty());
        let mut pairing = Self {
            exported: merge(
                unmarked(exported, marked_exported),
                |trade| shared.signals.contains_key(&key(trade)),
                signal,
            ),
            ours: merge(
                unmarked(ours, marked_ours),
                |trade| !shared.candidates(trade).is_empty(),
                |trade| Some(trade.incarnation.to_string()),
            ),
            marks,
            window: (i64::MIN, i64::MAX),
            matches: Vec::new(),
            distinct_entry_gap: shared.gap(ours),
        };
        pairing.match_up();
        let times = pairing.all_pairs().map(|(exported, _)| exported.entry_time);
        if let Some((first, last)) = times.clone().min().zip(times.max()) {
            pairing.window = (first - HOUR, last + HOUR);
            pairing.match_up();
        }
        pairing
    }

    fn match_up(&mut self) {
        let (exported, ours) = (self.span(&self.exported), self.span(&self.ours));
        let found = nearest(&trades(&self.exported[exported.clone()]), &trades(&self.ours[ours.clone()]));
        self.matches = found.into_iter().map(|(a, b)| (exported.start + a, ours.start + b)).collect();
    }

    fn span(&self, list: &[Merged]) -> std::ops::Range<usize> {
        let (first, last) = self.window;
        list.partition_point(|merged| merged.trade.entry_time < first)
            ..list.partition_point(|merged| merged.trade.entry_time <= last)
    }

    /// Both lists, from an hour before the first match to an hour after the last.
    pub fn trimmed(&self) -> [&[Merged<'a>]; 2] {
        [&self.exported, &self.ours].map(|list| &list[self.span(list)])
    }

    /// Without the marks.
    pub fn pairs(&self) -> impl Iterator<Item = (&Trade, &Trade)> + Clone {
        self.matches.iter().map(|&(exported, ours)| (&self.exported[exported].trade, &self.ours[ours].trade))
    }

    pub fn all_pairs(&self) -> impl Iterator<Item = (&Trade, &Trade)> + Clone {
        self.pairs().chain(self.marks.iter().map(|&(exported, ours)| (exported, ours)))
    }

    pub fn matched(&self) -> usize {
        self.matches.len() + self.marks.len()
    }

    /// The exported trades without a match, and ours.
    pub fn unmatched(&self) -> [Vec<&Trade>; 2] {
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

fn trades<'a>(list: &'a [Merged]) -> Vec<&'a Trade> {
    list.iter().map(|merged| &merged.trade).collect()
}

/// Gives each exported trade in turn the unused trade of ours that enters nearest to it.
pub fn nearest(exported: &[&Trade], ours: &[&Trade]) -> Vec<(usize, usize)> {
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
            let fits =
                trade.side == wanted.side && (trade.entry_price - wanted.entry_price).abs() <= PRICE_GATE;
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
    rows: impl Iterator<Item = &'a Trade>,
    is_shared: impl Fn(&Trade) -> bool,
    identity: impl Fn(&Trade) -> Option<String>,
) -> Vec<Merged<'a>> {
    let mut by_key: BTreeMap<Key, Vec<&Trade>> = BTreeMap::new();
    rows.for_each(|row| by_key.entry(key(row)).or_default().push(row));
    let mut groups = Vec::new();
    for rows in by_key.into_values() {
        if !is_shared(rows[0]) {
            groups.push(rows);
        } else if rows.iter().any(|row| identity(row).is_none()) {
            groups.extend(rows.into_iter().map(|row| vec![row]));
        } else {
            let mut by_identity: BTreeMap<_, Vec<&Trade>> = BTreeMap::new();
            rows.into_iter().for_each(|row| by_identity.entry(identity(row)).or_default().push(row));
            groups.extend(by_identity.into_values());
        }
    }
    groups.sort_by_key(|rows| (rows[0].entry_time, rows[0].number));
    groups.into_iter().map(|rows| Merged { trade: sum(&rows), rows }).collect()
}

fn sum(rows: &[&Trade]) -> Trade {
    let total = |figure: fn(&Trade) -> f64| rows.iter().map(|row| figure(row)).sum::<f64>();
    let mut trade = Trade {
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

/// The keys at which the export has entries of several signals.
struct SharedKeys {
    signals: BTreeMap<Key, usize>,
}

impl SharedKeys {
    fn new(exported: &[Trade]) -> Self {
        let mut signals: BTreeMap<Key, BTreeSet<&str>> = BTreeMap::new();
        for trade in exported.iter().filter(|trade| !trade.entry_signal.is_empty()) {
            signals.entry(key(trade)).or_default().insert(&trade.entry_signal);
        }
        let counts = signals.into_iter().map(|(key, signals)| (key, signals.len()));
        Self { signals: counts.filter(|&(_, count)| count > 1).collect() }
    }

    /// The shared keys that one of our trades could belong to.
    fn candidates(&self, ours: &Trade) -> Vec<Key> {
        let own @ (time, side, _) = key(ours);
        if self.signals.contains_key(&own) {
            return vec![own];
        }
        let same_bar = self.signals.range((time, side, 0)..=(time, side, u64::MAX)).map(|(&key, _)| key);
        same_bar.filter(|key| relative_gap(f64::from_bits(key.2), ours.entry_price) < 1e-4).collect()
    }

    fn gap(&self, ours: &[Trade]) -> usize {
        let mut entries: BTreeMap<Key, BTreeSet<u64>> = BTreeMap::new();
        let mut ambiguous = BTreeSet::new();
        for trade in ours {
            match self.candidates(trade).as_slice() {
                [key] => drop(entries.entry(*key).or_default().insert(trade.incarnation)),
                several => ambiguous.extend(several.iter().copied()),
            }
        }
        let gap = |(key, signals): (&Key, &usize)| {
            let found = entries.get(key).filter(|_| !ambiguous.contains(key));
            found.map_or(1, |entries| entries.len().abs_diff(*signals))
        };
        self.signals.iter().map(gap).sum()
    }
}
