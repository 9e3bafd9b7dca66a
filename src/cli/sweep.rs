//! `pineforge sweep`: backtests every combination of some inputs and settings, or merges the shards of a sweep.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::time::Instant;

use clap::{ArgAction, ArgMatches, Command, FromArgMatches, value_parser};
use pineforge_backtest::portfolio::PortfolioRequest;
use pineforge_backtest::{Overrides, RunSpec};
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_base::format::plain;
use pineforge_data::market::{BarSource, MarketRequest};
use pineforge_research::overfitting;
use pineforge_research::results::Overfitting;
use pineforge_research::sweep::{
    ChartSource, ChartSpec, Criteria, Plan, Shard, ShardFiles, Space, Standings, Sweep, SweepFile,
    SweepOptions,
};
use pineforge_runtime::market::Timeframe;

use super::market_args::MarketArgs;
use super::portfolio_args;
use super::raw_run_args::RawRunArgs;
use super::report_args::ReportArgs;
use super::script_args::{JobArgs, OverrideArgs, ScriptArgs};
use super::terminal::{self, TASK};
use crate::report::html::SweepPageBuilder;
use crate::report::summary::sections;
use crate::report::{research, sweep};

/// The exit code that shells give a command ended by Ctrl-C: 128 plus SIGINT.
const EXIT_INTERRUPTED: u8 = 130;

const OVERFITTING_HINT: &str = "The best of many is often just the luckiest. --overfitting tests that.";

const VALUES_HELP: &str = "A value of --input or --set may be a range (5..50, or 0.5..3:0.25 with a step) or a list \
    (SMA,EMA). Write \\, for a comma inside a value.";

#[derive(clap::Args)]
#[command(after_help = VALUES_HELP)]
pub struct Args {
    #[command(flatten)]
    shared: SharedRunArgs,

    /// Files of bars or EXCHANGE:SYMBOL; each gets the whole grid. None if SCRIPT is a portfolio's TOML file
    #[arg(help_heading = None)]
    bars: Vec<String>,

    /// The metric or formula to rank by; end it in :asc or :desc to choose the order [default: account.return_pct]
    #[arg(long, value_name = "METRIC", allow_hyphen_values = true)]
    rank: Option<String>,

    /// A condition such as "num_trades >= 50" or "Fast < Slow"; repeatable
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    conditions: Vec<String>,

    /// How many of the best rows to show
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u16).range(1..=10_000))]
    top: u16,

    /// Print the counts and the best rows as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    report: ReportArgs,

    /// Test whether the best result is more than luck
    #[arg(long, conflicts_with_all = ["merge", "shard"])]
    overfitting: bool,

    /// Write a CSV row for every combination, and a manifest beside it
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    /// Keep the rows already in --out, and run the rest
    #[arg(long, requires = "out")]
    resume: bool,

    /// How many runs at a time [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    /// Refuse a grid, or a shard of one, that is larger than this
    #[arg(long, value_name = "N", default_value_t = 10_000_000)]
    max_combinations: u64,

    /// Run only the Ith of N equal parts, counting from 1
    #[arg(long, value_name = "I/N", requires = "out")]
    shard: Option<Shard>,

    /// Join and rank the --out files of all the shards, in place of running anything
    #[arg(long, value_name = "FILE", num_args = 1..)]
    #[arg(conflicts_with_all = ["script", "inputs", "settings", "MarketArgs", "JobArgs", "resume", "shard"])]
    merge: Vec<PathBuf>,
}

/// The arguments shared with `run`. Here `--timeframe` takes a list, and `--merge` makes the script optional.
struct SharedRunArgs {
    script: Option<ScriptArgs>,
    overrides: OverrideArgs,
    job: JobArgs,
    market: MarketArgs,
    timeframes: Vec<Timeframe>,
    raw_run_args: RawRunArgs,
}

