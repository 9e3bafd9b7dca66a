//! Describes the traded instrument. Partial descriptions from several origins are layered, and then resolved into
//! the runtime's `Instrument`.

pub mod catalogue;
pub mod funding_file;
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
pub use tick::{InferredTick, infer_share_tick, infer_tick};

/// Whether instruments of this type are traded as shares, which can split.
pub fn is_share(kind: &str) -> bool {
    matches!(kind, "stock" | "fund" | "dr")
}

/// Whether two types of instrument keep the same sort of hours, so that the user may state one for a symbol of the
/// other.
pub fn is_same_family(one: &str, other: &str) -> bool {
    let family = |kind| match kind {
        "fund" | "dr" | "index" => "stock",
        "cfd" => "forex",
        _ => kind,
    };
    family(one) == family(other)
}

/// The source of one of an instrument's values. Later variants take precedence over earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueOrigin {
    Default,
    /// The value was inferred from the bars or the file's name.
    Inferred,
    /// The value is a feed's trading hours, taken from the chart's.
    Chart,
    /// The value was looked up by the symbol's name.
    Catalogue,
    Sidecar,
    Exchange,
    Preset,
    User,
}

impl ValueOrigin {
    pub fn is_stated(self) -> bool {
        self > Self::Catalogue
    }
}

impl fmt::Display for ValueOrigin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// An instrument that is built up key by key, with the origin of each value.
#[derive(Clone, Debug, Default)]
pub struct InstrumentLayers {
    spec: InstrumentSpec,
    origins: BTreeMap<&'static str, ValueOrigin>,
}

impl InstrumentLayers {
    /// Takes each value of `layer`, unless the current value has an origin of higher precedence.
    pub fn add(&mut self, origin: ValueOrigin, layer: &InstrumentSpec) {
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
    pub fn replace_lot_step(&mut self, origin: ValueOrigin, step: f64) {
        self.spec.mincontract = Some(step);
        self.origins.insert("mincontract", origin);
    }

    pub fn origin(&self, key: &str) -> ValueOrigin {
        self.origins.get(key).copied().unwrap_or(ValueOrigin::Default)
    }

    /// Whether the user, a preset, a sidecar or an exchange gave the value, so that it need not be recognised.
    pub fn is_stated(&self, key: &str) -> bool {
        self.origin(key).is_stated()
    }

    /// The values that any layer gave.
    pub fn get(&self) -> &InstrumentSpec {
        &self.spec
    }

    /// The origin of each value that is known, or that matters to a backtest.
    pub fn origins(&self) -> BTreeMap<&'static str, ValueOrigin> {
        let always =
            ["tickerid", "type", "currency", "mintick", "mincontract", "pointvalue", "timezone", "session"];
        always.into_iter().map(|key| (key, ValueOrigin::Default)).chain(self.origins.clone()).collect()
    }

    /// Returns the instrument, with defaults for the values that no layer gave.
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
