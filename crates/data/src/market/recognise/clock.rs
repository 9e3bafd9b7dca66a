//! The time zones in which a file's times may have been written.

use pineforge_runtime::market::Bar;
use pineforge_runtime::time::Zone;
use pineforge_runtime::time::civil::{DAY, HOUR, MINUTE};

use crate::bars::{BarTable, TimeBasis};

/// The offsets from UTC that a file gives its times in, where they are not all zero.
pub enum WrittenZone {
    Named(String, Zone),
    /// Pairs of a time and the offset in milliseconds that applies from then on.
    Offsets(Vec<(i64, i64)>),
}

impl WrittenZone {
    pub fn of(table: &BarTable) -> Option<Self> {
        let named = table.labels.timezone.as_ref().filter(|_| table.times == TimeBasis::Absolute);
        match named.and_then(|name| Some((name, name.parse::<Zone>().ok()?))) {
            Some((_, zone)) if have_same_offsets(&zone, &Zone::default(), table.bars[0].time) => None,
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

    /// Returns the zone's name, or `None` if it is known only by offsets that change.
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
pub fn have_same_offsets(one: &Zone, other: &Zone, time: i64) -> bool {
    (0..4).map(|season| time - season * 91 * DAY).all(|time| one.offset(time) == other.offset(time))
}

/// A way to read times that state no zone.
#[derive(Clone)]
pub struct LocalClock {
    /// The name in the form that `--bars-timezone` accepts.
    pub name: String,
    zone: Zone,
    ahead: i64,
}

impl LocalClock {
    pub fn of(name: &str, zone: &Zone) -> Self {
        Self { name: name.into(), zone: zone.clone(), ahead: 0 }
    }

    /// Returns the clock of most MetaTrader brokers, whose midnight is the end of the forex day, 17:00 in New York.
    pub fn metatrader() -> Self {
        Self {
            name: "NY+7".into(),
            zone: "America/New_York".parse().expect("the zone exists"),
            ahead: 7 * HOUR,
        }
    }

    /// Returns the clock that has this `name`.
    pub fn named(name: &str) -> Result<Self, String> {
        let metatrader = Self::metatrader();
        Ok(if name == metatrader.name { metatrader } else { Self::of(name, &name.parse()?) })
    }

    pub fn is_metatrader(&self) -> bool {
        self.ahead != 0
    }

    pub fn instant(&self, wall: i64) -> i64 {
        self.zone.utc(wall - self.ahead)
    }

    /// Whether the clock shows that time at all. It skips an hour when summer time begins.
    pub fn is_valid_time(&self, wall: i64) -> bool {
        self.zone.local(self.instant(wall)) == wall - self.ahead
    }
}
