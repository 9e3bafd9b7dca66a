//! Applies the user's overrides to the inputs and settings that a script declares.

use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_runtime::broker::Settings;
use pineforge_runtime::engine::{InputValue, Job};
use pineforge_transpiler::interface::{Constant, Interface, ScriptKind};

use super::{inputs, setting_rejected, suggest};

/// The declaration's arguments that limit each kind of drawing, in the order of `Job::drawing_caps`.
const DRAWING_CAPS: [&str; 4] =
    ["max_lines_count", "max_labels_count", "max_boxes_count", "max_polylines_count"];

/// The user's inputs and settings, as unparsed names and values. If a name is repeated exactly, the later value wins.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub inputs: Vec<(String, String)>,
    pub settings: Vec<(String, String)>,
}

impl Overrides {
    /// Returns the `--input` and `--set` options of `pineforge run` that give these overrides.
    pub fn to_options(&self) -> Vec<String> {
        let inputs = self.inputs.iter().map(|pair| ("--input", pair));
        let pairs = inputs.chain(self.settings.iter().map(|pair| ("--set", pair)));
        pairs.flat_map(|(option, (name, value))| [option.into(), format!("{name}={value}")]).collect()
    }
}

/// The values of all of a script's inputs and settings.
#[derive(Clone, Debug)]
pub struct ScriptSetup {
    /// The value of each input, in the order of the script's inputs.
    pub inputs: Vec<InputValue>,
    pub settings: Settings,
    drawing_caps: [Option<f64>; 4],
}

impl ScriptSetup {
    /// Returns the values that the script declares. Settings that it leaves out get the defaults of its Pine version.
    pub fn declared(interface: &Interface) -> Result<Self> {
        let mut settings = Settings::new(interface.version);
        for (name, constant) in &interface.settings {
            let text = match constant {
                _ if !Settings::NAMES.contains(&name.as_str()) => continue,
                Constant::Na | Constant::Color(_) => continue,
                Constant::Bool(flag) => flag.to_string(),
                Constant::Number(number) => number.to_string(),
                Constant::Text(text) => text.clone(),
            };
            settings.set(name, &text).map_err(|message| {
                Error::new(ErrorKind::Pine, "pine_rejected", message).during("in the script's declaration")
            })?;
        }
        let number = |argument: &str| {
            interface.settings.iter().find_map(|(name, constant)| match constant {
                Constant::Number(number) if name == argument => Some(*number),
                _ => None,
            })
        };
        let inputs = interface.inputs.iter().map(|input| inputs::value_of(&input.default)).collect();
        Ok(Self { inputs, settings, drawing_caps: DRAWING_CAPS.map(number) })
    }

    /// Returns the declared values with `overrides` applied, or an error for the first invalid override.
    pub fn resolve(interface: &Interface, overrides: &Overrides) -> Result<Self> {
        let mut setup = Self::declared(interface)?;
        inputs::check_distinct(&interface.inputs, &mut overrides.inputs.iter().map(|(key, _)| key))?;
        for (key, text) in &overrides.inputs {
            let slot = inputs::find_slot(&interface.inputs, key)?;
            setup.inputs[slot] = inputs::parse(&interface.inputs[slot], key, text)?;
        }
        for (name, text) in &overrides.settings {
            setup.set(interface, name, text)?;
        }
        Ok(setup)
    }

    /// Overrides an argument of `strategy()`.
    pub fn set(&mut self, interface: &Interface, name: &str, text: &str) -> Result<()> {
        if !Settings::NAMES.contains(&name) {
            let hint = match inputs::find_slot(&interface.inputs, name) {
                Ok(_) => format!("`{name}` is one of the script's inputs, so use --input"),
                Err(_) => suggest(name, Settings::NAMES)
                    .unwrap_or_else(|| format!("the settings are {}", Settings::NAMES.join(", "))),
            };
            return Err(setting_rejected(
                "unknown_key",
                name,
                format!("there is no setting called `{name}`"),
            )
            .hint(hint));
        }
        if interface.kind != ScriptKind::Strategy && name != "calc_bars_count" {
            let message = format!("`{name}` is a setting of strategies, and this script is not one");
            return Err(setting_rejected("unknown_key", name, message));
        }
        self.settings.set(name, text).map_err(|message| setting_rejected("invalid_value", name, message))
    }

    /// Returns a job over the whole chart that gives the summary figures and no outputs.
    pub fn job(&self) -> Job {
        Job {
            inputs: self.inputs.clone(),
            settings: self.settings.clone(),
            drawing_caps: self.drawing_caps,
            ..Job::default()
        }
    }
}
