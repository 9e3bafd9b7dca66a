//! Starts a script's live run, and brings it to where a journal ends.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use pineforge_backtest::build::CompiledProgram;
use pineforge_backtest::{CheckedScript, ProgramSession, RunSpec};
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_base::format::Clock;
use pineforge_base::task::Task;
use pineforge_runtime::engine::Job;
use pineforge_runtime::engine::live::{
    Fingerprint, LiveNotice, LiveOptions, LiveState, LiveStep, PackedUpdates, WarmUpFacts,
};
use pineforge_runtime::engine::protocol::LiveRequest;
use pineforge_runtime::market::Market;

use crate::journal::{JournalReader, Record};

/// The script replays one batch of updates while the next is read.
const BATCH_BYTES: usize = 1 << 20;

/// A compiled script in a live run.
pub struct LiveProgram {
    session: ProgramSession,
    script: Arc<CheckedScript>,
    /// The state of each leg after the last update that did not fail.
    pub states: Vec<LiveState>,
    /// The warnings of the warm-up and of a replay, each with its leg.
    pub notices: Vec<(usize, LiveNotice)>,
    pub warm_up: WarmUpFacts,
}

/// Returns the job of a live run over `bars` bars, of which `history_bars` were history. Its first bar stays fixed,
/// whatever `calc_bars_count` says later.
pub fn live_job(spec: &RunSpec, history_bars: usize, bars: usize) -> Job {
    let mut job = spec.job.clone();
    // Each of several legs counts its own bars.
    if job.portfolio.as_ref().is_some_and(|portfolio| portfolio.legs.len() > 1) {
        return job;
    }
    let count = mem::take(&mut job.settings.calc_bars_count) as usize;
    Job { bars: Some(if count == 0 { 0 } else { history_bars.saturating_sub(count) }..bars), ..job }
}

impl LiveProgram {
    /// Starts the script, which warms up meanwhile. Call [`Self::replay`] or [`Self::finish_warm_up`] next.
    pub fn start(
        spec: &RunSpec,
        program: &CompiledProgram,
        history: Market,
        options: Vec<LiveOptions>,
    ) -> Result<Self> {
        let mut session = ProgramSession::start_live(program, &history)?;
        let job = Box::new(live_job(spec, history.chart.bars.len(), history.chart.bars.len()));
        session.send_live(LiveRequest::Start { history: Arc::new(history), job, options })?;
        Ok(Self {
            session,
            script: spec.script.clone(),
            states: Vec::new(),
            notices: Vec::new(),
            warm_up: WarmUpFacts::default(),
        })
    }

    pub fn finish_warm_up(&mut self, task: &Task) -> Result<()> {
        self.receive_silently(task).map(drop)
    }

    /// Applies packed `updates`. If the script fails, the step holds what came before, and the error comes with it.
    pub fn advance(&mut self, updates: Vec<u8>, task: &Task) -> Result<(LiveStep, Option<Error>)> {
        self.session.send_live(LiveRequest::Advance { updates: PackedUpdates(updates), is_replay: false })?;
        self.receive(task)
    }

    fn receive(&mut self, task: &Task) -> Result<(LiveStep, Option<Error>)> {
        let mut step = self.session.receive_live(task)?;
        if !step.states.is_empty() {
            self.states = mem::take(&mut step.states);
        }
        let failure = step.failure.take().map(|failure| self.session.failure_to_error(&self.script, failure));
        Ok((step, failure))
    }

    fn receive_silently(&mut self, task: &Task) -> Result<Vec<Fingerprint>> {
        let (step, failure) = self.receive(task)?;
        self.notices.extend(step.notices);
        if let Some(facts) = step.warm_up {
            self.warm_up = facts;
        }
        failure.map_or(Ok(step.fingerprints), Err)
    }

    /// Applies the journal's updates, and checks that they give its events. `visit` sees each record too.
    pub fn replay(
        &mut self,
        journal: &mut JournalReader,
        task: &Task,
        visit: &mut dyn FnMut(Record),
    ) -> Result<()> {
        let (mut batch, mut expected, mut given) = (Vec::new(), VecDeque::new(), VecDeque::new());
        let mut send = |batch: Vec<u8>, given: &mut VecDeque<_>| {
            self.session
                .send_live(LiveRequest::Advance { updates: PackedUpdates(batch), is_replay: true })?;
            // This is the answer to the request before.
            self.receive_silently(task).map(|fingerprints| given.extend(fingerprints))
        };
        journal.read_to_end(&mut |record| {
            visit(record);
            match record {
                Record::Updates(updates) => batch.extend_from_slice(updates),
                Record::Event { fingerprint, .. } => expected.push_back(fingerprint),
                _ => {}
            }
            if batch.len() >= BATCH_BYTES {
                send(mem::replace(&mut batch, Vec::with_capacity(BATCH_BYTES)), &mut given)?;
                drop_equal(&mut expected, &mut given);
            }
            Ok(())
        })?;
        send(batch, &mut given)?;
        given.extend(self.receive_silently(task)?);
        drop_equal(&mut expected, &mut given);
        match expected.front().into_iter().chain(given.front()).map(|fingerprint| fingerprint.time).min() {
            Some(time) => Err(mismatch(journal, &journal.run.market.description.clock(), time)),
            None => Ok(()),
        }
    }
}

fn drop_equal(expected: &mut VecDeque<Fingerprint>, given: &mut VecDeque<Fingerprint>) {
    let equal = expected.iter().zip(&*given).take_while(|(expected, given)| expected == given).count();
    expected.drain(..equal);
    given.drain(..equal);
}

fn mismatch(journal: &JournalReader, clock: &Clock, time: i64) -> Error {
    let message = format!(
        "the script no longer gives the events in {}, from the bar of {} on",
        journal.path().display(),
        clock.zoned(time)
    );
    let hint = format!(
        "pineforge {} started it: go on with the release and the holidays that wrote it, or check your position and \
         start a new journal",
        journal.run.release
    );
    Error::new(ErrorKind::Run, "journal_mismatch", message).arg("time", time.to_string()).hint(hint)
}
