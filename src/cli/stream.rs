//! `pineforge stream`: prints a line of JSON whenever a reading of TradingView Desktop's chart changes.

use std::io::{self, Write};
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use pineforge_base::json::{Object, joined};
use serde_json::{Value, json};

use super::chart_args::DesktopArgs;
use super::terminal;
use crate::mcp::chart::{self, StreamKind};

#[derive(clap::Args)]
pub struct Args {
    stream: StreamKind,

    /// How often to read the chart
    #[arg(short, long, value_name = "MS", value_parser = clap::value_parser!(u64).range(20..=86_400_000))]
    interval: Option<u64>,

    /// Read only the script with this entity_id, or those whose names contain it
    #[arg(short, long, value_name = "TEXT", visible_alias = "study-filter")]
    filter: Option<String>,

    #[command(flatten)]
    connection: DesktopArgs,

    /// Changes nothing: a stream always reads Desktop
    #[arg(long, hide = true)]
    desktop: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (row, usual_interval) = chart::stream(args.stream);
    let (tool, call) = (row.bind(&args.connection.open(Vec::new())?), Call::for_command()?);
    let interval = Duration::from_millis(args.interval.unwrap_or(usual_interval));
    let arguments = Object::from_iter([("study_filter".into(), json!(args.filter))]);
    // The last reading, or why it failed.
    let mut last: Option<Result<String, String>> = None;
    loop {
        let started = Instant::now();
        let reading = match tool.call(&call, arguments.clone()) {
            Err(error) if last.is_none() => return Err(error),
            reading => reading.map(|reply| reply.blocks.concat()).map_err(|error| error.message),
        };
        if last.as_ref() != Some(&reading) {
            match &reading {
                Ok(text) if !print_line(tool.name, text)? => return Ok(ExitCode::SUCCESS),
                Ok(_) => {}
                // The app may be restarted, or its tab changed, so a stream that has begun goes on.
                Err(cause) => terminal::warn(&format!("{cause}; trying again")),
            }
            last = Some(reading);
        }
        thread::sleep(interval.saturating_sub(started.elapsed()));
    }
}

/// Prints a reading, and returns whether anything still reads the output.
fn print_line(stream: &str, reading: &str) -> Result<bool> {
    let reading: Value = serde_json::from_str(reading).unwrap_or_default();
    let line = joined([reading, json!({"_ts": Timestamp::now().as_millisecond(), "_stream": stream})]);
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => written
            .map(|()| true)
            .map_err(|error| Error::input("file_unwritable", format!("cannot write the output: {error}"))),
    }
}
