//! Finds the names in a formula. Titles may hold spaces and signs, so the longest known name is taken.

use crate::sweep::{Axis, Metric, Space};

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning<'a> {
    /// With its place among the axes, unless it keeps its default.
    Parameter(&'a Axis, Option<usize>),
    Metric(Metric),
}

pub struct Names<'a>(Vec<(String, Meaning<'a>)>);

impl<'a> Names<'a> {
    pub fn new(space: &'a Space) -> Self {
        let mut names = Vec::new();
        let axes = space.axes.iter().enumerate().map(|(place, axis)| (axis, Some(place)));
        for (axis, place) in axes.chain(space.defaults.iter().map(|axis| (axis, None))) {
            let meaning = Meaning::Parameter(axis, place);
            // An input titled `1` must not capture the number.
            let spellings =
                axis.aliases.iter().chain([&axis.name]).filter(|name| name.parse::<f64>().is_err());
            names.extend(spellings.map(|name| (name.trim().to_owned(), meaning)));
            names.extend(axis.slot.is_none().then(|| (format!("strategy.{}", axis.name), meaning)));
        }
        let mut taken = std::collections::HashSet::new();
        for metric in Metric::all() {
            let spellings = metric.spellings().filter(|&spelling| taken.insert(spelling));
            names.extend(spellings.map(|spelling| (spelling.to_owned(), Meaning::Metric(metric))));
            if metric.is_among_metrics() {
                names.push((format!("metrics.{}", metric.name()), Meaning::Metric(metric)));
            }
        }
        Self(names)
    }

    /// The name that `text` starts with and its length. Letter case counts only between two names.
    pub fn at_start_of(&self, text: &str) -> Result<Option<(Meaning<'a>, usize)>, String> {
        let found: Vec<_> = self.0.iter().filter(|(name, _)| after_word(text, name).is_some()).collect();
        let fit = |name: &str| (name.len(), text.starts_with(name));
        let Some((name, meaning)) = found.iter().copied().max_by_key(|(name, _)| fit(name)) else {
            return Ok(None);
        };
        match found.iter().find(|(other, rival)| fit(other) == fit(name) && rival != meaning) {
            Some((_, rival)) => {
                Err(format!("`{name}` could be {} or {}", rival.describe(), meaning.describe()))
            }
            None => Ok(Some((*meaning, name.len()))),
        }
    }

    pub fn unknown(&self, given: &str) -> String {
        let lower = given.trim_start_matches("account.").to_lowercase();
        let likeness =
            |name: &str| strsim::jaro_winkler(&lower, name.to_lowercase().trim_start_matches("account."));
        let nearest =
            self.0.iter().map(|(name, _)| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
        let advice = match nearest.filter(|&(likeness, _)| likeness > 0.85) {
            Some((_, name)) => format!("did you mean `{name}`?"),
            None => "the metrics include account.return_pct, account.sharpe, account.max_drawdown_pct, \
                     net_profit, num_trades and profit_factor"
                .into(),
        };
        format!("`{given}` is no metric, input or setting; {advice}")
    }
}

impl Meaning<'_> {
    fn describe(&self) -> String {
        match self {
            Self::Parameter(Axis { slot: Some(slot), .. }, _) => format!("the input `#{}`", slot + 1),
            Self::Parameter(axis, _) => format!("the setting `strategy.{}`", axis.name),
            Self::Metric(metric) => format!("the metric `{}`", metric.name()),
        }
    }
}

pub fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.')
}

/// What follows `word` at the start of `text`, in any letter case, unless it begins a longer word.
pub fn after_word<'t>(text: &'t str, word: &str) -> Option<&'t str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    let is_cut = word.ends_with(is_in_word) && rest.starts_with(is_in_word);
    (!word.is_empty() && start.eq_ignore_ascii_case(word) && !is_cut).then_some(rest)
}
