//! The `main` of a compiled script.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, mem, process, thread};

use super::Job;
use super::charts::Charts;
use super::driver::{self, Driver};
use super::protocol::{Reply, Request, SERVE};
use super::stall::StallDetector;
use crate::script::context::NewScript;
use crate::script::watchdog::{CancellationToken, JobHandle};

/// A long script's state is built on the stack. Only what is used is ever committed.
const STACK_BYTES: usize = 256 << 20;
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
pub fn serve(name: &str, texts: &'static [&'static str], new_script: NewScript) -> ! {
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
    send(&Reply::Ready(name.to_owned()));
    match listen(threads, texts, new_script) {
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
            eprintln!("{error}");
            process::exit(1)
        }
        _ => process::exit(0),
    }
}

fn listen(threads: usize, texts: &'static [&'static str], new_script: NewScript) -> io::Result<()> {
    let (queue, waiting) = mpsc::channel();
    let waiting = Arc::new(Mutex::new(waiting));
    let stall_detectors: Vec<Arc<StallDetector>> = (0..threads.max(1)).map(|_| Arc::default()).collect();
    for stall_detector in stall_detectors.iter().cloned() {
        let waiting = waiting.clone();
        let worker = move || work(Driver::new(texts, new_script, stall_detector), &waiting);
        thread::Builder::new().stack_size(STACK_BYTES).spawn(worker)?;
    }
    thread::Builder::new().spawn(move || report_stalls(&stall_detectors))?;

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
