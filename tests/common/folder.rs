//! A temporary folder, and synthetic bars to put in it.

use std::fmt::Write as _;
use std::fs;

use tempfile::TempDir;

pub const HOUR: i64 = 3_600_000;
/// The start of 2024 in UTC, in Unix milliseconds.
pub const START: i64 = 1_704_067_200_000;

/// Returns a random walk from 100. The price drifts by the fraction `trend` a step, and reverses every 150 steps.
pub fn closes(seed: u64, count: usize, trend: f64) -> Vec<f64> {
    let (mut rng, mut price) = (fastrand::Rng::with_seed(seed), 100.0);
    let next = |bar: usize| {
        let drift = if (bar / 150).is_multiple_of(2) { trend } else { -trend };
        price *= 1.0 + drift + (rng.f64() - rng.f64()) / 100.0;
        price
    };
    (0..count).map(next).collect()
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// Returns the text of a file, or none if it does not exist.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn write(&self, name: &str, text: &str) -> String {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    /// Writes a bar file with ample volume, and returns its path. Each bar covers `hours` of the hourly `closes`.
    pub fn bars(&self, name: &str, closes: &[f64], hours: usize) -> String {
        let (mut text, mut open) = ("timestamp,open,high,low,close,volume\n".to_owned(), closes[0]);
        for (bar, bar_closes) in closes.chunks(hours).enumerate() {
            let (time, close) = (START + (bar * hours) as i64 * HOUR, bar_closes[bar_closes.len() - 1]);
            let [high, low] =
                [f64::max, f64::min].map(|extreme| bar_closes.iter().copied().fold(open, extreme));
            writeln!(text, "{time},{open:.2},{high:.2},{low:.2},{close:.2},1000000").unwrap();
            open = close;
        }
        self.write(name, &text)
    }

    /// Writes a file of daily bars, each of which goes straight from the previous close to its own.
    pub fn days(&self, name: &str, closes: &[f64]) -> String {
        self.bars(name, &closes.iter().flat_map(|&close| [close; 24]).collect::<Vec<_>>(), 24)
    }
}
