//! Compares rows with the bars that a run already has. A run's bars are never rewritten.

use std::collections::BTreeSet;

use pineforge_base::error::Error;
use pineforge_base::format::{count, significant};
use pineforge_data::bars::cells::format_time;
use pineforge_data::market::change_factor;
use pineforge_runtime::market::Bar;

/// Prices that differ by less than this share are the same. Vendors keep single precision, and adjusting adds noise.
const PRICE_TOLERANCE: f64 = 1e-6;
/// Prices that have all changed by one factor above this have been adjusted for a split.
const MIN_SPLIT_FACTOR: f64 = 1.05;
/// The most by which the factors of one split differ, since adjusted prices are rounded.
const MAX_FACTOR_SPREAD: f64 = 1.02;

/// The outcome of comparing one batch of rows.
#[derive(Default)]
pub struct Revisions {
    compared: u64,
    /// The least and the greatest ratio of a row's price to the run's.
    ratios: Option<(f64, f64)>,
    revised: Vec<i64>,
    unknown: Vec<i64>,
}

impl Revisions {
    pub fn compare(&mut self, row: &Bar, had: &Bar) {
        let pairs = [(row.open, had.open), (row.high, had.high), (row.low, had.low), (row.close, had.close)];
        for ratio in pairs.map(|(new, old)| if new == old { 1.0 } else { new / old }) {
            let (least, greatest) = self.ratios.unwrap_or((ratio, ratio));
            self.ratios = Some((least.min(ratio), greatest.max(ratio)));
        }
        self.compared += 1;
        if pairs.iter().any(|(new, old)| (new - old).abs() > old.abs() * PRICE_TOLERANCE) {
            self.revised.push(row.time);
        }
    }

    /// Notes a row that is too early to be used, and that the run never had.
    pub fn add_unknown(&mut self, row: &Bar) {
        self.unknown.push(row.time);
    }

    /// Whether some rows were compared, and the prices of all were the run's.
    pub fn all_agree(&self) -> bool {
        self.compared > 0 && self.revised.is_empty()
    }

    /// Returns an error if every price has changed by about one factor. One flat bar cannot show that.
    pub fn split_error(&self, name: &str, last: &Bar) -> Option<Error> {
        let (least, greatest) = self.ratios.filter(|_| self.compared > 1 || last.high > last.low)?;
        let is_split =
            least > 0.0 && greatest / least < MAX_FACTOR_SPREAD && change_factor(least) > MIN_SPLIT_FACTOR;
        let factor = significant((least + greatest) / 2.0, 3);
        is_split.then(|| {
            split_error(format!(
                "the earlier prices of {name} are now {factor} times the run's, as after a split"
            ))
        })
    }

    /// Returns notices of the rows that have not been reported before, and adds their times to `reported`.
    pub fn notices(self, name: &str, reported: &mut BTreeSet<i64>) -> Vec<String> {
        let kinds = [
            (self.revised, "now has other prices for", "the run keeps those that it had"),
            (self.unknown, "has, too late to be used,", "the run goes on without"),
        ];
        let notice = |(mut times, what, outcome): (Vec<i64>, &str, &str)| {
            times.retain(|&time| reported.insert(time));
            let bars = match times[..] {
                [] => return None,
                [time] => format!("the bar of {}", format_time(time)),
                [first, ..] => format!("{} from {}", count(times.len() as u64, "bar"), format_time(first)),
            };
            Some(format!("{name} {what} {bars}; {outcome}"))
        };
        kinds.into_iter().filter_map(notice).collect()
    }
}

pub fn split_error(message: String) -> Error {
    Error::input("split", message).hint("a run cannot adjust the bars that it has, so start a new journal")
}
