//! Presets with the type and trading hours of common kinds of market.

use super::InstrumentSpec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preset {
    UsStocks,
    Forex,
    Cme,
    Crypto,
}

impl Preset {
    pub fn spec(self) -> InstrumentSpec {
        let (kind, timezone, session) = match self {
            Self::UsStocks => ("stock", "America/New_York", "0930-1600:23456"),
            Self::Forex => ("forex", "America/New_York", "1700-1700:23456"),
            Self::Cme => ("futures", "America/Chicago", "1700-1600:23456"),
            Self::Crypto => ("crypto", "Etc/UTC", "24x7"),
        };
        InstrumentSpec {
            kind: Some(kind.into()),
            timezone: Some(timezone.into()),
            session: Some(session.into()),
            mintick: (self == Self::UsStocks).then_some(0.01),
            currency: matches!(self, Self::UsStocks | Self::Cme).then(|| "USD".into()),
            ..InstrumentSpec::default()
        }
    }
}