impl clap::Args for SharedRunArgs {
    fn augment_args(command: Command) -> Command {
        let command = OverrideArgs::augment_args(ScriptArgs::augment_args(command));
        MarketArgs::augment_args(JobArgs::augment_args(command))
            .mut_args(|arg| match arg.get_id().as_str() {
                "script" => arg.required(false).required_unless_present("merge"),
                "timeframe" => (arg.action(ArgAction::Append).value_delimiter(','))
                    .help("The charts' timeframes, such as 15m,1h,4h; finer bars are aggregated"),
                _ => arg,
            })
            .next_help_heading("Sweep")
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SharedRunArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self {
            script: matches
                .contains_id("script")
                .then(|| ScriptArgs::from_arg_matches(matches))
                .transpose()?,
            overrides: OverrideArgs::from_arg_matches(matches)?,
            job: JobArgs::from_arg_matches(matches)?,
            market: MarketArgs::from_arg_matches(matches)?,
            timeframes: matches.get_many("timeframe").into_iter().flatten().copied().collect(),
            raw_run_args: RawRunArgs::from_arg_matches(matches)?,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|read| *self = read)
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let started = Instant::now();
    args.report.reserve()?;
    let out = args.out.clone().map(|path| SweepFile::new(path, args.resume, &TASK)).transpose()?;
    let FinishedSweep { title, standings, overfitting, page_builder } = match &args.shared.script {
        Some(script) => args.sweep(script, out)?,
        None => args.merge()?,
    };
    if args.json {
        let mut json = sweep::json(&standings, started.elapsed());
        if args.overfitting {
            json.overfitting = Some(serde_json::json!(overfitting));
        }
        terminal::print_json(&json)?;
    } else {
        let evidence = match &overfitting {
            Some(result) => sections([plain(&result.judgement.meaning), research::evidence(result)]),
            None if standings.succeeded > 1 => OVERFITTING_HINT.into(),
            None => String::new(),
        };
        terminal::print(&sections([sweep::render(&standings, started.elapsed()), evidence]))?;
    }
    if let Some(page_builder) = page_builder {
        args.report.save(|| page_builder.page(&title, &standings, usize::MAX, overfitting.as_ref()))?;
    }
    if !standings.is_complete() || TASK.is_cancelled() {
        terminal::warn(match args.out {
            Some(_) => "the sweep was interrupted; to go on, run the same command with --resume",
            None => "the sweep was interrupted; one that has --out can be resumed",
        });
        return Ok(EXIT_INTERRUPTED.into());
    }
    // A shard that happens to hold only failures has still done its part.
    if standings.succeeded == 0 && args.shard.is_none() {
        return Err(Error::new(ErrorKind::Run, "strategy_runtime_error", "every combination failed"));
    }
    Ok(ExitCode::SUCCESS)
}

struct FinishedSweep {
    title: String,
    standings: Standings,
    overfitting: Option<Overfitting>,
    /// Present only with `--report`.
    page_builder: Option<SweepPageBuilder>,
}

impl Args {
    fn merge(&self) -> Result<FinishedSweep> {
        let shards = ShardFiles::open(&self.merge, &TASK)?;
        let standings =
            shards.merge(self.rank.as_deref(), &self.conditions, self.top.into(), self.out.as_deref())?;
        let title = standings.arguments.first().cloned().unwrap_or_default();
        let mut page_builder = self.page_builder(&standings.plan, &standings.criteria);
        page_builder.iter_mut().try_for_each(|builder| shards.for_each_row(&mut |row| builder.add(row)))?;
        Ok(FinishedSweep { title, standings, overfitting: None, page_builder })
    }

