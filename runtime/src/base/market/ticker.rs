//! Ticker ids: a symbol, then any modifiers, such as `NYSE:IBM;chart=heikinashi;session=extended`.

use std::fmt;

use crate::base::sort::CompactSort;

pub const HEIKIN_ASHI: &str = "heikinashi";

#[derive(Clone, Debug, PartialEq)]
pub struct Ticker<'a> {
    /// Such as `NYSE:IBM`.
    pub symbol: &'a str,
    /// Names and values, sorted, so that equal tickers are spelled alike.
    pub modifiers: Vec<(&'a str, &'a str)>,
}

impl<'a> Ticker<'a> {
    pub fn parse(id: &'a str) -> Self {
        let (symbol, modifiers) = id.split_once(';').unwrap_or((id, ""));
        let mut modifiers: Vec<_> =
            modifiers.split(';').filter_map(|modifier| modifier.split_once('=')).collect();
        modifiers.compact_sort_by(Ord::cmp);
        Self { symbol, modifiers }
    }

    /// The exchange, or `""`.
    pub fn prefix(&self) -> &'a str {
        self.symbol.split_once(':').map_or("", |(prefix, _)| prefix)
    }

    /// The symbol without its exchange.
    pub fn name(&self) -> &'a str {
        self.symbol.split_once(':').map_or(self.symbol, |(_, name)| name)
    }

    /// The kind of bars, or `""` for standard ones.
    pub fn chart(&self) -> &'a str {
        self.modifier("chart")
    }

    /// The value of a modifier, or `""`.
    pub fn modifier(&self, name: &str) -> &'a str {
        self.modifiers.iter().find(|(key, _)| *key == name).map_or("", |(_, value)| value)
    }

    /// Sets a modifier, or removes it when `value` is empty.
    pub fn with(mut self, name: &'a str, value: &'a str) -> Self {
        self.modifiers.retain(|(key, _)| *key != name);
        if !value.is_empty() {
            self.modifiers.push((name, value));
            self.modifiers.compact_sort_by(Ord::cmp);
        }
        self
    }

    /// Whether both name one instrument. Case is ignored, and so is an exchange that only one gives.
    pub fn is_same_symbol(&self, other: &Ticker) -> bool {
        let (ours, theirs) = (self.prefix(), other.prefix());
        self.name().eq_ignore_ascii_case(other.name())
            && (ours.is_empty() || theirs.is_empty() || ours.eq_ignore_ascii_case(theirs))
    }
}

impl fmt::Display for Ticker<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.symbol)?;
        self.modifiers.iter().try_for_each(|(name, value)| write!(out, ";{name}={value}"))
    }
}

/// The root of a futures symbol: `ES` for `ES1!`, `ESZ2025` or `ESZ5`.
pub fn futures_root(name: &str) -> &str {
    if let Some(numbered) = name.strip_suffix('!') {
        return numbered.strip_suffix(|c: char| c.is_ascii_digit()).unwrap_or(numbered);
    }
    let undated = name.trim_end_matches(|c: char| c.is_ascii_digit());
    // These letters are the month codes of futures, January to December.
    undated.strip_suffix(|month| undated != name && "FGHJKMNQUVXZ".contains(month)).unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_future_is_named_after_its_root() {
        assert_eq!(["ES1!", "M2K2!", "MESH2026", "NQ"].map(futures_root), ["ES", "M2K", "MES", "NQ"]);
    }

    #[test]
    fn an_exchange_matters_only_when_both_give_one() {
        let same = |a, b| Ticker::parse(a).is_same_symbol(&Ticker::parse(b));
        assert!(same("NYSE:IBM", "ibm") && same("nyse:ibm;session=regular", "NYSE:IBM"));
        assert!(!same("NYSE:IBM", "LSE:IBM"));
    }
}
