//! What is traded: layers of partial knowledge, resolved into the runtime's `Instrument`.

pub mod catalogue;
mod preset;
pub mod sidecar;
mod spec;
pub mod symbol;
mod tick;

use std::collections::BTreeMap;
use std::fmt;

use pineforge_runtime::market::Instrument;
use serde::{Deserialize, Serialize};

pub use preset::Preset;
pub use spec::InstrumentSpec;
pub use tick::{Tick, infer_share_tick, infer_tick};

/// Whether instruments of this type are traded as shares, which can split.
pub fn is_share(kind: &str) -> bool {
    matches!(kind, "stock" | "fund" | "dr")
}

/// Whether two types keep the same sort of hours, so that a symbol of one can be stated to be the other.
pub fn is_same_family(one: &str, other: &str) -> bool {
    let family = |kind| match kind {
        "fund" | "dr" | "index" => "stock",
        "cfd" => "forex",
        _ => kind,
    };
    family(one) == family(other)
}

/// Where a value came from. Later ones win.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Default,
    /// From the bars or the file's name.
    Inferred,
    /// A feed's hours, taken from the chart's.
    Chart,
    /// What is known of the symbol by its name.
    Catalogue,
    Sidecar,
    Exchange,
    Preset,
    User,
}

impl Origin {
    pub fn is_stated(self) -> bool {
        self > Self::Catalogue
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// An instrument put together key by key.
#[derive(Clone, Debug, Default)]
pub struct Layers {
    spec: InstrumentSpec,
    origins: BTreeMap<&'static str, Origin>,
}

impl Layers {
    /// Takes each value of `layer`, unless one of a higher origin is there already.
    pub fn add(&mut self, origin: Origin, layer: &InstrumentSpec) {
        let layer = InstrumentSpec { mincontract: layer.mincontract.or(layer.qty_step), ..layer.clone() };
        macro_rules! take {
            ($($key:literal: $field:ident),*) => {$(
                if layer.$field.is_some() && self.origin($key) <= origin {
                    self.spec.$field = layer.$field;
                    self.origins.insert($key, origin);
                }
            )*};
        }
        take!(
            "tickerid": tickerid, "type": kind, "description": description, "currency": currency,
            "basecurrency": basecurrency, "mintick": mintick, "mincontract": mincontract,
            "pointvalue": pointvalue, "timezone": timezone, "session": session, "holidays": holidays,
            "extended_session": extended_session, "half_days": half_days, "facts": facts
        );
    }

    /// Sets the lot step, whatever its origin was.
    pub fn replace_lot_step(&mut self, origin: Origin, step: f64) {
        self.spec.mincontract = Some(step);
        self.origins.insert("mincontract", origin);
    }

    pub fn origin(&self, key: &str) -> Origin {
        self.origins.get(key).copied().unwrap_or(Origin::Default)
    }

    /// Whether the user, a sidecar or an exchange gave the value, so that nothing needs recognising.
    pub fn is_stated(&self, key: &str) -> bool {
        self.origin(key).is_stated()
    }

    /// The values that any layer gave.
    pub fn get(&self) -> &InstrumentSpec {
        &self.spec
    }

    /// The origin of each value that is known, or that matters to a backtest.
    pub fn origins(&self) -> BTreeMap<&'static str, Origin> {
        let always =
            ["tickerid", "type", "currency", "mintick", "mincontract", "pointvalue", "timezone", "session"];
        always.into_iter().map(|key| (key, Origin::Default)).chain(self.origins.clone()).collect()
    }

    /// Fills in what no layer gave.
    pub fn resolve(&self) -> Instrument {
        let (spec, default) = (self.spec.clone(), Instrument::default());
        let kind = spec.kind.unwrap_or(default.kind);
        let in_whole_units = is_share(&kind) || kind == "futures";
        Instrument {
            tickerid: spec.tickerid.unwrap_or(default.tickerid),
            kind,
            description: spec.description.unwrap_or_default(),
            currency: spec.currency.unwrap_or(default.currency),
            base_currency: spec.basecurrency.unwrap_or_default(),
            mintick: spec.mintick.unwrap_or(default.mintick),
            mincontract: spec.mincontract.unwrap_or(if in_whole_units { 1.0 } else { default.mincontract }),
            pointvalue: spec.pointvalue.unwrap_or(default.pointvalue),
            timezone: spec.timezone.unwrap_or(default.timezone),
            session: spec.session.unwrap_or(default.session),
            extended_session: spec.extended_session.unwrap_or_default(),
            holidays: spec.holidays.unwrap_or_default(),
            half_days: spec.half_days.into_iter().flatten().collect(),
            facts: spec
                .facts
                .into_iter()
                .flatten()
                .map(|(name, fact)| (name, spec::fact_text(fact)))
                .collect(),
        }
    }
}
