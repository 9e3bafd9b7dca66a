//! The arguments of `run` as they were typed, for commands that print how to repeat one of their runs.

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::market_args::MarketArgs;
use super::script_args::{JobArgs, ScriptArgs};

/// The script's path and the options common to every run, as command-line words. It adds no argument of its own.
///
/// This field must be declared before the fields that parse those options, since clap removes each value as it
/// is read.
pub struct RawRunArgs(pub Vec<String>);

impl Args for RawRunArgs {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

impl FromArgMatches for RawRunArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let run =
            MarketArgs::augment_args(JobArgs::augment_args(ScriptArgs::augment_args(Command::new("run"))));
        let mut words = Vec::new();
        for arg in run.get_arguments() {
            let id = arg.get_id().as_str();
            if id == "timeframe" || matches.value_source(id) != Some(ValueSource::CommandLine) {
                continue;
            }
            for value in matches.get_raw(id).into_iter().flatten().map(|value| value.to_string_lossy()) {
                match arg.get_long() {
                    None => words.push(value.into()),
                    Some(long) if !arg.get_action().takes_values() => words.push(format!("--{long}")),
                    Some(long) if value.starts_with('-') => words.push(format!("--{long}={value}")),
                    Some(long) => words.extend([format!("--{long}"), value.into()]),
                }
            }
        }
        Ok(Self(words))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|read| *self = read)
    }
}
