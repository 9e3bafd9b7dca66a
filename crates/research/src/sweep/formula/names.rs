//! Finds the names in a formula. Titles may hold spaces and signs, so the longest known name is taken.

use crate::sweep::{Metric, ParameterAxis, Space};

#[derive(Clone, Copy, PartialEq)]
pub enum NameTarget<'a> {
    /// An input or a setting, with its index among the axes. It has no index if it keeps its default.
    Parameter(&'a ParameterAxis, Option<usize>),
    Metric(Metric),
}

pub struct FormulaNames<'a>(Vec<(String, NameTarget<'a>)>);

impl<'a> FormulaNames<'a> {
    pub fn new(space: &'a Space) -> Self {
        let mut names = Vec::new();
        let axes = space.axes.iter().enumerate().map(|(index, axis)| (axis, Some(index)));
        for (axis, index) in axes.chain(space.defaults.iter().map(|axis| (axis, None))) {
            let meaning = NameTarget::Parameter(axis, index);
            // An input titled `1` must not capture the number.
            let spellings =
                axis.aliases.iter().chain([&axis.name]).filter(|name| name.parse::<f64>().is_err());
            names.extend(spellings.map(|name| (name.trim().to_owned(), meaning)));
            names.extend(axis.slot.is_none().then(|| (format!("strategy.{}", axis.name), meaning)));
        }
        let mut taken = std::collections::HashSet::new();
        for metric in Metric::all() {
            let spellings = metric.spellings().filter(|&spelling| taken.insert(spelling));
            names.extend(spellings.map(|spelling| (spelling.to_owned(), NameTarget::Metric(metric))));
            if metric.is_under_metrics_key() {
                names.push((format!("metrics.{}", metric.name()), NameTarget::Metric(metric)));
            }
        }
        Self(names)
    }

    /// Returns the target and the length of the longest name that `text` starts with. Letter case only breaks ties,
    /// and a remaining tie is an error.
    pub fn find_at_start(&self, text: &str) -> Result<Option<(NameTarget<'a>, usize)>, String> {
        let matching: Vec<_> = self.0.iter().filter(|(name, _)| strip_word(text, name).is_some()).collect();
        let fit = |name: &str| (name.len(), text.starts_with(name));
        let Some((name, meaning)) = matching.iter().copied().max_by_key(|(name, _)| fit(name)) else {
            return Ok(None);
        };
        match matching.iter().find(|(other, rival)| fit(other) == fit(name) && rival != meaning) {
            Some((_, rival)) => {
                Err(format!("`{name}` could be {} or {}", rival.describe(), meaning.describe()))
            }
            None => Ok(Some((*meaning, name.len()))),
        }
    }

    pub fn unknown_name_message(&self, given: &str) -> String {
        let lower = given.trim_start_matches("account.").to_lowercase();
        let similarity =
            |name: &str| strsim::jaro_winkler(&lower, name.to_lowercase().trim_start_matches("account."));
        let nearest =
            self.0.iter().map(|(name, _)| (similarity(name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
        // Suggest a name only if it is close: a Jaro-Winkler similarity of 1 means identical.
        let advice = match nearest.filter(|&(similarity, _)| similarity > 0.85) {
            Some((_, name)) => format!("did you mean `{name}`?"),
            None => "the metrics include account.return_pct, account.sharpe, account.max_drawdown_pct, \
                     net_profit, num_trades and profit_factor"
                .into(),
        };
        format!("`{given}` is no metric, input or setting; {advice}")
    }
}

impl NameTarget<'_> {
    fn describe(&self) -> String {
        match self {
            Self::Parameter(ParameterAxis { slot: Some(slot), .. }, _) => {
                format!("the input `#{}`", slot + 1)
            }
            Self::Parameter(axis, _) => format!("the setting `strategy.{}`", axis.name),
            Self::Metric(metric) => format!("the metric `{}`", metric.name()),
        }
    }
}

pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.')
}

/// Strips `word` from the start of `text`, ignoring ASCII case. Returns `None` unless it is there as a whole word.
pub fn strip_word<'t>(text: &'t str, word: &str) -> Option<&'t str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    let is_cut = word.ends_with(is_word_character) && rest.starts_with(is_word_character);
    (!word.is_empty() && start.eq_ignore_ascii_case(word) && !is_cut).then_some(rest)
}
