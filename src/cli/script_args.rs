//! The options that say which script to run, and how.

use std::path::PathBuf;
use std::time::Duration;

use pineforge_backtest::{CheckedScript, Overrides, RunOptions, inputs, parse_costs};
use pineforge_base::error::{Error, Result, invalid};
use pineforge_data::market::parse_instant;
use pineforge_runtime::engine::Limits;

use super::terminal::TASK;
use crate::portfolio_file::is_portfolio_file;

#[derive(clap::Args)]
pub struct ScriptArgs {
    /// The Pine file
    pub script: PathBuf,

    /// Where `import a/b/3` finds DIR/a/b/3.pine
    #[arg(long, value_name = "DIR")]
    pub libraries: Option<PathBuf>,
}

impl ScriptArgs {
    pub fn load(&self) -> Result<CheckedScript> {
        if is_portfolio_file(&self.script) {
            let message =
                format!("{} is a portfolio file, and this command takes a script", self.script.display());
            return Err(invalid("script", message).hint("run it with `pineforge portfolio`"));
        }
        let script = CheckedScript::load(&self.script, self.libraries.as_deref())?;
        script
            .imports
            .values()
            .chain([&script.source])
            .try_for_each(|source| TASK.reads(source.name.as_ref()))?;
        Ok(script)
    }
}

#[derive(clap::Args)]
pub struct OverrideArgs {
    /// Override an input, named by its title, its variable, GROUP/TITLE or #POSITION; repeatable
    #[arg(long = "input", value_name = "TITLE=VALUE", allow_hyphen_values = true)]
    inputs: Vec<String>,

    /// Override an argument of strategy(), such as commission_value=0.1; repeatable
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<String>,
}

impl OverrideArgs {
    /// Splits each `--input` and `--set` into a name and a value.
    pub fn split(&self, script: &CheckedScript) -> Result<Overrides> {
        let pairs = |option: &str, texts: &[String], declared| {
            let pair = |text: &String| {
                let (key, value) = inputs::split_assignment(declared, text).ok_or_else(|| {
                    Error::input("run_request_invalid", format!("`{option} {text}` gives no value"))
                        .hint(format!("write it as {option} \"{text}=VALUE\""))
                        .arg("option", option)
                })?;
                Ok((key.to_owned(), value.to_owned()))
            };
            texts.iter().map(pair).collect::<Result<_>>()
        };
        let inputs = pairs("--input", &self.inputs, &script.interface().inputs[..])?;
        Ok(Overrides { inputs, settings: pairs("--set", &self.settings, &[])? })
    }
}

#[derive(clap::Args)]
pub struct JobArgs {
    /// Place no orders before this time: earlier bars only warm the script up
    #[arg(long, value_name = "TIME")]
    trade_from: Option<String>,

    /// The yearly fee for borrowing what is sold short, such as 3%
    #[arg(long, value_name = "PERCENT")]
    borrow_rate: Option<String>,

    /// The bid-ask spread, as a price or such as 0.05%; each fill pays half
    #[arg(long, value_name = "SPREAD")]
    spread: Option<String>,

    /// The value of `timenow` [default: the close of the last bar]
    #[arg(long, value_name = "TIME")]
    timenow: Option<String>,

    /// Stop a run after this long, in place of the limits on one bar
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,

    /// Stop a run whose strings, collections and objects outgrow this
    #[arg(long, value_name = "MB", default_value_t = Limits::default().memory_bytes >> 20)]
    max_memory: usize,
}

impl JobArgs {
    pub fn options(&self) -> Result<RunOptions> {
        let instant = |option: &str, text: &Option<String>| {
            text.as_deref().map(parse_instant).transpose().map_err(|error| error.during(option))
        };
        let memory_bytes = self.max_memory.saturating_mul(1 << 20);
        Ok(RunOptions {
            trade_from: instant("--trade-from", &self.trade_from)?,
            now: instant("--timenow", &self.timenow)?,
            limits: Limits { time: self.timeout, loops: self.timeout.is_none(), memory_bytes },
            costs: parse_costs(self.borrow_rate.as_deref(), self.spread.as_deref())?,
            ..RunOptions::default()
        })
    }
}

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a number of seconds above 0")
}
