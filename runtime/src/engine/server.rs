//! The `main` of a compiled script.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, hint, mem, process, thread};

use super::Job;
use super::charts::ChartCache;
use super::driver::{self, CompiledScript, Driver};
use super::protocol::{EngineReply, EngineRequest, LiveRequest, NO_THREAD, SERVE};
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
const REPLY_BYTES: usize = 32 << 10;
const REPLY_DELAY: Duration = Duration::from_millis(20);
const STALL_POLL: Duration = Duration::from_millis(250);
/// The most jobs whose flags are computed together.
const MAX_BATCH_JOBS: usize = 256;
/// On fewer bars, describing each job's signals twice costs more than computing the flags together saves.
const MIN_BARS_TO_PREPARE: usize = 16_000;

/// Consecutive jobs with their ids.
struct JobBatch {
    jobs: Vec<(u64, Job)>,
    charts: ChartCache,
    cancellation: CancellationToken,
}

enum Work {
    Prepare(Arc<JobBatch>),
    /// Runs the batch's job at this position.
    Run(Arc<JobBatch>, usize),
    Live(LiveRequest, CancellationToken),
}

impl JobBatch {
    fn is_worth_preparing(&self) -> bool {
        let [(_, job), _, ..] = &self.jobs[..] else { return false };
        let bars = job.bars.as_ref().map_or(self.charts.market.chart.bars.len(), |bars| bars.len());
        bars >= MIN_BARS_TO_PREPARE && job.portfolio.is_none()
    }

    fn handle(&self, position: usize) -> JobHandle {
        JobHandle { id: self.jobs[position].0, cancellation: self.cancellation.clone(), report_progress }
    }
}

/// Serves one script.
pub fn serve(
    name: &str,
    texts: &'static [&'static str],
    state_sizes: &'static [usize],
    new_script: NewScript,
) -> ! {
    serve_scripts(name, &[CompiledScript { texts, state_sizes, new_script }])
}

/// Runs the jobs that arrive on stdin, and exits when it closes, as it does if the parent dies. Only the legs of a
/// portfolio use the scripts after the first.
pub fn serve_scripts(name: &str, scripts: &[CompiledScript]) -> ! {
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
    let state_bytes =
        scripts.iter().flat_map(|script| script.state_sizes).sum::<usize>().saturating_mul(STATE_COPIES);
    let stack_bytes = BASE_STACK_BYTES.saturating_add(state_bytes).min(MAX_STACK_BYTES);
    let queue = start_workers(threads, stack_bytes, scripts).unwrap_or_else(|error| {
        eprintln!("{NO_THREAD}: {error}");
        process::exit(1)
    });
    send(&EngineReply::Ready(name.to_owned()));
    match listen(&queue, threads.max(1)) {
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
            eprintln!("{error}");
            process::exit(1)
        }
        _ => process::exit(0),
    }
}