    fn sweep(&self, source: &ScriptArgs, out: Option<SweepFile>) -> Result<FinishedSweep> {
        let (portfolios, options) = (self.portfolios(source)?, self.shared.job.options()?);
        let (requests, spec) = match portfolios.first() {
            Some((_, portfolio)) => (Vec::new(), portfolio.check()?.run_spec(Overrides::default(), options)?),
            None => (self.charts()?, RunSpec::new(source.load()?, Overrides::default(), options)?),
        };
        let (title, given) =
            (spec.script.interface().title.clone(), self.shared.overrides.split(&spec.script)?);
        let space = Space::parse(spec.script.interface(), &given)?;
        let chart = |bars, timeframe: Option<Timeframe>| ChartSpec {
            bars,
            timeframe: timeframe.map(|timeframe| timeframe.to_string()),
        };
        let charts = (requests.iter().map(|request| chart(request.bars.to_string(), request.timeframe)))
            .chain(portfolios.iter().map(|(timeframe, portfolio)| chart(portfolio.name.clone(), *timeframe)));
        let mut sweep = Sweep::new(spec, charts.collect(), space, self.rank.as_deref(), &self.conditions)?;
        out.iter().try_for_each(|out| sweep.resume_from(out, self.rank.is_some()))?;
        let (top, shard) = (self.top.into(), self.shard.unwrap_or(Shard::WHOLE));
        sweep.plan.check_size(shard, self.max_combinations)?;

        let (threads, arguments) = (self.threads.map(Into::into), self.shared.raw_run_args.0.clone());
        let options = SweepOptions { top, shown: top, keeps_trades: false, shard, threads, out, arguments };
        let mut sources: Vec<_> =
            requests.into_iter().map(|request| ChartSource::Request(request.into())).collect();
        for (_, portfolio) in portfolios {
            let first = sweep.plan.space.spec(&sweep.spec, &sweep.plan.space.point(0))?;
            sources.push(ChartSource::Loaded(portfolio.load(&first, &TASK)?.into()));
        }
        let mut page_builder = self.page_builder(&sweep.plan, &sweep.criteria);
        // The handler is installed at the first row. Before that, Ctrl-C just ends the process, which loses no
        // work.
        let mut handler = Some(on_interrupt);
        let mut swept = sweep.run(sources, &options, &TASK, &mut |row| {
            handler.take().map(ctrlc::set_handler);
            page_builder.iter_mut().for_each(|builder| builder.add(row));
        })?;
        let overfitting =
            if self.overfitting { overfitting::judge_sweep(&sweep, &mut swept, &TASK)? } else { None };
        Ok(FinishedSweep { title, standings: swept.standings, overfitting, page_builder })
    }

    fn page_builder(&self, plan: &Plan, criteria: &Criteria) -> Option<SweepPageBuilder> {
        let name = |ChartSpec { bars, timeframe }: &ChartSpec| {
            timeframe.iter().fold(bars.clone(), |bars, each| format!("{bars} {each}"))
        };
        self.report
            .is_wanted()
            .then(|| SweepPageBuilder::new(&plan.space, criteria, plan.charts.iter().map(name).collect()))
    }

    /// The portfolio on each timeframe, if `source` is a portfolio file.
    fn portfolios(&self, source: &ScriptArgs) -> Result<Vec<(Option<Timeframe>, PortfolioRequest)>> {
        let (given, mut market, mut portfolios) =
            (&self.shared.timeframes, self.shared.market.clone(), Vec::new());
        for timeframe in given.iter().copied().map(Some).chain(given.is_empty().then_some(None)) {
            market.timeframe = timeframe;
            portfolios.extend(
                portfolio_args::read_file(source, &self.bars, &market)?
                    .map(|portfolio| (timeframe, portfolio)),
            );
        }
        Ok(portfolios)
    }

    /// One request for each combination of a source of bars and a timeframe.
    fn charts(&self) -> Result<Vec<MarketRequest>> {
        let (mut charts, timeframes) = (Vec::new(), &self.shared.timeframes);
        for bars in &self.bars {
            let mut request = self.shared.market.request(bars)?;
            if let BarSource::Stdin = request.bars {
                request.bars = BarSource::Bytes(bars.clone(), read_stdin()?.into());
            }
            charts.extend(timeframes.is_empty().then(|| request.clone()));
            charts.extend(
                timeframes.iter().map(|&each| MarketRequest { timeframe: Some(each), ..request.clone() }),
            );
        }
        Ok(charts)
    }
}

/// Reads all of standard input into memory, since each timeframe loads the bars again.
fn read_stdin() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = io::stdin().read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|error| {
        Error::input("chart_bars_unreadable", format!("cannot read standard input: {error}"))
    })
}

/// Handles Ctrl-C: the first cancels the sweep cleanly, and the second exits at once.
fn on_interrupt() {
    if TASK.is_cancelled() {
        process::exit(EXIT_INTERRUPTED.into());
    }
    TASK.cancel();
}
