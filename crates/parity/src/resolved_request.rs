//! Combines the user's request with the chart, inputs and settings that the export's workbook states.

use pineforge_backtest::{Overrides, ScriptSetup, inputs};
use pineforge_base::error::{Error, Result};
use pineforge_data::bars::quoted;
use pineforge_data::market::{BarSource, MarketRequest};
use pineforge_runtime::engine::InputValue;
use pineforge_runtime::time::civil::DAY;
use pineforge_transpiler::interface::{Constant, Input, InputKind, Interface};

use super::export::properties::{Property, PropertyKey, split_range};
use super::export::words;
use super::{Export, ParityRequest};

/// How many bars before the first trade are downloaded, if the start of history is not stated.
const WARM_UP_BARS: i64 = 5000;

/// The user's request, completed with the settings that the export states.
pub struct ResolvedRequest {
    pub market: MarketRequest,
    pub overrides: Overrides,
    pub zone: Option<String>,
    /// When the first and the last bar of the backtest open, on the chart's clock.
    pub start: Option<i64>,
    pub end: Option<i64>,
    /// The settings that were applied from the workbook, under pineforge's names.
    pub applied: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

impl ResolvedRequest {
    pub fn new(request: &ParityRequest) -> Result<Self> {
        let mut resolved = Self {
            market: request.market.clone(),
            overrides: Overrides::default(),
            zone: request.chart_timezone.clone(),
            start: None,
            end: None,
            applied: Vec::new(),
            warnings: Vec::new(),
        };
        let interface = request.script.interface();
        let mut unused: Vec<usize> = (0..interface.inputs.len()).collect();
        for property in &request.export.properties {
            let understood = match property.key {
                PropertyKey::Input => resolved.apply_input(property, &interface.inputs, &mut unused),
                _ => resolved.apply_property(property)?,
            };
            if understood.is_none() {
                let (name, value) = (quoted(property.name.as_bytes()), quoted(property.value.as_bytes()));
                resolved.warnings.push(format!(
                    "the workbook gives {name} as {value}, which was not applied; if it matters, pass it as an option"
                ));
            }
        }
        resolved
            .applied
            .extend(resolved.overrides.inputs.iter().chain(&resolved.overrides.settings).cloned());
        resolved.add_user_overrides(interface, &request.overrides)?;
        resolved.plan_download(request.export)?;
        Ok(resolved)
    }

    /// Sets the range of bars to fetch from an exchange: the export's, with room for any time zone and for warm-up.
    fn plan_download(&mut self, export: &Export) -> Result<()> {
        if !matches!(self.market.bars, BarSource::Exchange(_)) {
            return Ok(());
        }
        let timeframe = self.market.timeframe.ok_or_else(|| {
            Error::input("missing_setting", "the export does not state the chart's timeframe")
                .hint("name it, as in `--timeframe 15m`")
        })?;
        let warm_up = export.trades[0].entry_time - WARM_UP_BARS * timeframe.millis();
        let latest = export.trades.iter().map(|trade| trade.exit_time).chain(self.end).max();
        self.market.from.get_or_insert((self.start.unwrap_or(warm_up) - DAY).max(0));
        self.market.to = self.market.to.or(latest.map(|time| time + DAY + timeframe.millis()));
        Ok(())
    }

