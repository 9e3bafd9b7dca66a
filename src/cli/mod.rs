//! The command line. Each command has a file, the `*_args` files hold shared options, and `terminal` prints.

mod bars;
mod build;
mod cache;
mod chart;
mod chart_args;
mod check;
mod container;
mod coverage;
mod desktop;
mod doctor;
mod explain;
mod fetch;
mod fmt;
mod inspect;
mod journal;
mod live;
mod live_args;
mod lookahead;
mod lsp;
mod market;
mod market_args;
mod mcp;
mod optimize;
mod output_args;
mod parity;
mod portfolio;
mod portfolio_args;
mod raw_run_args;
mod report_args;
mod run;
mod screen;
mod script_args;
mod serve;
mod stream;
mod sweep;
mod symbols;
mod terminal;
mod transpile;
mod walk_forward;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use pineforge_base::error::{Error, Result};

/// Backtest TradingView Pine Script on your own bars, as compiled Rust
#[derive(Parser)]
#[command(name = "pineforge", version, after_help = EXIT_CODES, defer = true)]
enum Command {
    /// Backtest a strategy, or compute an indicator
    Run(run::Args),
    /// Say why a trade happened, or why a bar has none
    Explain(explain::Args),
    /// Backtest several symbols, or several scripts, on one account
    Portfolio(portfolio::Args),
    /// Backtest every combination of some inputs and settings
    Sweep(sweep::Args),
    /// Show a script's last plots, alerts and orders on many symbols
    Screen(screen::Args),
    /// Compare a run with TradingView's list of trades, and explain any difference
    Parity(parity::Args),
    /// Run a script on live bars, and send its signals
    Live(Box<live::Args>),
    /// Report the paper account of a live run, from its journal
    Journal(journal::Args),
    /// Report a script's errors and warnings
    Check(check::Args),
    /// Format the white space of scripts
    Fmt(fmt::Args),
    /// Serve an editor, over the Language Server Protocol
    Lsp(lsp::Args),
    /// List a script's inputs, settings and the feeds it needs
    Inspect(inspect::Args),
    /// Look up Pine's built-ins
    Coverage(coverage::Args),
    /// Print a script as Rust, or write it as a crate
    Transpile(transpile::Args),
    /// Compile a script into the cache
    Build(build::Args),
    /// Show how a file of bars is read, or convert it to plain CSV
    Bars(bars::Args),
    /// Describe a market's regime, trend, swings, zones and volume
    Market(market::Args),
    /// Save the chart that is open in TradingView Desktop
    Desktop(desktop::Args),
    /// Download bars from an exchange
    Fetch(fetch::Args),
    /// Search an exchange's symbols
    Symbols(symbols::Args),
    /// Test whether a script sees the future
    Lookahead(lookahead::Args),
    /// Optimise on one stretch of bars and trade the next, again and again
    WalkForward(walk_forward::Args),
    /// Search for the best inputs where a grid would be too large
    Optimize(optimize::Args),
    /// Read and change a chart: study values, levels, screenshots and replay
    Chart(chart::Args),
    /// Follow the chart in TradingView Desktop, as lines of JSON
    Stream(stream::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Run as the release image's entry point
    #[command(hide = true)]
    Container(container::Args),
    /// Answer the Python package
    #[command(hide = true)]
    Serve,
    /// Show or clear the cache of compiled scripts
    Cache(cache::Args),
    /// Check the Rust toolchain and the cache, or TradingView Desktop
    Doctor(doctor::Args),
    /// Serve the tools to an AI client over MCP
    Mcp(mcp::Args),
}

const EXIT_CODES: &str = "Exit codes: 0 done, 1 parity is not exact, a script sees the future or is not formatted, or a signal may not have arrived, \
    2 bad arguments or unreadable input, \
    3 the build failed, 4 the run failed, 5 the Pine was rejected, 130 a sweep was interrupted.";

/// Runs the `pineforge` command with the process's arguments.
pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(args) => run::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Portfolio(args) => portfolio::run(args),
        Command::Sweep(args) => sweep::run(args),
        Command::Screen(args) => screen::run(args),
        Command::Parity(args) => parity::run(args),
        Command::Live(args) => live::run(*args),
        Command::Journal(args) => journal::run(args),
        Command::Check(args) => check::run(args),
        Command::Fmt(args) => fmt::run(args),
        Command::Lsp(args) => lsp::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Coverage(args) => coverage::run(args),
        Command::Transpile(args) => transpile::run(args),
        Command::Build(args) => build::run(args),
        Command::Bars(args) => bars::run(args),
        Command::Market(args) => market::run(args),
        Command::Desktop(args) => desktop::run(args),
        Command::Fetch(args) => fetch::run(args),
        Command::Symbols(args) => symbols::run(args),
        Command::Lookahead(args) => lookahead::run(args),
        Command::WalkForward(args) => walk_forward::run(args),
        Command::Optimize(args) => optimize::run(args),
        Command::Chart(args) => chart::run(args),
        Command::Stream(args) => stream::run(args),
        Command::Completions { shell } => completions(shell),
        Command::Container(args) => container::run(args),
        Command::Serve => Ok(serve::run()),
        Command::Cache(args) => cache::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Mcp(args) => mcp::run(args),
    };
    outcome.unwrap_or_else(|error| {
        print_error(&error);
        ExitCode::from(error.exit_code())
    })
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    // Subcommands get their arguments only once they are used, which is too late for completing `help cache clear`.
    let mut command = Command::command().mut_subcommands(|subcommand| {
        let name = format!("pineforge {}", subcommand.get_name());
        let mut subcommand = subcommand.bin_name(name);
        subcommand.build();
        subcommand
    });
    clap_complete::generate(shell, &mut command, "pineforge", &mut script);
    terminal::print(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
}

fn print_error(error: &Error) {
    terminal::clear_progress();
    for diagnostic in &error.diagnostics {
        anstream::eprintln!("{}\n", diagnostic.render(true));
    }
    let (red, bold) = (anstyle::AnsiColor::BrightRed.on_default().bold(), anstyle::Style::new().bold());
    anstream::eprintln!("{red}error{red:#}: {}", error.message);
    if let Some(hint) = &error.hint {
        anstream::eprintln!("{bold}help{bold:#}: {hint}");
    }
}
