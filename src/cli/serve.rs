//! `pineforge serve`, which only the Python package calls.

use std::process::ExitCode;

use clap::{Args, Command, FromArgMatches};
use pineforge_base::error::{Error, Result};

use super::live_args::LiveArgs;
use super::market_args::MarketArgs;
use super::script_args::JobArgs;
use crate::python;
use crate::python::OptionParsers;

pub fn run() -> ExitCode {
    let options = OptionParsers {
        market: |words| parse::<MarketArgs>(words)?.request("-"),
        run: |words| parse::<JobArgs>(words)?.options(),
        live: |words, spec, market| parse::<LiveArgs>(words)?.request(spec, market),
    };
    // Serving fails only when the Python side has gone, so there is nobody to report the error to.
    if python::serve(options).is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn parse<T: Args + FromArgMatches>(words: &[String]) -> Result<T> {
    let command = T::augment_args(Command::new("serve")).no_binary_name(true).disable_help_flag(true);
    command.try_get_matches_from(words).and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        Error::input("run_request_invalid", text.trim_start_matches("error: ").trim_end())
    })
}
