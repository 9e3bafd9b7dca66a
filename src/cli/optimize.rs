//! `pineforge optimize`, and the options that `walk-forward` shares with it.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::value_parser;
use pineforge_backtest::{Evaluator, Overrides, RunSpec};
use pineforge_base::error::Result;
use pineforge_data::market::LoadedMarket;
use pineforge_research::{JournalFile, Method, ParameterStudy, SearchOptions, StudyRequest, optimize};

use super::market_args::{MarketArgs, one_of};
use super::portfolio_args;
use super::raw_run_args::RawRunArgs;
use super::report_args::ReportArgs;
use super::script_args::{JobArgs, OverrideArgs, ScriptArgs};
use super::terminal::{self, TASK};
use crate::report::{command, html, research};

pub const VALUES_HELP: &str = "Every input with both minval and maxval, or with options, is searched over them, if it can change a \
    trade other than by choosing the dates. A value of \
    --input or --set takes their place: a range (5..50, or 0.5..3:0.25), a list (SMA,EMA) or one fixed value.";

#[derive(clap::Args)]
#[command(after_help = VALUES_HELP)]
pub struct Args {
    /// How many of the best trials to show
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u16).range(1..=10_000))]
    top: u16,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    report: ReportArgs,

    /// Record each trial in this new file, so that the search can be resumed
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,

    /// Keep the trials already in --journal, and go on up to --trials
    #[arg(long, requires = "journal")]
    resume: bool,

    #[command(flatten)]
    raw_run_args: RawRunArgs,

    #[command(flatten)]
    search: SearchArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.report.reserve()?;
    args.journal.iter().try_for_each(|path| TASK.writes(path))?;
    let journal = args.journal.map(|path| JournalFile { path, resume: args.resume });
    let (study, mut evaluator, search) = args.search.prepare(journal.as_ref())?;
    let mut result = optimize(&study, &mut evaluator, &search, args.top.into(), journal.as_ref(), &TASK)?;
    let timeframe = args.search.market.timeframe.map(|timeframe| timeframe.to_string());
    result.command = result.best.as_ref().map(|best| {
        let words = command::run(
            &args.raw_run_args.0,
            args.search.bars.as_deref().unwrap_or_default(),
            timeframe.as_deref(),
            &Overrides::default(),
        );
        command::line(&[words, best.options.clone()].concat())
    });
    terminal::print_result(&result, args.json, research::optimization)?;
    args.report.save(|| html::optimization(&result))?;
    Ok(ExitCode::SUCCESS)
}

#[derive(clap::Args)]
pub struct SearchArgs {
    #[command(flatten)]
    script: ScriptArgs,

    /// A file of bars, `-` for stdin, or EXCHANGE:SYMBOL; none if SCRIPT is a portfolio's TOML file
    bars: Option<String>,

    #[command(flatten)]
    overrides: OverrideArgs,

    /// Search only what --input and --set give, and leave the other inputs at their defaults
    #[arg(long)]
    only_given: bool,

    /// The metric or formula to rank by; end it in :asc or :desc to choose the order [default: account.return_pct]
    #[arg(long, value_name = "METRIC", allow_hyphen_values = true)]
    rank: Option<String>,

    /// A condition such as "num_trades >= 50" or "Fast < Slow"; repeatable
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    conditions: Vec<String>,

    /// The most combinations that a search runs
    #[arg(long, value_name = "N", default_value_t = SearchOptions::DEFAULT_TRIALS)]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(SearchOptions::MAX_TRIALS)))]
    trials: u32,

    /// How to choose them: tpe learns from the trials so far
    #[arg(long, default_value = "tpe", ignore_case = true)]
    #[arg(value_parser = one_of(&[("tpe", Method::Tpe), ("random", Method::Random)]))]
    method: Method,

    /// The same seed gives the same result, with any number of threads
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// How many runs at a time [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    #[command(flatten)]
    job: JobArgs,

    #[command(flatten)]
    market: MarketArgs,
}

impl SearchArgs {
    /// Checks the arguments, loads the bars and compiles the script.
    pub fn prepare(
        &self,
        journal: Option<&JournalFile>,
    ) -> Result<(ParameterStudy, Evaluator, SearchOptions)> {
        type Load<'a> = Box<dyn Fn(&RunSpec) -> Result<LoadedMarket> + 'a>;
        let (spec, load): (_, Load) =
            match portfolio_args::read_file(&self.script, self.bars.as_slice(), &self.market)? {
                Some(portfolio) => (
                    portfolio.check()?.run_spec(Overrides::default(), self.job.options()?)?,
                    Box::new(move |spec| portfolio.load(spec, &TASK)),
                ),
                None => (
                    RunSpec::new(self.script.load()?, Overrides::default(), self.job.options()?)?,
                    Box::new(|_| self.market.load(self.bars.as_deref().unwrap_or_default())),
                ),
            };
        let (given, rank) = (self.overrides.split(&spec.script)?, self.rank.as_deref());
        let request =
            StudyRequest { given, only_given: self.only_given, rank, conditions: &self.conditions, journal };
        let study = ParameterStudy::new(spec, &request)?;
        let (data, threads) =
            (load(&study.space.spec(&study.spec, &study.space.point(0))?)?, self.threads.map(Into::into));
        let evaluator = Evaluator::compile(&study.spec.script, data, threads, &TASK)?;
        Ok((
            study,
            evaluator,
            SearchOptions { method: self.method, seed: self.seed, trials: self.trials as usize },
        ))
    }
}