    /// Applies a property other than an input. Returns `None` if its value is not understood.
    fn apply_property(&mut self, property: &Property) -> Result<Option<()>> {
        let value = property.value.as_str();
        let size = words::amount(value).map(|(number, _)| number).filter(|&number| number > 0.0);
        let (market, applied) = (&mut self.market, &mut self.applied);
        match property.key {
            PropertyKey::Timeframe => {
                fill_or_check("timeframe", &mut market.timeframe, words::timeframe(value), applied)
            }
            PropertyKey::Timezone => {
                fill_or_check("chart_timezone", &mut self.zone, Some(value.into()), applied)
            }
            PropertyKey::TickSize => fill_or_check("mintick", &mut market.syminfo.mintick, size, applied),
            PropertyKey::PointValue => {
                fill_or_check("pointvalue", &mut market.syminfo.pointvalue, size, applied)
            }
            PropertyKey::Symbol => {
                // The bars may come from another source, under another name.
                market.syminfo.tickerid.get_or_insert_with(|| value.into());
                applied.push(("symbol".into(), value.into()));
                Ok(Some(()))
            }
            PropertyKey::ChartType => self.apply_chart_type(value),
            PropertyKey::Range | PropertyKey::Start | PropertyKey::End => {
                Ok(self.apply_range(property.key, value))
            }
            PropertyKey::TradingRange | PropertyKey::Ignored => Ok(Some(())),
            _ => Ok(settings(property).map(|settings| self.overrides.settings.extend(settings))),
        }
    }

    fn apply_chart_type(&mut self, value: &str) -> Result<Option<()>> {
        if let Some(name) = words::synthetic_chart(value) {
            let message =
                format!("the export is from a {name} chart, whose bars cannot be rebuilt from time bars");
            return Err(Error::input("bad_request", message).hint(
                "its fills are at prices that nobody could trade; export again from a chart of candles",
            ));
        }
        if words::is_heikin_ashi(value) {
            self.market.heikin_ashi = true;
            self.applied.push(("chart_type".into(), "heikin-ashi".into()));
            return Ok(Some(()));
        }
        match words::is_plain_chart(value) {
            true if self.market.heikin_ashi => Err(conflict("chart_type", "heikin-ashi", value)),
            is_known => Ok(is_known.then_some(())),
        }
    }

    fn apply_range(&mut self, key: PropertyKey, value: &str) -> Option<()> {
        let (start, end) = if key == PropertyKey::Range { split_range(value)? } else { (value, value) };
        let (start, end) = (words::date(start)?, words::date(end)?);
        if key != PropertyKey::End {
            self.start = Some(start.wall);
        }
        if key != PropertyKey::Start {
            self.end = Some(if end.has_clock { end.wall } else { end.wall + DAY - 1 });
        }
        self.applied.push(("range".into(), value.into()));
        Some(())
    }

    /// Applies an input's row. Titles may repeat, so each row goes to the first unused input with its title.
    fn apply_input(
        &mut self,
        property: &Property,
        declared: &[Input],
        unused: &mut Vec<usize>,
    ) -> Option<()> {
        let matching = unused.iter().position(|&slot| declared[slot].title.trim() == property.name);
        let Some(slot) = matching.map(|at| unused.remove(at)) else {
            return property.value.is_empty().then_some(());
        };
        let (input, key) = (&declared[slot], inputs::unique_key(declared, slot));
        if input.kind != InputKind::Color {
            let value = input_value(input, &key, &property.value)?;
            if value != InputValue::Na {
                self.overrides.inputs.push((key, inputs::to_text(input, &value)));
            }
        }
        Some(())
    }

