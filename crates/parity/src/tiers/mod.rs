//! The five tiers, which grade a run on percentiles as the C++ PineForge engine does.

mod fifo;
mod mismatches;
mod pairing;
#[cfg(test)]
mod tests;
mod timezone;

use serde::Serialize;

pub use mismatches::{HintContext, Mismatch, mismatches};
pub use pairing::Pairing;
pub use timezone::ZoneCheck;

use super::trade::{ComparedTrade, quantile, relative_gap};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Excellent,
    Strong,
    Moderate,
    Weak,
    Minimal,
}

impl Tier {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Excellent => "as many trades, and nine in ten have all but the same prices and profit",
            Self::Strong => "nearly the same trades, with small differences in price or profit",
            Self::Moderate => "most trades match, but prices, profits or counts differ",
            Self::Weak => "some trades match",
            Self::Minimal => "no trade matches",
        }
    }
}

/// The set of limits to grade by. Trailing stops depend on the path inside a bar, so scripts that use them get the
/// wider `Production` limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ToleranceProfile {
    Strict,
    Production,
}

const MAX_ENTRY_GAP: f64 = 1e-4;

impl ToleranceProfile {
    pub fn of(source: &str) -> Self {
        let code: String = source.lines().flat_map(without_comment).filter(|c| !c.is_whitespace()).collect();
        let trails =
            ["trail_points=", "trail_offset=", "trail_price="].iter().any(|name| code.contains(name));
        if trails { Self::Production } else { Self::Strict }
    }

    fn exit_limit(self) -> f64 {
        if self == Self::Strict { 1e-4 } else { 5e-4 }
    }

    fn pnl_limit(self) -> f64 {
        if self == Self::Strict { 0.01 } else { 1.0 }
    }

    /// Returns the gap in profit that size and exit price do not account for, as a share of the exported profit.
    /// Returns `None` for a profit under a cent.
    fn pnl_gap(self, exported: &ComparedTrade, ours: &ComparedTrade) -> Option<f64> {
        let mut gap = (exported.pnl - ours.pnl).abs();
        let ratio = exported.qty / ours.qty;
        if exported.qty > 0.0 && ours.qty > 0.0 && (ratio - 1.0).abs() <= 0.02 {
            gap = gap.min((exported.pnl - ours.pnl * ratio).abs());
        }
        let from_exit = exported.qty.max(ours.qty) * (exported.exit_price - ours.exit_price).abs();
        let is_explained =
            gap < 0.005 || exit_gap((exported, ours)) < self.exit_limit() && gap <= from_exit + 0.005;
        (exported.pnl.abs() >= 0.01).then(|| if is_explained { 0.0 } else { gap / exported.pnl.abs() })
    }
}

fn without_comment(line: &str) -> std::str::Chars<'_> {
    let (mut quote, mut escaped) = (None, false);
    for (at, c) in line.char_indices() {
        match quote {
            None if line[at..].starts_with("//") => return line[..at].chars(),
            None if c == '"' || c == '\'' => quote = Some(c),
            Some(open) if c == open && !escaped => quote = None,
            _ => {}
        }
        escaped = c == '\\' && !escaped;
    }
    line.chars()
}

fn entry_gap((exported, ours): (&ComparedTrade, &ComparedTrade)) -> f64 {
    relative_gap(exported.entry_price, ours.entry_price)
}

fn exit_gap((exported, ours): (&ComparedTrade, &ComparedTrade)) -> f64 {
    relative_gap(exported.exit_price, ours.exit_price)
}

