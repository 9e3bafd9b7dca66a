//! The `main` of a compiled script.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, hint, mem, process, thread};

use super::Job;
use super::charts::Charts;
use super::driver::{self, Driver};
use super::protocol::{NO_THREAD, Reply, Request, SERVE};
use super::stall::StallDetector;
use crate::script::context::NewScript;
use crate::script::watchdog::{CancellationToken, JobHandle};

/// A worker's stack, beside the room for its script's state.
const BASE_STACK_BYTES: usize = 16 << 20;
/// State is built and cloned on the stack, where each struct may be copied more than once.
const STATE_COPIES: usize = 4;
const MAX_STACK_BYTES: usize = 1 << 30;
/// Where address space is limited, further workers must leave this much of it for the jobs.
const SPARE_BYTES: usize = 256 << 20;
/// Half of what a pipe holds.
const BATCH_BYTES: usize = 32 << 10;
const BATCH_DELAY: Duration = Duration::from_millis(20);
const STALL_POLL: Duration = Duration::from_millis(250);

struct Queued {
    handle: JobHandle,
    charts: Arc<Charts>,
    job: Job,
}

/// Runs the jobs that arrive on stdin, and exits when it closes, as it does if the parent dies.
/// `state_sizes` has the size of each struct of the script's state.
pub fn serve(name: &str, texts: &'static [&'static str], state_sizes: &[usize], new_script: NewScript) -> ! {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let threads = match arguments.as_slice() {
        [flag, count] if flag == SERVE => count.to_str().and_then(|count| count.parse().ok()),
        _ => None,
    };
    let Some(threads) = threads else {
        eprintln!("{name} is a compiled Pine script. To backtest it: pineforge run SCRIPT BARS");
        process::exit(2);
    };
    driver::keep_panic_messages();
    let state_bytes = state_sizes.iter().sum::<usize>().saturating_mul(STATE_COPIES);
    let stack_bytes = BASE_STACK_BYTES.saturating_add(state_bytes).min(MAX_STACK_BYTES);
    let queue = start_workers(threads, stack_bytes, texts, new_script).unwrap_or_else(|error| {
        eprintln!("{NO_THREAD}: {error}");
        process::exit(1)
    });
    send(&Reply::Ready(name.to_owned()));
    match listen(&queue) {
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
            eprintln!("{error}");
            process::exit(1)
        }
        _ => process::exit(0),
    }
}

/// Starts as many workers as the system allows, from one up to `threads`, and returns their queue.
fn start_workers(
    threads: usize,
    stack_bytes: usize,
    texts: &'static [&'static str],
    new_script: NewScript,
) -> io::Result<Sender<Queued>> {
    let stall_detectors: Vec<Arc<StallDetector>> = (0..threads.max(1)).map(|_| Arc::default()).collect();
    let polled = stall_detectors.clone();
    thread::Builder::new().spawn(move || report_stalls(&polled))?;

    let (queue, waiting) = mpsc::channel();
    let waiting = Arc::new(Mutex::new(waiting));
    for (started, stall_detector) in stall_detectors.into_iter().enumerate() {
        if started > 0 && !can_reserve(stack_bytes + SPARE_BYTES) {
            break;
        }
        let waiting = waiting.clone();
        let worker = move || work(Driver::new(texts, new_script, stall_detector), &waiting);
        match thread::Builder::new().stack_size(stack_bytes).spawn(worker) {
            Ok(_) => {}
            Err(error) if started == 0 => return Err(error),
            Err(_) => break,
        }
    }
    Ok(queue)
}

/// Tries for address space, and commits no memory.
fn can_reserve(bytes: usize) -> bool {
    let mut space = Vec::<u8>::new();
    space.try_reserve_exact(bytes).is_ok() && hint::black_box(&space).is_empty()
}

fn listen(queue: &Sender<Queued>) -> io::Result<()> {
    let (mut stdin, mut loaded) = (io::stdin().lock(), None);
    let cancellations = Arc::new(AtomicU64::new(0));
    loop {
        match Request::read(&mut stdin)? {
            Request::Load(market) => loaded = Some(Arc::new(Charts::new(market))),
            Request::Run(jobs) => {
                let charts =
                    loaded.as_ref().ok_or_else(|| io::Error::other("a job came before any market"))?;
                for (id, job) in jobs {
                    let handle = JobHandle {
                        id,
                        cancellation: CancellationToken::new(&cancellations),
                        report_progress,
                    };
                    queue.send(Queued { handle, charts: charts.clone(), job }).map_err(io::Error::other)?;
                }
            }
            Request::Cancel => _ = cancellations.fetch_add(1, Ordering::Relaxed),
        }
    }
}

/// Answers quick jobs in batches, since waking the parent costs a good part of such a job.
fn work(mut driver: Driver, waiting: &Mutex<Receiver<Queued>>) {
    let (mut unsent, mut last_sent) = (Vec::new(), Instant::now());
    loop {
        let mut next = waiting.try_lock().ok().and_then(|waiting| waiting.try_recv().ok());
        if next.is_none() || unsent.len() >= BATCH_BYTES || last_sent.elapsed() >= BATCH_DELAY {
            print(&mem::take(&mut unsent));
            last_sent = Instant::now();
            next = next.or_else(|| waiting.lock().ok()?.recv().ok());
        }
        let Some(Queued { handle, charts, job }) = next else { return };
        encode(&Reply::Done { job: handle.id, outcome: driver.run(&job, &charts, &handle) }, &mut unsent);
    }
}

fn report_stalls(detectors: &[Arc<StallDetector>]) {
    loop {
        thread::sleep(STALL_POLL);
        for (job, failure) in detectors.iter().filter_map(|detector| detector.poll(Instant::now())) {
            send(&Reply::Stalled { job, failure });
        }
    }
}

fn report_progress(job: u64, bars_done: usize, bars: usize) {
    send(&Reply::Progress { job, bars_done, bars });
}

fn send(reply: &Reply) {
    let mut bytes = Vec::new();
    encode(reply, &mut bytes);
    print(&bytes);
}

fn encode(reply: &Reply, bytes: &mut Vec<u8>) {
    reply.write(bytes).expect("plain data always encodes");
}

fn print(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    if stdout.write_all(bytes).and_then(|()| stdout.flush()).is_err() {
        process::exit(1);
    }
}
