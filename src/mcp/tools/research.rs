//! Tools for optimisation, walk-forward tests and the look-ahead test.

use pineforge_backtest::{Evaluator, Overrides, RunSpec};
use pineforge_base::call::Call;
use pineforge_base::error::{Result, bounded, invalid};
use pineforge_base::json::Object;
use pineforge_mcp::{Hints, Tool, ToolReply};
use pineforge_research::walk_forward::{Schedule, walk_forward};
use pineforge_research::{
    JournalFile, Method, ParameterStudy, SearchOptions, StudyRequest, lookahead, optimize,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::mcp::arguments::{BacktestArgs, PageArgs};
use crate::mcp::delivery::{Delivery, DeliveryArgs, FullResult};
use crate::report::html;

const MAX_TOP: usize = 100;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new("optimize_pine", "Optimise a strategy", Hints::WORK_AND_WRITE, optimize_pine),
        Tool::new("walk_forward_pine", "Walk a strategy forward", Hints::WORK_AND_WRITE, walk_forward_pine),
        Tool::new("check_pine_lookahead", "Test for look-ahead", Hints::WORK_AND_WRITE, check_pine_lookahead),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct SearchArgs {
    #[serde(flatten)]
    backtest: BacktestArgs,
    #[serde(flatten)]
    page: PageArgs,
    /// Search only the ranges given here.
    #[serde(default)]
    only_given: bool,
    /// As the grid's `sort_by`.
    rank: Option<String>,
    /// Conditions: ["Fast < Slow", "num_trades >= 30"].
    #[serde(default, rename = "where")]
    conditions: Vec<String>,
    /// Runs for each search, 500 by default.
    trials: Option<usize>,
    method: Option<Method>,
    #[serde(default)]
    seed: u64,
    #[serde(flatten)]
    delivery: DeliveryArgs,
}

/// Searches for a strategy's best inputs, and judges whether the best is more than luck. A value in
/// `inputs` or `overrides` may be a range ("5..50", "0.5..3:0.25") or a list.
/// Other inputs are searched if they have options, or minval and maxval.
#[derive(Deserialize, JsonSchema)]
struct OptimizeArgs {
    #[serde(flatten)]
    search: SearchArgs,
    /// Trials to list, 10 by default.
    top: Option<usize>,
    /// Records each trial, and resumes the same search.
    journal_path: Option<String>,
}

/// Repeatedly optimises on some bars and trades the next, and judges the result.
/// Ranges are as for optimize_pine.
#[derive(Deserialize, JsonSchema)]
struct WalkForwardArgs {
    #[serde(flatten)]
    search: SearchArgs,
    /// Bars ("2000") or a time ("90d", "6mo") to optimise on. 3/8 of the bars by default.
    train: Option<String>,
    /// The same, to trade. A fifth of the rest by default.
    test: Option<String>,
    /// Optimise on all earlier bars.
    #[serde(default)]
    anchored: bool,
    /// Warm-up bars, all by default.
    warmup: Option<usize>,
}

/// Tests whether a script sees the future, and says where.
#[derive(Deserialize, JsonSchema)]
struct LookaheadArgs {
    #[serde(flatten)]
    backtest: BacktestArgs,
    #[serde(flatten)]
    page: PageArgs,
    /// Shortened histories to try, 40 by default.
    cuts: Option<usize>,
}

fn optimize_pine(call: &Call, args: OptimizeArgs) -> Result<ToolReply> {
    let top = bounded("top", args.top, 10, MAX_TOP)?;
    let path = args.journal_path.as_deref().map(|path| call.output(path)).transpose()?;
    let journal = path.map(|path| JournalFile { path, resume: true });
    let (delivery, page) = (args.search.delivery.prepare(call, "optimize")?, args.search.page.prepare(call)?);
    let (study, mut evaluator, search) = args.search.prepare(call, journal.as_ref())?;
    let result = &optimize(&study, &mut evaluator, &search, top, journal.as_ref(), &call.work())?;
    deliver(delivery, &ResultWithPage { result, page: page.save(|| html::optimization(result)) }, "history")
}

fn walk_forward_pine(call: &Call, args: WalkForwardArgs) -> Result<ToolReply> {
    let length = |name: &str, text: &Option<String>| {
        text.as_deref().map(str::parse).transpose().map_err(|why| invalid(name, format!("`{name}`: {why}")))
    };
    let (train, test) = (length("train", &args.train)?, length("test", &args.test)?);
    let schedule = Schedule { train, test, anchored: args.anchored, warmup: args.warmup };
    let (delivery, page) =
        (args.search.delivery.prepare(call, "walk-forward")?, args.search.page.prepare(call)?);
    let (study, mut evaluator, search) = args.search.prepare(call, None)?;
    let result = &walk_forward(&study, &mut evaluator, &search, &schedule, &call.work())?;
    deliver(delivery, &ResultWithPage { result, page: page.save(|| html::walk_forward(result)) }, "equity")
}

fn check_pine_lookahead(call: &Call, args: LookaheadArgs) -> Result<ToolReply> {
    let cuts = bounded("cuts", args.cuts, lookahead::DEFAULT_CUTS as usize, lookahead::MAX_CUTS as usize)?;
    let (spec, data, page) = (args.backtest.spec(call)?, args.backtest.data(call)?, args.page.prepare(call)?);
    let result = &lookahead::check(
        &mut Evaluator::compile(&spec.script, data, Some(1), &call.work())?,
        &spec,
        cuts,
        &call.work(),
    )?;
    ToolReply::json(&ResultWithPage { result, page: page.save(|| html::lookahead(result)) })
}

impl SearchArgs {
    fn prepare(
        &self,
        call: &Call,
        journal: Option<&JournalFile>,
    ) -> Result<(ParameterStudy, Evaluator, SearchOptions)> {
        let trials = bounded(
            "trials",
            self.trials,
            SearchOptions::DEFAULT_TRIALS as usize,
            SearchOptions::MAX_TRIALS as usize,
        )?;
        let search = SearchOptions { method: self.method.unwrap_or_default(), seed: self.seed, trials };
        let BacktestArgs { script, overrides, run, .. } = &self.backtest;
        let spec = RunSpec::new(script.load(call)?, Overrides::default(), run.options(call)?)?;
        let (given, rank) = (overrides.read_ranges()?, self.rank.as_deref());
        let study = ParameterStudy::new(
            spec,
            &StudyRequest { given, only_given: self.only_given, rank, conditions: &self.conditions, journal },
        )?;
        let evaluator =
            Evaluator::compile(&study.spec.script, self.backtest.data(call)?, None, &call.work())?;
        Ok((study, evaluator, search))
    }
}

/// A result as the command line prints it in JSON, with the fields that say where its web page was saved.
#[derive(Serialize)]
struct ResultWithPage<'a, T> {
    #[serde(flatten)]
    result: &'a T,
    #[serde(flatten)]
    page: Object,
}

/// Delivers a result, whose short form leaves out only `long_field`.
fn deliver(delivery: Delivery, result: &impl Serialize, long_field: &str) -> Result<ToolReply> {
    delivery.deliver(
        FullResult {
            compact: &|out| Ok(serde_json::to_writer(out, result)?),
            indented: &|out| Ok(serde_json::to_writer_pretty(out, result)?),
        },
        &format!("`{long_field}` is only in the file. read_result pages through /{long_field}."),
        || {
            let mut short = json!(result);
            short.as_object_mut().and_then(|fields| fields.shift_remove(long_field));
            short
        },
    )
}
