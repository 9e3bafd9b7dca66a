//! Searches, walk-forward tests and look-ahead tests. Each reply has the command's JSON as its `result`,
//! and the web page as its last part.
//!
//! Numbers arrive as text, so that a wrong one gets an error that names its argument.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use pineforge_backtest::{Overrides, RunSpec};
use pineforge_base::error::{Result, invalid};
use pineforge_research::walk_forward::{Schedule, WindowLength, walk_forward};
use pineforge_research::{
    JournalFile, Method, ParameterStudy, SearchOptions, StudyRequest, lookahead, optimize,
};
use serde::Deserialize;
use serde_json::json;

use super::message::WireMessage;
use super::run::RunArguments;
use super::strategies::LoadedStrategy;
use super::table::ReplyTable;
use super::values::GivenValues;
use super::{OptionParsers, task, with_page};
use crate::report::html;

const MAX_TOP: u64 = 10_000;

#[derive(Deserialize)]
struct SearchArguments {
    inputs: Vec<(String, GivenValues)>,
    settings: Vec<(String, GivenValues)>,
    /// Options as words of the command line.
    options: Vec<String>,
    only_given: bool,
    rank: Option<String>,
    conditions: Vec<String>,
    trials: String,
    method: String,
    seed: String,
}

#[derive(Deserialize)]
pub struct OptimizeRequest {
    search: SearchArguments,
    top: String,
    /// An absolute path.
    journal: Option<PathBuf>,
    resume: bool,
}

#[derive(Deserialize)]
pub struct WalkForwardRequest {
    search: SearchArguments,
    train: Option<String>,
    test: Option<String>,
    anchored: bool,
    warmup: Option<String>,
}

#[derive(Deserialize)]
pub struct LookaheadRequest {
    arguments: RunArguments,
    cuts: String,
}

impl SearchArguments {
    fn prepare(
        &self,
        strategy: &LoadedStrategy,
        journal: Option<&JournalFile>,
        parsers: OptionParsers,
    ) -> Result<(ParameterStudy, SearchOptions)> {
        let method = [Method::Tpe, Method::Random].into_iter().find(|method| method.name() == self.method);
        let search = SearchOptions {
            method: method.ok_or_else(|| {
                invalid("method", format!("`method` must be `tpe` or `random`, not `{}`", self.method))
            })?,
            seed: whole_number("seed", &self.seed, 0..=u64::MAX)?,
            trials: whole_number("trials", &self.trials, 1..=SearchOptions::MAX_TRIALS.into())? as usize,
        };
        let texts = |given: &[(String, GivenValues)]| -> Result<Vec<_>> {
            given.iter().map(|(name, values)| Ok((name.clone(), values.to_text(name)?))).collect()
        };
        let request = StudyRequest {
            given: Overrides { inputs: texts(&self.inputs)?, settings: texts(&self.settings)? },
            only_given: self.only_given,
            rank: self.rank.as_deref(),
            conditions: &self.conditions,
            journal,
        };
        let spec = RunSpec::new(strategy.script(), Overrides::default(), (parsers.run)(&self.options)?)?;
        Ok((ParameterStudy::new(spec, &request)?, search))
    }
}

impl OptimizeRequest {
    pub fn run(&self, strategy: &mut LoadedStrategy, parsers: OptionParsers) -> Result<WireMessage> {
        let top = whole_number("top", &self.top, 1..=MAX_TOP)? as usize;
        let journal = self.journal.clone().map(|path| JournalFile { path, resume: self.resume });
        let (study, search) = self.search.prepare(strategy, journal.as_ref(), parsers)?;
        let result = optimize(&study, strategy.evaluator()?, &search, top, journal.as_ref(), &task())?;
        with_page(WireMessage::new(&json!({"result": result})), &html::optimization(&result))
    }
}

impl WalkForwardRequest {
    /// The reply also has a table of the account on each out-of-sample bar.
    pub fn run(&self, strategy: &mut LoadedStrategy, parsers: OptionParsers) -> Result<WireMessage> {
        let length = |name: &str, text: &Option<String>| {
            let length = text.as_deref().map(str::parse::<WindowLength>).transpose();
            length.map_err(|why| invalid(name, format!("`{name}`: {why}")))
        };
        let warmup = self.warmup.as_ref().map(|text| whole_number("warmup", text, 0..=u32::MAX.into()));
        let schedule = Schedule {
            train: length("train", &self.train)?,
            test: length("test", &self.test)?,
            anchored: self.anchored,
            warmup: warmup.transpose()?.map(|bars| bars as usize),
        };
        let (study, search) = self.search.prepare(strategy, None, parsers)?;
        let evaluator = strategy.evaluator()?;
        let result = walk_forward(&study, evaluator, &search, &schedule, &task())?;

        let times: Vec<_> = result.equity.iter().map(|point| point.time_ms).collect();
        let mut table = ReplyTable::by_bar(&evaluator.data.market.chart.instrument, &times)?;
        table.floats("equity", result.equity.iter().map(|point| Some(point.equity)));
        table.floats("benchmark", result.equity.iter().map(|point| Some(point.benchmark)));
        with_page(table.into_message(json!({"result": result})), &html::walk_forward(&result))
    }
}

impl LookaheadRequest {
    pub fn run(&self, strategy: &mut LoadedStrategy, parsers: OptionParsers) -> Result<WireMessage> {
        let cuts = whole_number("cuts", &self.cuts, 1..=lookahead::MAX_CUTS.into())? as usize;
        let spec = self.arguments.spec(strategy, parsers)?;
        let result = lookahead::check(strategy.evaluator()?, &spec, cuts, &task())?;
        with_page(WireMessage::new(&json!({"result": result})), &html::lookahead(&result))
    }
}

/// Reads the argument `name`, which must lie in `allowed`.
pub fn whole_number(name: &str, text: &str, allowed: RangeInclusive<u64>) -> Result<u64> {
    text.parse().ok().filter(|number| allowed.contains(number)).ok_or_else(|| {
        let (min, max) = allowed.into_inner();
        invalid(name, format!("`{name}` must be a whole number from {min} to {max}, not `{text}`"))
    })
}
