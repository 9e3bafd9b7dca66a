//! The live process behind the Python package. Internal: both ends ship in one wheel, and change together.
//!
//! It answers one request at a time, on stdin and stdout. A compiled script and a loaded chart go to
//! the caller *packed*, as bytes that any other such process can take up with no files and no
//! toolchain. Requests name them by key, and carry them only when asked to. So a process holds
//! nothing that cannot be given again, and may be killed or replaced at any time.

mod chart;
mod frame;
mod message;
mod run;
mod script;
mod strategies;
mod sweep;
mod table;

use std::io::{self, BufWriter};
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, process, thread};

use bytes::Bytes;
use pineforge_backtest::RunOptions;
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_base::task::{Task, TaskEvent};
use pineforge_data::market::MarketRequest;
use serde::Deserialize;
use serde_json::{Value, json};

use message::Message;
use strategies::{Bench, Benches, Keys};

/// Raised with any change to the messages, here and in `python/src/pineforge/_server.py`.
const PROTOCOL: u32 = 2;

/// After this long without a request, the memory of scripts and charts is given back.
const IDLE: Duration = Duration::from_secs(600);

/// Reads options as the command line does, so that they mean the same in both.
#[derive(Clone, Copy)]
pub struct Options {
    pub market: fn(&[String]) -> Result<MarketRequest>,
    pub run: fn(&[String]) -> Result<RunOptions>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Compile(script::Request),
    /// Starts the packed script that follows, to show that it can run here.
    Try {},
    Load(Box<chart::Request>),
    Run(Keys, run::Request),
    Plan(sweep::Request),
    Chunk(Keys, sweep::Chunk),
    Conclude(Keys, sweep::Ending),
}

pub fn serve(options: Options) -> io::Result<()> {
    send(&Message::new(&json!({"protocol": PROTOCOL, "version": env!("CARGO_PKG_VERSION")})))?;
    let (requests, mut benches) = (listen(), Benches::default());
    loop {
        let Ok(request) = requests.recv_timeout(IDLE).or_else(|_| {
            benches = Benches::default();
            requests.recv()
        }) else {
            return Ok(());
        };
        let reply = answer(&request, options, &mut benches);
        send(&reply.unwrap_or_else(|error| Message::new(&json!({"error": error_json(&error)}))))?;
    }
}

/// Ends the process when stdin closes, even in the middle of a request, since the caller is gone.
fn listen() -> Receiver<Message> {
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        while Message::read(&mut io::stdin().lock()).is_ok_and(|request| sender.send(request).is_ok()) {}
        // An idle process ends by itself meanwhile, and waits for its programs.
        drop(sender);
        thread::sleep(Duration::from_secs(1));
        process::exit(0)
    });
    requests
}

fn send(message: &Message) -> io::Result<()> {
    message.write(&mut BufWriter::with_capacity(1 << 16, io::stdout().lock()))
}

/// Its notices explain a long wait, ahead of the reply. The caller cancels by ending the process.
fn task() -> Task {
    Task::new(|event| {
        if let TaskEvent::Notice(note) = event {
            send(&Message::new(&json!({"note": note}))).ok();
        }
    })
}

fn answer(request: &Message, options: Options, benches: &mut Benches) -> Result<Message> {
    let parts = &request.parts[..];
    let mut on_bench = |keys: Keys, work: &dyn Fn(&mut Bench) -> Result<Message>| {
        benches.take_up(keys, parts)?.map_or_else(|| Ok(Message::new(&json!({"send_packed": true}))), work)
    };
    match request.header()? {
        Request::Compile(request) => request.compile(),
        Request::Try {} => script::Compiled::unpack(part(parts, 0)?)?.try_here(),
        Request::Load(request) => request.load(parts, options),
        Request::Run(keys, request) => on_bench(keys, &|bench| request.run(bench, options)),
        Request::Plan(request) => request.plan(part(parts, 0)?, options),
        Request::Chunk(keys, chunk) => on_bench(keys, &|bench| chunk.run(bench, options)),
        Request::Conclude(keys, ending) => on_bench(keys, &|bench| ending.conclude(bench, options)),
    }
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
    parts.get(at).ok_or_else(|| garbled("a part is missing"))
}

/// Paths are relative to the caller's folder, which can change between requests.
fn enter(folder: &Path) -> Result<()> {
    env::set_current_dir(folder).map_err(|error| {
        Error::input("file_unreadable", format!("cannot enter {}: {error}", folder.display()))
    })
}

fn garbled(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Run, "harness_internal_error", format!("cannot read a message: {cause}"))
        .hint("this is a bug in pineforge; please report it")
}