    /// Adds the user's overrides, which may not contradict the workbook's.
    fn add_user_overrides(&mut self, interface: &Interface, given: &Overrides) -> Result<()> {
        let stated = ScriptSetup::resolve(interface, &self.overrides)
            .map_err(|error| error.during("in the workbook"))?;
        for (key, text) in &given.inputs {
            let slot = inputs::find_slot(&interface.inputs, key)?;
            let own_key = inputs::unique_key(&interface.inputs, slot);
            if let Some((_, value)) = self.overrides.inputs.iter().find(|(key, _)| *key == own_key)
                && inputs::parse(&interface.inputs[slot], key, text)? != stated.inputs[slot]
            {
                return Err(conflict(key, text, value));
            }
        }
        for (name, text) in &given.settings {
            let mut changed = stated.clone();
            changed.set(interface, name, text)?;
            if let Some((_, value)) =
                self.overrides.settings.iter().find(|(stated_name, _)| stated_name == name)
                && changed.settings != stated.settings
            {
                return Err(conflict(name, text, value));
            }
        }
        // The user may name an input in another way than the workbook does, and it must be named only once.
        let slot = |key: &str| inputs::find_slot(&interface.inputs, key).ok();
        self.overrides.inputs.retain(|(own, _)| given.inputs.iter().all(|(key, _)| slot(key) != slot(own)));
        self.overrides.inputs.extend_from_slice(&given.inputs);
        self.overrides.settings.extend_from_slice(&given.settings);
        Ok(())
    }
}

/// Sets `given` to the workbook's value, and fails if the user gave a different one. Returns `None` if the
/// workbook's value was not understood.
fn fill_or_check<T: PartialEq + ToString>(
    name: &str,
    given: &mut Option<T>,
    stated: Option<T>,
    applied: &mut Vec<(String, String)>,
) -> Result<Option<()>> {
    let Some(stated) = stated else { return Ok(None) };
    if let Some(given) = given.as_ref().filter(|&given| *given != stated) {
        return Err(conflict(name, &given.to_string(), &stated.to_string()));
    }
    applied.push((name.into(), stated.to_string()));
    *given = Some(stated);
    Ok(Some(()))
}

pub fn conflict(name: &str, given: &str, stated: &str) -> Error {
    let message =
        format!("`{name}` was given as `{given}`, but the workbook says {}", quoted(stated.as_bytes()));
    Error::input("conflicting_setting", message).hint("leave it out, since the workbook's value is applied")
}

/// Returns the arguments of `strategy()` that a property sets.
fn settings(property: &Property) -> Option<Vec<(String, String)>> {
    if let PropertyKey::Flag(name) = property.key {
        return Some(vec![(name.into(), words::flag(&property.value)?.to_string())]);
    }
    let (number, unit) = words::amount(&property.value)?;
    let unit_contains = |stems| words::contains_any(unit, stems);
    // A value without a unit keeps the unit that the script declares.
    let (name, unit) = match property.key {
        PropertyKey::Amount(name) => (name, None),
        PropertyKey::OrderSize => (
            "default_qty_value",
            match () {
                _ if unit.is_empty() => None,
                _ if unit_contains("%|equity") => Some(("default_qty_type", "percent_of_equity")),
                _ if unit_contains(words::CONTRACTS) => Some(("default_qty_type", "fixed")),
                _ => Some(("default_qty_type", "cash")),
            },
        ),
        PropertyKey::Commission => {
            let units =
                [("%", "percent"), ("per contract", "cash_per_contract"), ("per order", "cash_per_order")];
            let matching = units.into_iter().find(|(stem, _)| unit_contains(stem));
            ("commission_value", matching.map(|(_, unit)| ("commission_type", unit)))
        }
        _ => return None,
    };
    let unit = unit.map(|(name, unit)| (name.into(), unit.into()));
    Some([(name.into(), number.to_string())].into_iter().chain(unit).collect())
}

/// Reads a value as the Inputs dialog shows it.
fn input_value(input: &Input, key: &str, shown: &str) -> Option<InputValue> {
    let default = if let Constant::Text(text) = &input.default { text.as_str() } else { "" };
    let text = match &input.kind {
        InputKind::Bool => words::flag(shown)?.to_string(),
        InputKind::Int | InputKind::Float | InputKind::Price if shown.contains(',') => {
            shown.replace(',', ".")
        }
        InputKind::Timeframe
            if !shown.contains(|c: char| c.is_ascii_digit()) && shown.chars().count() != 1 =>
        {
            String::new()
        }
        InputKind::Timeframe if words::timeframe(default) != words::timeframe(shown) => {
            words::timeframe(shown)?.to_string()
        }
        // The dialog leaves out a symbol's exchange and a session's days.
        InputKind::Timeframe => default.into(),
        InputKind::Symbol | InputKind::Session if default.split(':').any(|part| part == shown) => {
            default.into()
        }
        // A date is on the chart's clock, which is not known yet.
        InputKind::Time => shown.parse::<i64>().ok()?.to_string(),
        _ if default.trim() == shown && !default.is_empty() => default.into(),
        _ => shown.into(),
    };
    inputs::parse(input, key, &text).ok()
}
