//! The grid tool, which backtests every combination of some inputs and settings.

mod rows;

use std::num::NonZero;
use std::sync::Arc;
use std::thread::available_parallelism;

use pineforge_backtest::{Overrides, RunSpec, inputs};
use pineforge_base::call::Call;
use pineforge_base::error::{Result, bounded, invalid};
use pineforge_base::format::grouped;
use pineforge_base::json::{Object, argument_text, pairs};
use pineforge_data::market::arguments::MarketCallArgs;
use pineforge_mcp::{Hints, Tool, ToolReply};
use pineforge_research::overfitting;
use pineforge_research::sweep::{
    AxisValues, ChartSource, ChartSpec, Criteria, ParameterAxis, Shard, Space, Sweep, SweepOptions,
};
use pineforge_transpiler::interface::Interface;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::compat::image::{IMAGE, ImageArg, meta};
use crate::mcp::arguments::{PageArgs, RunArgs, ScriptArgs, as_list};
use crate::mcp::delivery::{DeliveryArgs, FullResult};
use crate::report::html::{self, SweepPageBuilder};
use rows::GridRow;

const MAX_COMBINATIONS: usize = 1_000_000_000;
const MAX_ROWS: usize = 100_000;
const MAX_THREADS: usize = 64;
const ROWS_IN_SHORT_FORM: usize = 10;

pub fn tools() -> Vec<Tool> {
    vec![Tool::new("backtest_pine_grid", "Sweep a Pine strategy's parameters", Hints::WORK_AND_WRITE, grid)]
}

/// Backtests and ranks every combination of some inputs and settings. The short form keeps the best ten.
#[derive(Deserialize, JsonSchema)]
struct GridArgs {
    #[serde(flatten)]
    script: ScriptArgs,
    #[serde(flatten)]
    market: MarketCallArgs,
    /// A list or range for each input: {"Fast": [5, 10], "Slow": "20..200:10"}.
    #[serde(default)]
    inputs: Object,
    /// The same for arguments of strategy().
    #[serde(default)]
    overrides: Object,
    /// Single values for every run.
    #[serde(default)]
    fixed_inputs: Object,
    #[serde(default)]
    fixed_overrides: Object,
    /// A larger grid is refused. 64 by default; raise it freely.
    max_combinations: Option<usize>,
    /// Threads.
    #[schemars(range(min = 1, max = MAX_THREADS))]
    concurrency: Option<usize>,
    #[serde(default)]
    include_trades: bool,
    /// account.return_pct (default), account.sharpe, profit_factor, another metric or a formula. Best first,
    /// unless :asc or :desc follows.
    sort_by: Option<String>,
    /// Conditions: ["Fast < Slow", "num_trades >= 30"].
    #[serde(default, rename = "where")]
    conditions: Vec<String>,
    /// Rows to keep, 10000 by default.
    top: Option<usize>,
    /// Test whether the best row is more than luck.
    #[serde(default)]
    overfitting: bool,
    #[serde(flatten)]
    page: PageArgs,
    #[serde(flatten)]
    run: RunArgs,
    #[serde(flatten)]
    delivery: DeliveryArgs,
    #[serde(flatten)]
    _image: ImageArg,
}

impl GridArgs {
    /// Builds the grid. Fixed values are added first, so that an axis of the same name replaces them.
    fn space(&self, interface: &Interface) -> Result<Space> {
        inputs::check_distinct(&interface.inputs, &mut self.fixed_inputs.keys().chain(self.inputs.keys()))?;
        let mut axes = Vec::new();
        for (key, text) in pairs("fixed_inputs", &self.fixed_inputs)? {
            axes.push(ParameterAxis::input(interface, &key, AxisValues::one(text))?);
        }
        for (name, text) in pairs("fixed_overrides", &self.fixed_overrides)? {
            axes.push(ParameterAxis::setting(interface, &name, AxisValues::one(text))?);
        }
        for (key, given) in &self.inputs {
            let step = interface.inputs[inputs::find_slot(&interface.inputs, key)?].step;
            axes.push(ParameterAxis::input(interface, key, values("inputs", key, given, step)?)?);
        }
        for (name, given) in &self.overrides {
            axes.push(ParameterAxis::setting(interface, name, values("overrides", name, given, None)?)?);
        }
        let space = Space::new(interface, axes)?;
        let limit = bounded("max_combinations", self.max_combinations, 64, MAX_COMBINATIONS)?;
        if space.size() > limit as f64 {
            let size = grouped(space.size(), 0);
            let message = format!("the grid has {size} combinations, and `max_combinations` is {limit}");
            return Err(invalid("max_combinations", message).hint("raise it, or take larger steps"));
        }
        Ok(space)
    }
}

