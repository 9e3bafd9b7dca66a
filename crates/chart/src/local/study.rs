//! The scripts on the chart, and running them.

use std::sync::Arc;

use pineforge_backtest::{
    Backtest, BacktestDetail, CheckedScript, Evaluator, Overrides, RunOptions, RunSpec, ScriptSetup, inputs,
    library_folder,
};
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use pineforge_base::files::read_text;
use pineforge_base::json::{Object, pairs};
use pineforge_runtime::engine::Limits;
use pineforge_transpiler::interface::{Constant, ScriptKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::LocalChart;
use crate::source::StudyInfo;

/// The indicators that need no file: the names that each accepts, and its Pine source. A second name is
/// TradingView's.
const BUILT_IN: [(&[&str], &str); 9] = [
    (&["SMA", "Moving Average", "Moving Average Simple"], include_str!("builtin/sma.pine")),
    (&["EMA", "Moving Average Exponential"], include_str!("builtin/ema.pine")),
    (&["RSI", "Relative Strength Index"], include_str!("builtin/rsi.pine")),
    (&["MACD"], include_str!("builtin/macd.pine")),
    (&["BB", "Bollinger Bands"], include_str!("builtin/bb.pine")),
    (&["ATR", "Average True Range"], include_str!("builtin/atr.pine")),
    (&["VWAP", "Volume Weighted Average Price"], include_str!("builtin/vwap.pine")),
    (&["Stochastic"], include_str!("builtin/stochastic.pine")),
    (&["Supertrend"], include_str!("builtin/supertrend.pine")),
];

/// A script on the chart. Its text is copied when it is added, so a later change to its file has no effect.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AttachedStudy {
    pub(super) id: String,
    /// The script's name in messages.
    file: String,
    pub(super) text: String,
    libraries: Option<String>,
    inputs: Object,
    overrides: Object,
    #[serde(default)]
    pub(super) hidden: bool,
}

fn built_in(name: &str) -> Option<(&'static [&'static str], &'static str)> {
    BUILT_IN.into_iter().find(|(names, _)| names.iter().any(|own| own.eq_ignore_ascii_case(name.trim())))
}

/// Returns TradingView's full name for a short one such as `RSI`, and any other name as it is.
pub fn tradingview_name(name: &str) -> &str {
    built_in(name).map_or(name, |(names, _)| names.get(1).unwrap_or(&names[0]))
}

impl AttachedStudy {
    pub fn from_text(text: String, libraries: Option<String>) -> Self {
        Self { file: "script.pine".into(), text, libraries, ..Self::default() }
    }

    /// Loads the built-in indicator called `name`, or else the file at that path.
    pub fn from_name(call: &Call, name: &str, libraries: Option<String>) -> Result<Self> {
        let text = match built_in(name) {
            Some((_, text)) => text.into(),
            None => read_text(&call.input(name).map_err(|error| match error.hint {
                Some(_) => error,
                None => error.hint(format!(
                    "give the path of a Pine script, or one of {}",
                    BUILT_IN.map(|(names, _)| names[0]).join(", ")
                )),
            })?)?,
        };
        Ok(Self { file: name.into(), text, libraries, ..Self::default() })
    }

    /// Merges in values for the script's inputs and for the arguments of `strategy()`.
    pub fn with_overrides(mut self, inputs: Object, overrides: Object) -> Self {
        for (kept, supplied) in [(&mut self.inputs, inputs), (&mut self.overrides, overrides)] {
            // An input has several names and the one given last wins, so new values must go at the end.
            kept.retain(|name, _| !supplied.contains_key(name));
            kept.extend(supplied);
        }
        self
    }

    pub(super) fn check(&self, call: &Call) -> Result<CheckedScript> {
        let libraries = self.libraries.as_deref().map(|folder| library_folder(call, folder)).transpose()?;
        let source = pineforge_transpiler::SourceFile { name: self.file.clone(), text: self.text.clone() };
        CheckedScript::check(source, libraries.as_deref())
    }

    /// Successive calls may have named one input in several ways. Only the latest is kept.
    fn overrides(&self, script: &CheckedScript) -> Result<Overrides> {
        let mut inputs: Vec<(String, String)> = Vec::new();
        let slot = |key: &str| inputs::find_slot(&script.interface().inputs, key).ok();
        for (key, text) in pairs("inputs", &self.inputs)? {
            inputs.retain(|(earlier, _)| slot(earlier).is_none() || slot(earlier) != slot(&key));
            inputs.push((key, text));
        }
        Ok(Overrides { inputs, settings: pairs("overrides", &self.overrides)? })
    }
}

impl LocalChart {
    /// Adds a study and returns its id. A script that cannot run is not added.
    pub fn add_study(&mut self, call: &Call, study: AttachedStudy) -> Result<String> {
        self.try_change(call, |chart| {
            let id = chart.insert_or_replace(None, study);
            let script = chart.script(call, &id)?;
            inputs::check_distinct(&script.interface().inputs, &mut chart.attached(&id)?.inputs.keys())?;
            chart.run(call, &id).map(|_| id)
        })
    }

