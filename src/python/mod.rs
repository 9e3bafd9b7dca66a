//! The live process behind the Python package. Internal: both ends ship in one wheel, and change together.
//!
//! It answers one request at a time, on stdin and stdout. A compiled script and a loaded chart go to
//! the caller *packed*, as bytes that any other such process can load with no files and no
//! toolchain. Requests name them by key, and carry them only when asked to. So a process holds
//! nothing that cannot be given again, and may be killed or replaced at any time. The exception is a live run.

mod chart;
mod frame;
mod live;
mod message;
mod parity;
mod portfolio;
mod research;
mod run;
mod screen;
mod script;
mod strategies;
mod sweep;
mod table;
mod universe;
mod values;

use std::io::{self, BufWriter};
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, process, thread};

use bytes::Bytes;
use pineforge_backtest::{RunOptions, RunSpec};
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_base::task::{Task, TaskEvent};
use pineforge_data::market::MarketRequest;
use pineforge_live::LiveRequest;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::report::html::HtmlPage;
use message::WireMessage;
use strategies::{LoadedStrategies, LoadedStrategy, StrategyKey};

/// Increase this with any change to the messages, here and in `python/src/pineforge/_server.py`.
const PROTOCOL: u32 = 5;

/// After this long without a request, the memory of scripts and charts is freed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);

/// The command line's own parsers, so that an option means the same in both.
#[derive(Clone, Copy)]
pub struct OptionParsers {
    pub market: fn(&[String]) -> Result<MarketRequest>,
    pub run: fn(&[String]) -> Result<RunOptions>,
    pub live: fn(&[String], RunSpec, MarketRequest) -> Result<LiveRequest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ServerRequest {
    Compile(script::CompileRequest),
    /// Starts the packed script in the first part, to show that it can run here.
    Try {},
    Load(Box<chart::LoadRequest>),
    /// Lists the bars of the packed chart in the first part.
    Bars {},
    Run(StrategyKey, run::RunRequest),
    Plan(sweep::PlanRequest),
    Chunk(StrategyKey, sweep::ChunkRequest),
    Conclude(StrategyKey, sweep::ConcludeRequest),
    Optimize(StrategyKey, research::OptimizeRequest),
    WalkForward(StrategyKey, research::WalkForwardRequest),
    Lookahead(StrategyKey, research::LookaheadRequest),
    Parity(Box<parity::CompareRequest>),
    Portfolio(Box<portfolio::PortfolioCommand>),
    Screen(Box<screen::ScreenCommand>),
    Live(live::LiveCommand),
}

pub fn serve(parsers: OptionParsers) -> io::Result<()> {
    send(&WireMessage::new(&json!({"protocol": PROTOCOL, "version": env!("CARGO_PKG_VERSION")})))?;
    let (requests, mut strategies) = (
        listen().inspect_err(|error| eprintln!("{}", Error::out_of_resources(error)))?,
        LoadedStrategies::default(),
    );
    let mut live_run = None;
    loop {
        let Ok(request) = requests.recv_timeout(IDLE_TIMEOUT).or_else(|_| {
            strategies = LoadedStrategies::default();
            requests.recv()
        }) else {
            return Ok(());
        };
        let reply = answer(&request, parsers, &mut strategies, &mut live_run);
        send(&reply.unwrap_or_else(|error| WireMessage::new(&json!({"error": error_json(&error)}))))?;
    }
}

/// Reads requests on a thread. That thread ends the process when stdin closes, even in the middle of a request,
/// since the caller is gone.
fn listen() -> io::Result<Receiver<WireMessage>> {
    let (sender, requests) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        while WireMessage::read(&mut io::stdin().lock()).is_ok_and(|request| sender.send(request).is_ok()) {}
        // The delay lets an idle main thread return by itself, which waits for its compiled scripts to end.
        drop(sender);
        thread::sleep(Duration::from_secs(1));
        process::exit(0)
    })?;
    Ok(requests)
}

fn send(message: &WireMessage) -> io::Result<()> {
    message.write(&mut BufWriter::with_capacity(1 << 16, io::stdout().lock()))
}

/// A task that sends its notices ahead of the reply. The caller cancels by ending the process.
fn task() -> Task {
    Task::new(|event| {
        if let TaskEvent::Notice(note) = event {
            send(&WireMessage::new(&json!({"note": note}))).ok();
        }
    })
}

fn answer(
    request: &WireMessage,
    parsers: OptionParsers,
    strategies: &mut LoadedStrategies,
    live_run: &mut Option<live::LiveRun>,
) -> Result<WireMessage> {
    let parts = &request.parts[..];
    let mut with_strategy = |key: StrategyKey, work: &dyn Fn(&mut LoadedStrategy) -> Result<WireMessage>| {
        strategies
            .get_or_load(key, parts)?
            .map_or_else(|| Ok(WireMessage::new(&json!({"send_packed": true}))), work)
    };
    match request.header()? {
        ServerRequest::Compile(request) => request.compile(),
        ServerRequest::Try {} => script::CompiledScript::unpack(part(parts, 0)?)?.check_runs_here(),
        ServerRequest::Load(request) => request.load(parts, parsers),
        ServerRequest::Bars {} => chart::bars_table(part(parts, 0)?),
        ServerRequest::Run(key, request) => with_strategy(key, &|strategy| request.run(strategy, parsers)),
        ServerRequest::Plan(request) => request.plan(part(parts, 0)?, parsers),
        ServerRequest::Chunk(key, request) => with_strategy(key, &|strategy| request.run(strategy, parsers)),
        ServerRequest::Conclude(key, request) => {
            with_strategy(key, &|strategy| request.conclude(strategy, parsers))
        }
        ServerRequest::Optimize(key, request) => {
            with_strategy(key, &|strategy| request.run(strategy, parsers))
        }
        ServerRequest::WalkForward(key, request) => {
            with_strategy(key, &|strategy| request.run(strategy, parsers))
        }
        ServerRequest::Lookahead(key, request) => {
            with_strategy(key, &|strategy| request.run(strategy, parsers))
        }
        ServerRequest::Parity(request) => request.run(parts, parsers),
        ServerRequest::Portfolio(command) => command.run(parts, parsers),
        ServerRequest::Screen(command) => command.run(parts, parsers),
        ServerRequest::Live(command) => command.answer(live_run, parts, parsers),
    }
}

/// Adds a web page to `reply` as its last part.
fn with_page(reply: WireMessage, page: &HtmlPage) -> Result<WireMessage> {
    let mut html = Vec::new();
    page.write(&mut html).map_err(protocol_error)?;
    Ok(reply.with(html))
}

fn error_json(error: &Error) -> Value {
    let args: Value = error.args.iter().cloned().collect();
    json!({
        "kind": format!("{:?}", error.kind),
        "code": error.code,
        "text": error.to_string(),
        "args": args,
        "diagnostics": error.diagnostics,
    })
}

fn part(parts: &[Bytes], at: usize) -> Result<&Bytes> {
    parts.get(at).ok_or_else(|| protocol_error("a part is missing"))
}

/// Follows the caller's working directory, which paths are relative to and which can change between requests.
fn change_directory(folder: &Path) -> Result<()> {
    env::set_current_dir(folder).map_err(|error| {
        Error::input("file_unreadable", format!("cannot enter {}: {error}", folder.display()))
    })
}

fn protocol_error(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Run, "harness_internal_error", format!("cannot read a message: {cause}"))
        .hint("this is a bug in pineforge; please report it")
}