fn values(argument: &str, key: &str, given: &Value, step: Option<f64>) -> Result<AxisValues> {
    let text = |value: &Value| argument_text(argument, key, value);
    let values = match as_list(given) {
        Some(items) => AxisValues::list(items.iter().map(text).collect::<Result<Vec<_>>>()?),
        None => AxisValues::parse(&text(given)?, step),
    };
    values.map_err(|why| invalid(argument, format!("cannot read the values of `{key}`: {why}")))
}

fn grid(call: &Call, args: GridArgs) -> Result<ToolReply> {
    let script = args.script.load(call)?;
    let space = args.space(script.interface())?;
    let spec = RunSpec::new(script, Overrides::default(), args.run.options(call)?)?;
    // `summary.max_drawdown` is negative, so descending order puts the smallest drawdown first.
    let rank = args
        .sort_by
        .as_deref()
        .map(|name| if name == "max_drawdown" { "summary.max_drawdown:desc" } else { name });
    let sweep = Sweep::new(
        spec,
        vec![ChartSpec { bars: String::new(), timeframe: None }],
        space,
        rank,
        &args.conditions,
    )?;
    let cores = available_parallelism().map_or(1, NonZero::get);
    let threads = bounded("concurrency", args.concurrency, cores.min(MAX_THREADS), MAX_THREADS)?;
    let options = SweepOptions {
        top: bounded("top", args.top, 10_000, MAX_ROWS)?,
        shown: ROWS_IN_SHORT_FORM,
        keeps_trades: args.include_trades,
        shard: Shard::WHOLE,
        threads: Some(threads),
        out: None,
        arguments: Vec::new(),
    };
    let data = Arc::new(args.market.load(call, |request| args.run.runtime.apply_to_market(request))?);
    let (delivery, page) = (args.delivery.prepare(call, "grid")?, args.page.prepare(call)?);
    let mut page_builder = page.is_wanted().then(|| {
        SweepPageBuilder::new(&sweep.plan.space, &sweep.criteria, vec![html::market(&data.description)])
    });
    let mut on_row = |row: &_| page_builder.iter_mut().for_each(|builder| builder.add(row));
    let mut swept =
        sweep.run(vec![ChartSource::Loaded(data.clone())], &options, &call.work(), &mut on_row)?;
    call.check_cancelled()?;
    let overfitting_result = if args.overfitting {
        overfitting::judge_sweep(&sweep, &mut swept, &call.part(1.0..1.0))?
    } else {
        None
    };

    let (standings, script) = (&swept.standings, &sweep.spec.script);
    let mut head = rows::head(standings);
    (head["sort_by"], head["image"]) =
        (json!(args.sort_by.as_deref().unwrap_or(Criteria::default_rank(&sweep.spec, true))), json!(IMAGE));
    (head["instrument"], head["_meta"]) = (json!(data.description.instrument), meta(script)?);
    head["_meta"]["concurrency"] = json!(threads);
    if args.overfitting {
        head["overfitting"] = json!(overfitting_result);
    }
    if let Some(page_builder) = &page_builder {
        let saved = page.save(|| {
            page_builder.page(
                &script.interface().title,
                standings,
                ROWS_IN_SHORT_FORM,
                overfitting_result.as_ref(),
            )
        });
        saved.into_iter().for_each(|(field, value)| head[field] = value);
    }
    let (best, results) =
        (rows::best(standings, args.include_trades), rows::all(standings, args.include_trades).collect());
    let full = GridResult { head: &head, best, results };
    delivery.deliver(
        FullResult { compact: &|out| Ok(serde_json::to_writer(out, &full)?), indented: &|out| Ok(serde_json::to_writer_pretty(out, &full)?) },
        "The rows are in the file, with their trades if those were asked for. read_result pages through /results.",
        || {
            let mut short = head.clone();
            short["best"] = json!(rows::best(standings, false));
            short["top_results"] =
                json!(rows::all(standings, false).take(ROWS_IN_SHORT_FORM).collect::<Vec<_>>());
            short["results_truncated"] = json!(full.results.len() > ROWS_IN_SHORT_FORM);
            short
        },
    )
}

#[derive(Serialize)]
struct GridResult<'a> {
    #[serde(flatten)]
    head: &'a Value,
    best: Option<GridRow<'a>>,
    results: Vec<GridRow<'a>>,
}