    pub fn remove_study(&mut self, id: &str) -> Result<()> {
        self.attached(id)?;
        self.layout.studies.retain(|study| study.id != id);
        self.scripts.remove(id);
        self.runs.remove(id);
        Ok(())
    }

    /// Returns the ids of the studies that were added under this name, or have it as their title.
    pub fn find_studies_named(&mut self, call: &Call, name: &str) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for id in self.study_ids() {
            let names = [self.attached(&id)?.file.clone(), self.describe(call, &id)?.name];
            ids.extend(names.iter().any(|candidate| candidate.eq_ignore_ascii_case(name)).then_some(id));
        }
        Ok(ids)
    }

    pub fn set_inputs(&mut self, call: &Call, id: &str, inputs: Object, overrides: Object) -> Result<()> {
        inputs::check_distinct(&self.script(call, id)?.interface().inputs, &mut inputs.keys())?;
        let study = self.attached(id)?.clone().with_overrides(inputs, overrides);
        self.try_change(call, |chart| {
            chart.insert_or_replace(Some(id), study);
            chart.run(call, id).map(drop)
        })
    }

    pub fn study_text(&self, id: &str) -> Result<String> {
        Ok(self.attached(id)?.text.clone())
    }

    pub fn describe(&mut self, call: &Call, id: &str) -> Result<StudyInfo> {
        let script = self.script(call, id)?;
        let interface = script.interface();
        let setup = ScriptSetup::resolve(interface, &self.attached(id)?.overrides(&script)?)?;
        let input = |(slot, input)| -> (String, Value) {
            (inputs::unique_key(&interface.inputs, slot), inputs::to_json(input, &setup.inputs[slot]))
        };
        Ok(StudyInfo {
            id: id.into(),
            name: interface.title.clone(),
            is_strategy: interface.kind == ScriptKind::Strategy,
            hidden: self.attached(id)?.hidden,
            inputs: interface.inputs.iter().enumerate().map(input).collect(),
        })
    }

    /// Replaces the study `id` if it is on the chart, or else adds `study`. Returns its id.
    pub(super) fn insert_or_replace(&mut self, id: Option<&str>, study: AttachedStudy) -> String {
        let layout = &mut self.layout;
        if let Some(old) = layout.studies.iter_mut().find(|old| Some(old.id.as_str()) == id) {
            *old = AttachedStudy { id: old.id.clone(), ..study };
            self.scripts.remove(&old.id);
            self.runs.remove(&old.id);
            return old.id.clone();
        }
        layout.studies_added += 1;
        let id = format!("st{}", layout.studies_added);
        layout.studies.push(AttachedStudy { id: id.clone(), ..study });
        id
    }

    pub(super) fn study_ids(&self) -> Vec<String> {
        self.layout.studies.iter().map(|study| study.id.clone()).collect()
    }

    pub(super) fn attached(&self, id: &str) -> Result<&AttachedStudy> {
        self.layout.studies.iter().find(|study| study.id == id).ok_or_else(|| {
            Error::input("study_unknown", format!("no script on the chart has the entity_id `{id}`"))
                .hint("chart_get_state lists them")
        })
    }

    pub(super) fn script(&mut self, call: &Call, id: &str) -> Result<Arc<CheckedScript>> {
        if let Some(script) = self.scripts.get(id) {
            return Ok(script.clone());
        }
        let script = Arc::new(self.attached(id)?.check(call)?);
        self.scripts.insert(id.into(), script.clone());
        Ok(script)
    }

    pub(super) fn is_overlay(&mut self, call: &Call, id: &str) -> Result<bool> {
        Ok(self.script(call, id)?.interface().settings.contains(&("overlay".into(), Constant::Bool(true))))
    }

    /// Runs the study over the bars in view. The result is cached until the view or the study changes. A failure is
    /// not, since its cause may pass: a busy machine, a missing compiler, a fault in a library.
    pub(super) fn run(&mut self, call: &Call, id: &str) -> Result<Arc<Backtest>> {
        let view = self.view(call)?;
        if let Some(run) = self.runs.get(id) {
            return Ok(run.clone());
        }
        let script = self.script(call, id)?;
        let (time, memory_bytes) = (Some(call.limits().run_time), call.limits().memory_bytes);
        let options =
            RunOptions { limits: Limits { time, loops: true, memory_bytes }, ..RunOptions::default() };
        let overrides = self.attached(id)?.overrides(&script)?;
        let spec = RunSpec::new(script, overrides, options)?;
        let evaluator = Evaluator::compile(&spec.script, view.data.clone(), Some(1), &call.work());
        let run = evaluator
            .and_then(|mut evaluator| evaluator.backtest(&spec, BacktestDetail::PAGE, &call.work()))
            .map(Arc::new);
        match &run {
            Ok(run) => drop(self.runs.insert(id.into(), run.clone())),
            Err(_) => drop(self.scripts.remove(id)),
        }
        call.check_cancelled().and(run)
    }
}
