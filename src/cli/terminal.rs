//! Output, warnings and progress in the terminal.

use std::io::{self, BufWriter, Write};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use anstyle::AnsiColor;
use indicatif::{ProgressBar, ProgressStyle};
use pineforge_backtest::CheckedScript;
use pineforge_base::error::{Error, Result};
use pineforge_base::findings::Findings;
use pineforge_base::task::{Task, TaskEvent, lock};
use serde::Serialize;

use crate::report::summary;

const PROGRESS_STEPS: u64 = 1000;

/// The task of the command that this process runs.
pub static TASK: LazyLock<Task> = LazyLock::new(|| Task::new(show_event));

/// The progress bar. It is created by the first progress event, and cleared before anything is printed.
static PROGRESS_BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn show_event(event: TaskEvent) {
    match event {
        TaskEvent::Progress { done, message } => {
            let mut bar = lock(&PROGRESS_BAR);
            let bar = bar.get_or_insert_with(|| {
                let style = ProgressStyle::with_template("{bar:30} {wide_msg} {elapsed}, {eta} left");
                let bar = ProgressBar::new(PROGRESS_STEPS)
                    .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
                if !bar.is_hidden() {
                    bar.enable_steady_tick(Duration::from_millis(200));
                }
                bar
            });
            bar.set_position((done * PROGRESS_STEPS as f64) as u64);
            bar.set_message(message.to_owned());
        }
        TaskEvent::Notice(text) => {
            clear_progress();
            eprintln!("{text}");
        }
    }
}

pub fn clear_progress() {
    lock(&PROGRESS_BAR).take().inspect(ProgressBar::finish_and_clear);
}

/// Prints a line that may hold colour codes.
pub fn print(text: &str) -> Result<()> {
    clear_progress();
    ignore_broken_pipe(writeln!(anstream::stdout(), "{text}"))
}

/// Prints `value` as one line of JSON.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    print_line_with(|stdout| Ok(serde_json::to_writer(stdout, value)?))
}

/// Prints the line that `write` produces, as it is.
pub fn print_line_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    clear_progress();
    let mut stdout = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    ignore_broken_pipe(write(&mut stdout).and_then(|()| writeln!(stdout)).and_then(|()| stdout.flush()))
}

pub fn print_result<T: Serialize>(result: &T, json: bool, render: fn(&T) -> String) -> Result<()> {
    if json { print_json(result) } else { print(&render(result)) }
}

/// Converts the result of a write. A broken pipe is not an error, since a reader such as `head` may stop early.
fn ignore_broken_pipe(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::input("file_unwritable", format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn warn(message: &str) {
    clear_progress();
    let yellow = AnsiColor::Yellow.on_default().bold();
    anstream::eprintln!("{yellow}warning{yellow:#}: {message}");
}

/// Prints findings on stderr, for commands whose standard output is data or has no place for them.
pub fn show_findings(findings: &Findings) {
    clear_progress();
    findings.iter().for_each(|finding| anstream::eprintln!("{}", summary::finding(finding)));
}

/// Shows the script's warnings with their source lines.
pub fn show_warnings(script: &CheckedScript) {
    for warning in script.warnings() {
        anstream::eprintln!("{}\n", warning.render(true));
    }
}