/// Starts as many workers as the system allows, from one up to `threads`, and returns their queue.
fn start_workers(threads: usize, stack_bytes: usize, scripts: &[CompiledScript]) -> io::Result<Sender<Work>> {
    let stall_detectors: Vec<Arc<StallDetector>> = (0..threads.max(1)).map(|_| Arc::default()).collect();
    let polled = stall_detectors.clone();
    thread::Builder::new().spawn(move || report_stalls(&polled))?;

    let (queue, receiver) = mpsc::channel();
    let receiver = Arc::new(Mutex::new(receiver));
    for (started, stall_detector) in stall_detectors.into_iter().enumerate() {
        if started > 0 && !can_reserve(stack_bytes + MIN_FREE_ADDRESS_SPACE) {
            break;
        }
        let (receiver, scripts) = (receiver.clone(), scripts.to_vec());
        let worker = move || run_worker(Driver::new(scripts, stall_detector), &receiver);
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

fn listen(queue: &Sender<Work>, threads: usize) -> io::Result<()> {
    let (mut stdin, mut loaded) = (io::stdin().lock(), None::<ChartCache>);
    let (cancellations, mut legs) = (Arc::new(AtomicU64::new(0)), Vec::new());
    loop {
        match EngineRequest::read(&mut stdin)? {
            EngineRequest::LoadLeg(market) => legs.push(market),
            EngineRequest::Load(mut market) => {
                if let Some(portfolio) = &mut Arc::make_mut(&mut market).portfolio {
                    Arc::make_mut(portfolio).legs.append(&mut legs);
                }
                loaded = Some(match loaded {
                    Some(earlier) => earlier.followed_by(market),
                    None => ChartCache::new(market),
                });
            }
            EngineRequest::Run(jobs) => {
                let charts =
                    loaded.as_ref().ok_or_else(|| io::Error::other("a job came before any market"))?;
                let work = divide_work(jobs, threads, charts, &CancellationToken::new(&cancellations));
                work.into_iter().try_for_each(|work| queue.send(work)).map_err(io::Error::other)?;
            }
            EngineRequest::Cancel => _ = cancellations.fetch_add(1, Ordering::Relaxed),
            EngineRequest::Live(request) => queue
                .send(Work::Live(request, CancellationToken::new(&cancellations)))
                .map_err(io::Error::other)?,
        }
    }
}

/// Divides `jobs` into batches. The threads prepare one batch each, then run those batches' jobs in order, and so on.
fn divide_work(
    jobs: Vec<(u64, Job)>,
    threads: usize,
    charts: &ChartCache,
    cancellation: &CancellationToken,
) -> Vec<Work> {
    let size = jobs.len().div_ceil(threads).min(MAX_BATCH_JOBS);
    let (mut jobs, mut work) = (jobs.into_iter(), Vec::new());
    while jobs.len() > 0 {
        let mut runs = Vec::new();
        for _ in 0..threads.min(jobs.len().div_ceil(size)) {
            let (jobs, cancellation) = (jobs.by_ref().take(size).collect(), cancellation.clone());
            let batch = Arc::new(JobBatch { jobs, charts: charts.for_batch(), cancellation });
            runs.extend((0..batch.jobs.len()).map(|position| Work::Run(batch.clone(), position)));
            work.extend(batch.is_worth_preparing().then_some(Work::Prepare(batch)));
        }
        work.append(&mut runs);
    }
    work
}

/// Runs jobs from the queue. Replies are sent in batches, since waking the parent takes a large part of the
/// time of a quick job.
fn run_worker(mut driver: Driver, receiver: &Mutex<Receiver<Work>>) {
    let (mut unsent, mut last_sent) = (Vec::new(), Instant::now());
    loop {
        let mut next = receiver.try_lock().ok().and_then(|receiver| receiver.try_recv().ok());
        if next.is_none() || unsent.len() >= REPLY_BYTES || last_sent.elapsed() >= REPLY_DELAY {
            write_stdout(&mem::take(&mut unsent));
            last_sent = Instant::now();
            next = next.or_else(|| receiver.lock().ok()?.recv().ok());
        }
        match next {
            Some(Work::Prepare(batch)) => driver.prepare(&batch.jobs, &batch.charts, &batch.handle(0)),
            Some(Work::Run(batch, position)) => {
                let (id, job) = &batch.jobs[position];
                let outcome = driver.run(job, &batch.charts, &batch.handle(position));
                encode(&EngineReply::Done { job: *id, outcome }, &mut unsent);
            }
            Some(Work::Live(request, cancellation)) => {
                let handle = JobHandle { id: 0, cancellation, report_progress };
                let step = match request {
                    LiveRequest::Start { history, job, options } => {
                        driver.start_live(*job, &options, history, &handle)
                    }
                    LiveRequest::Advance { updates, is_replay } => {
                        driver.advance_live(&updates.0, is_replay, &handle)
                    }
                };
                encode(&EngineReply::Live(Box::new(step)), &mut unsent);
            }
            None => return,
        }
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
