//! What a user should know before acting on a result. Every result carries its [`Findings`].

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::format::plain;

/// Past this many of one code, more would only bury the others.
const MOST_OF_A_CODE: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub code: Code,
    pub weight: Weight,
    /// One plain sentence, with no capital and no full stop.
    pub message: String,
}

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Weight {
    /// The result misleads without it, so the headline repeats it.
    Critical,
    Warning,
    Note,
}

/// `docs/findings.md` describes each. Sweeps store them, so none is ever renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    AccountRuined,
    AssumedPath,
    FillsOnClose,
    BeyondVolume,
    MissingRates,
    DeeperDrawdown,
    Lookahead,
    RefusedOrders,
    MarginCalls,
    NoCosts,
    IdleBars,
    NothingTradable,
    NoFinerBars,
    RequestData,
    BenchmarkUnknown,
    ScriptWarning,
    UnusedOption,

    IrregularBars,
    PartialBar,
    Download,
    MissingPrices,
    MissingVolume,
    UntoldSplit,
    Spike,
    Hole,
    TradingHours,
    AssumedMarket,
    AssumedZone,
    AssumedTick,
    AssumedLotStep,
    AssumedInstrument,
    AssumedPointValue,
    AssumedCurrency,

    FailedRuns,
    Incomplete,
    MixedReleases,
    UnequalHistories,
    NotSearched,
    NotCompared,

    #[serde(other)]
    Other,
}

impl Code {
    pub fn weighing(self, weight: Weight, message: impl Into<String>) -> Finding {
        Finding { code: self, weight, message: message.into() }
    }

    pub fn warning(self, message: impl Into<String>) -> Finding {
        self.weighing(Weight::Warning, message)
    }

    pub fn note(self, message: impl Into<String>) -> Finding {
        self.weighing(Weight::Note, message)
    }
}

/// Findings without repeats, the worst first.
///
/// Flattened into a result, they become two fields: `findings`, and their sentences alone as `warnings`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings(Vec<Finding>);

impl Findings {
    pub fn push(&mut self, finding: Finding) {
        let mut alike = self.0.iter().filter(|known| known.code == finding.code);
        if alike.clone().count() < MOST_OF_A_CODE && alike.all(|known| known.message != finding.message) {
            let place =
                self.0.partition_point(|known| (known.weight, known.code) <= (finding.weight, finding.code));
            self.0.insert(place, finding);
        }
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Finding> {
        self.0.iter()
    }

    pub fn has(&self, code: Code) -> bool {
        self.iter().any(|finding| finding.code == code)
    }

    pub fn critical(&self) -> impl Iterator<Item = &Finding> {
        self.iter().filter(|finding| finding.weight == Weight::Critical)
    }

    /// The headline, followed by each critical finding that it does not hold yet.
    pub fn qualify(&self, headline: &str) -> String {
        let unsaid =
            self.critical().map(|finding| plain(&finding.message)).filter(|text| !headline.contains(text));
        unsaid.fold(headline.into(), |headline, text| format!("{headline} Beware: {text}."))
    }

    pub fn messages(&self) -> Vec<String> {
        self.iter().map(|finding| finding.message.clone()).collect()
    }

    pub fn join(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).cloned().collect()
    }
}

impl Extend<Finding> for Findings {
    fn extend<I: IntoIterator<Item = Finding>>(&mut self, findings: I) {
        findings.into_iter().for_each(|finding| self.push(finding));
    }
}

impl FromIterator<Finding> for Findings {
    fn from_iter<I: IntoIterator<Item = Finding>>(findings: I) -> Self {
        let mut all = Self::default();
        all.extend(findings);
        all
    }
}

#[derive(Serialize, Deserialize)]
struct Fields {
    /// Absent from version 1 of a sweep's manifest.
    findings: Option<Vec<Finding>>,
    warnings: Vec<String>,
}

impl Serialize for Findings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Fields { findings: Some(self.0.clone()), warnings: self.messages() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Findings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Fields { findings, warnings } = Fields::deserialize(deserializer)?;
        let uncoded = || warnings.into_iter().map(|text| Code::Other.warning(text)).collect();
        Ok(findings.unwrap_or_else(uncoded).into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_come_first_and_none_twice() {
        let critical = Code::AssumedPath.weighing(Weight::Critical, "c");
        let all = [Code::NoCosts.note("n"), Code::Download.warning("w"), critical, Code::NoCosts.note("n")];
        let findings: Findings = all.into_iter().collect();
        assert_eq!(findings.messages().concat(), "cwn");
        assert_eq!(findings.qualify(&findings.qualify("Up.")), "Up. Beware: c.");
        assert_eq!(serde_json::from_value::<Findings>(serde_json::json!(findings)).unwrap(), findings);
    }
}
