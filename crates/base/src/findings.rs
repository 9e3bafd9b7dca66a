//! Warnings and notes that a user should read before acting on a result. Every result carries its [`Findings`].

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::format::plain;

/// Further findings with the same code are dropped, so that they do not crowd out the others.
const MAX_PER_CODE: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub code: Code,
    pub weight: Weight,
    /// One plain sentence, with no capital and no full stop.
    pub message: String,
}

/// The severity of a finding. The most severe sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Weight {
    /// The result is misleading without this finding, so the headline repeats it.
    Critical,
    Warning,
    Note,
}

/// The kind of a finding. `docs/findings.md` describes each. Sweeps store these names, so none may be renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    AccountRuined,
    AssumedPath,
    FillsOnClose,
    BeyondVolume,
    MissingRates,
    MissingFunding,
    DeeperDrawdown,
    Lookahead,
    RefusedOrders,
    ReducedOrders,
    MarginCalls,
    EndedEarly,
    IdleWeights,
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

    /// A code that this release does not know, or a stored warning that has none.
    #[serde(other)]
    Other,
}

impl Code {
    pub fn with_weight(self, weight: Weight, message: impl Into<String>) -> Finding {
        Finding { code: self, weight, message: message.into() }
    }

    pub fn warning(self, message: impl Into<String>) -> Finding {
        self.with_weight(Weight::Warning, message)
    }

    pub fn note(self, message: impl Into<String>) -> Finding {
        self.with_weight(Weight::Note, message)
    }
}

/// A list of findings without duplicates, the most severe first.
///
/// With `#[serde(flatten)]` it becomes two fields: `findings`, and `warnings`, which holds only the messages.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings(Vec<Finding>);

impl Findings {
    /// Inserts a finding in order, unless it is a duplicate or its code has reached the limit.
    pub fn push(&mut self, finding: Finding) {
        let mut same_code = self.0.iter().filter(|existing| existing.code == finding.code);
        if same_code.clone().count() < MAX_PER_CODE
            && same_code.all(|existing| existing.message != finding.message)
        {
            let index = self.0.partition_point(|existing| {
                (existing.weight, existing.code) <= (finding.weight, finding.code)
            });
            self.0.insert(index, finding);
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

    /// Returns `headline`, followed by each critical finding that it does not contain yet.
    pub fn qualify(&self, headline: &str) -> String {
        let missing =
            self.critical().map(|finding| plain(&finding.message)).filter(|text| !headline.contains(text));
        missing.fold(headline.into(), |headline, text| format!("{headline} Beware: {text}."))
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
struct SerializedFindings {
    /// Absent from version 1 of a sweep's manifest.
    findings: Option<Vec<Finding>>,
    warnings: Vec<String>,
}

impl Serialize for Findings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SerializedFindings { findings: Some(self.0.clone()), warnings: self.messages() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Findings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let SerializedFindings { findings, warnings } = SerializedFindings::deserialize(deserializer)?;
        let uncoded = || warnings.into_iter().map(|text| Code::Other.warning(text)).collect();
        Ok(findings.unwrap_or_else(uncoded).into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn findings_are_sorted_by_severity_without_duplicates() {
        let critical = Code::AssumedPath.with_weight(Weight::Critical, "c");
        let all = [Code::NoCosts.note("n"), Code::Download.warning("w"), critical, Code::NoCosts.note("n")];
        let findings: Findings = all.into_iter().collect();
        assert_eq!(findings.messages().concat(), "cwn");
        assert_eq!(findings.qualify(&findings.qualify("Up.")), "Up. Beware: c.");
        assert_eq!(serde_json::from_value::<Findings>(serde_json::json!(findings)).unwrap(), findings);
    }
}
