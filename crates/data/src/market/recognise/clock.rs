//! The clocks that a file's times may have been written on.

use pineforge_runtime::market::Bar;
use pineforge_runtime::time::Zone;
use pineforge_runtime::time::civil::{DAY, HOUR, MINUTE};

use crate::bars::{Table, Times};

/// The offsets from UTC that a file gives its times in, where they are not all zero.
pub enum WrittenZone {
    Named(String, Zone),
    /// Each with the time from which it holds.
    Offsets(Vec<(i64, i64)>),
}

impl WrittenZone {
    pub fn of(table: &Table) -> Option<Self> {
        let named = table.labels.timezone.as_ref().filter(|_| table.times == Times::Absolute);
        match named.and_then(|name| Some((name, name.parse::<Zone>().ok()?))) {
            Some((_, zone)) if are_alike(&zone, &Zone::default(), table.bars[0].time) => None,
            Some((name, zone)) => Some(Self::Named(name.clone(), zone)),
            None => table
                .offsets
                .iter()
                .any(|&(_, offset)| offset != 0)
                .then(|| Self::Offsets(table.offsets.clone())),
        }
    }

    pub fn offset(&self, time: i64) -> i64 {
        match self {
            Self::Named(_, zone) => zone.offset(time),
            Self::Offsets(changes) => {
                changes[changes.partition_point(|&(from, _)| from <= time).saturating_sub(1)].1
            }
        }
    }

    pub fn agrees_with(&self, zone: &Zone, bars: &[Bar]) -> bool {
        let mut sample = bars.iter().step_by(bars.len().div_ceil(64));
        sample.all(|bar| self.offset(bar.time) == zone.offset(bar.time))
    }

    /// Offsets that change have no name.
    pub fn name(&self) -> Option<String> {
        match self {
            Self::Named(name, _) => Some(name.clone()),
            Self::Offsets(changes) => {
                let (sign, minutes) = (if changes[0].1 < 0 { '-' } else { '+' }, changes[0].1.abs() / MINUTE);
                let is_fixed = changes.iter().all(|change| change.1 == changes[0].1) && minutes <= 18 * 60;
                is_fixed.then(|| format!("UTC{sign}{:02}:{:02}", minutes / 60, minutes % 60))
            }
        }
    }
}

/// Whether two zones show the same time in every season around `time`.
pub fn are_alike(one: &Zone, other: &Zone, time: i64) -> bool {
    (0..4).map(|season| time - season * 91 * DAY).all(|time| one.offset(time) == other.offset(time))
}

/// A way to read times that state no zone.
#[derive(Clone)]
pub struct LocalClock {
    /// As `--bars-timezone` takes it.
    pub name: String,
    zone: Zone,
    ahead: i64,
}

impl LocalClock {
    pub fn of(name: &str, zone: &Zone) -> Self {
        Self { name: name.into(), zone: zone.clone(), ahead: 0 }
    }

    /// Most MetaTrader brokers put midnight at the end of the forex day, 17:00 in New York.
    pub fn of_brokers() -> Self {
        Self {
            name: "NY+7".into(),
            zone: "America/New_York".parse().expect("the zone exists"),
            ahead: 7 * HOUR,
        }
    }

    pub fn is_brokers(&self) -> bool {
        self.ahead != 0
    }

    pub fn instant(&self, shown: i64) -> i64 {
        self.zone.utc(shown - self.ahead)
    }

    /// Whether the clock shows that time at all. It skips an hour when summer time begins.
    pub fn shows(&self, shown: i64) -> bool {
        self.zone.local(self.instant(shown)) == shown - self.ahead
    }
}