#[derive(Clone, Debug, Serialize)]
pub struct TierMetrics {
    /// The number of exported trades after trimming. `eng` is the number of ours.
    pub tv: usize,
    pub eng: usize,
    pub matched: usize,
    pub count_delta: f64,
    pub count_abs_delta: usize,
    pub coverage: f64,
    /// The number of exported trades that coverage counts. `unmatched_total` of them have no match.
    pub coverage_total: usize,
    pub unmatched_total: usize,
    pub open_mark_pairs: usize,
    pub distinct_entry_gap: usize,
    pub entry_p90: f64,
    pub entry_p100: f64,
    pub exit_p90: f64,
    pub exit_p100: f64,
    pub pnl_p90: f64,
    pub pnl_p100: f64,
    pub qty_p100: f64,
    pub mfe_p90: f64,
    pub mae_p90: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct TierCheck {
    pub name: &'static str,
    pub value: Option<f64>,
    pub excellent: String,
    pub strong: String,
    pub pass_excellent: bool,
    pub pass_strong: bool,
    #[serde(flatten)]
    pub detail: Option<CheckDetail>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum CheckDetail {
    Count { tradingview: usize, pineforge: usize, abs: usize },
    Coverage { unmatched: usize, of: usize, moderate: &'static str },
}

impl TierMetrics {
    pub fn new(pairing: &Pairing, profile: ToleranceProfile) -> Self {
        let [tv, eng] = pairing.trimmed().map(|list| list.len() + pairing.open_pairs.len());
        let matched = pairing.matched();
        let unmatched_total = pairing.unmatched()[0].iter().filter(|trade| !trade.is_open).count();
        let pairs = || pairing.pairs();
        let pnl_gaps = || pairs().filter_map(|(exported, ours)| profile.pnl_gap(exported, ours));
        let gaps =
            |figure: fn(&ComparedTrade) -> f64| pairs().map(move |(a, b)| relative_gap(figure(a), figure(b)));
        let mut metrics = Self {
            tv,
            eng,
            matched,
            count_delta: relative_gap(tv as f64, eng as f64),
            count_abs_delta: tv.abs_diff(eng),
            coverage: matched as f64 / (matched + unmatched_total).max(1) as f64,
            coverage_total: matched + unmatched_total,
            unmatched_total,
            open_mark_pairs: pairing.open_pairs.len(),
            distinct_entry_gap: pairing.distinct_entry_gap,
            entry_p90: quantile(pairing.all_pairs().map(entry_gap), 0.9),
            entry_p100: quantile(pairing.all_pairs().map(entry_gap), 1.0),
            exit_p90: quantile(pairs().map(exit_gap), 0.9),
            exit_p100: quantile(pairs().map(exit_gap), 1.0),
            pnl_p90: quantile(pnl_gaps(), 0.9),
            pnl_p100: quantile(pnl_gaps(), 1.0),
            qty_p100: quantile(gaps(|trade| trade.qty), 1.0),
            mfe_p90: quantile(gaps(|trade| trade.runup), 0.9),
            mae_p90: quantile(gaps(|trade| trade.drawdown), 0.9),
        };
        if metrics.entry_p90 < 1e-12 && metrics.count_delta < 0.06 {
            fifo::rescore(pairing, &mut metrics);
        }
        metrics
    }

    pub fn checks(&self, profile: ToleranceProfile) -> Vec<TierCheck> {
        let check = |name,
                     value: f64,
                     (excellent, pass_excellent): (&str, bool),
                     (strong, pass_strong): (&str, bool)| {
            let value = (self.matched > 0 || name == "trade count").then_some(value);
            TierCheck {
                name,
                value,
                excellent: excellent.into(),
                strong: strong.into(),
                pass_excellent: pass_excellent && value.is_some(),
                pass_strong: pass_strong && value.is_some(),
                detail: None,
            }
        };
        let below = |name, value: f64, excellent: f64, strong: f64| {
            check(
                name,
                value,
                (&format!("< {excellent}"), value < excellent),
                (&format!("< {strong}"), value < strong),
            )
        };
        let covers = |share| self.coverage >= share || self.unmatched_total <= 1;
        let count =
            CheckDetail::Count { tradingview: self.tv, pineforge: self.eng, abs: self.count_abs_delta };
        let coverage = CheckDetail::Coverage {
            unmatched: self.unmatched_total,
            of: self.coverage_total,
            moderate: ">= 0.75",
        };
        vec![
            TierCheck {
                detail: Some(count),
                ..check(
                    "trade count",
                    self.count_delta,
                    ("equal", self.tv == self.eng),
                    ("< 0.06", self.count_delta < 0.06),
                )
            },
            TierCheck {
                detail: Some(coverage),
                ..check(
                    "coverage",
                    self.coverage,
                    (">= 0.99 or <= 1 unmatched", covers(0.99)),
                    (">= 0.95 or <= 1 unmatched", covers(0.95)),
                )
            },
            below("entry price p90", self.entry_p90, MAX_ENTRY_GAP, 1e-3),
            below("exit price p90", self.exit_p90, profile.exit_limit(), 5e-3),
            below("P&L p90", self.pnl_p90, profile.pnl_limit(), 1.0),
            check(
                "distinct entries",
                self.distinct_entry_gap as f64,
                ("0", self.distinct_entry_gap == 0),
                ("not used", true),
            ),
        ]
    }

    pub fn tier(&self, checks: &[TierCheck]) -> Tier {
        if self.matched == 0 {
            Tier::Minimal
        } else if checks.iter().all(|check| check.pass_excellent) {
            Tier::Excellent
        } else if checks.iter().all(|check| check.pass_strong) {
            Tier::Strong
        } else if self.coverage >= 0.75 && self.matched * 10 >= self.tv * 9 {
            Tier::Moderate
        } else {
            Tier::Weak
        }
    }
}
