//! The `main` of a compiled script.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, hint, mem, process, thread};

use super::Job;
use super::charts::ChartCache;
use super::driver::{self, Driver};
use super::protocol::{EngineReply, EngineRequest, NO_THREAD, SERVE};
use super::stall::StallDetector;
use crate::script::context::NewScript;
use crate::script::watchdog::{CancellationToken, JobHandle};

/// The size of a worker's stack, before adding room for its script's state.
const BASE_STACK_BYTES: usize = 16 << 20;
/// State is built and cloned on the stack, where each struct may be copied more than once.
const STATE_COPIES: usize = 4;
const MAX_STACK_BYTES: usize = 1 << 30;
/// Where address space is limited, further workers must leave this much of it for the jobs.
const MIN_FREE_ADDRESS_SPACE: usize = 256 << 20;
/// Replies are sent once this many bytes are waiting, which is half of a pipe's buffer.
const BATCH_BYTES: usize = 32 << 10;
const BATCH_DELAY: Duration = Duration::from_millis(20);
const STALL_POLL: Duration = Duration::from_millis(250);

struct QueuedJob {
    handle: JobHandle,
    charts: Arc<ChartCache>,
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
    driver::capture_panic_messages();
    let state_bytes = state_sizes.iter().sum::<usize>().saturating_mul(STATE_COPIES);
    let stack_bytes = BASE_STACK_BYTES.saturating_add(state_bytes).min(MAX_STACK_BYTES);
    let queue = start_workers(threads, stack_bytes, texts, new_script).unwrap_or_else(|error| {
        eprintln!("{NO_THREAD}: {error}");
        process::exit(1)
    });
    send(&EngineReply::Ready(name.to_owned()));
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
) -> io::Result<Sender<QueuedJob>> {
    let stall_detectors: Vec<Arc<StallDetector>> = (0..threads.max(1)).map(|_| Arc::default()).collect();
    let polled = stall_detectors.clone();
    thread::Builder::new().spawn(move || report_stalls(&polled))?;

    let (queue, receiver) = mpsc::channel();
    let receiver = Arc::new(Mutex::new(receiver));
    for (started, stall_detector) in stall_detectors.into_iter().enumerate() {
        if started > 0 && !can_reserve(stack_bytes + MIN_FREE_ADDRESS_SPACE) {
            break;
        }
        let receiver = receiver.clone();
        let worker = move || run_worker(Driver::new(texts, new_script, stall_detector), &receiver);
        match thread::Builder::new().stack_size(stack_bytes).spawn(worker) {
            Ok(_) => {}
            Err(error) if started == 0 => return Err(error),
            Err(_) => break,
        }
    }
    Ok(queue)
}

/// Whether `bytes` of address space can be reserved. No memory is committed.
fn can_reserve(bytes: usize) -> bool {
    let mut space = Vec::<u8>::new();
    space.try_reserve_exact(bytes).is_ok() && hint::black_box(&space).is_empty()
}

fn listen(queue: &Sender<QueuedJob>) -> io::Result<()> {
    let (mut stdin, mut loaded) = (io::stdin().lock(), None);
    let cancellations = Arc::new(AtomicU64::new(0));
    loop {
        match EngineRequest::read(&mut stdin)? {
            EngineRequest::Load(market) => loaded = Some(Arc::new(ChartCache::new(market))),
            EngineRequest::Run(jobs) => {
                let charts =
                    loaded.as_ref().ok_or_else(|| io::Error::other("a job came before any market"))?;
                for (id, job) in jobs {
                    let handle = JobHandle {
                        id,
                        cancellation: CancellationToken::new(&cancellations),
                        report_progress,
                    };
                    queue
                        .send(QueuedJob { handle, charts: charts.clone(), job })
                        .map_err(io::Error::other)?;
                }
            }
            EngineRequest::Cancel => _ = cancellations.fetch_add(1, Ordering::Relaxed),
        }
    }
}

/// Runs jobs from the queue. Replies are sent in batches, since waking the parent takes a large part of the
/// time of a quick job.
fn run_worker(mut driver: Driver, receiver: &Mutex<Receiver<QueuedJob>>) {
    let (mut unsent, mut last_sent) = (Vec::new(), Instant::now());
    loop {
        let mut next = receiver.try_lock().ok().and_then(|receiver| receiver.try_recv().ok());
        if next.is_none() || unsent.len() >= BATCH_BYTES || last_sent.elapsed() >= BATCH_DELAY {
            write_stdout(&mem::take(&mut unsent));
            last_sent = Instant::now();
            next = next.or_else(|| receiver.lock().ok()?.recv().ok());
        }
        let Some(QueuedJob { handle, charts, job }) = next else { return };
        encode(
            &EngineReply::Done { job: handle.id, outcome: driver.run(&job, &charts, &handle) },
            &mut unsent,
        );
    }
}

fn report_stalls(detectors: &[Arc<StallDetector>]) {
    loop {
        thread::sleep(STALL_POLL);
        for (job, failure) in detectors.iter().filter_map(|detector| detector.poll(Instant::now())) {
            send(&EngineReply::Stalled { job, failure });
        }
    }
}

fn report_progress(job: u64, bars_done: usize, bars: usize) {
    send(&EngineReply::Progress { job, bars_done, bars });
}

fn send(reply: &EngineReply) {
    let mut bytes = Vec::new();
    encode(reply, &mut bytes);
    write_stdout(&bytes);
}

fn encode(reply: &EngineReply, bytes: &mut Vec<u8>) {
    reply.write(bytes).expect("plain data always encodes");
}

fn write_stdout(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    if stdout.write_all(bytes).and_then(|()| stdout.flush()).is_err() {
        process::exit(1);
    }
}
