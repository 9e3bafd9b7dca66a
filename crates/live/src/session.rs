//! A live run in progress: it takes each arrival through the script, the journal, the webhooks and the front end.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use pineforge_backtest::RunSpec;
use pineforge_base::error::Result;
use pineforge_base::task::Task;
use pineforge_data::market::BarSource;
use pineforge_follow::Arrival;
use pineforge_runtime::broker::PaperAccount;
use pineforge_runtime::engine::live::LiveEvent;
use pineforge_runtime::market::{FeedId, Update};

use crate::journal::{DeliveryState, Journal, Record, from_json, to_json};
use crate::leg::LiveLeg;
use crate::outbox::Outbox;
use crate::replay::LiveProgram;
use crate::run_log::RunLog;
use crate::source::UpdateSource;
use crate::startup::{ResumedRun, StartedRun};
use crate::status::latest_close;
use crate::{Event, Listener, LiveRequest, Notice, Status, now_millis};

pub struct LiveSession {
    spec: RunSpec,
    program: LiveProgram,
    follower: UpdateSource,
    outbox: Outbox,
    log: Arc<RunLog>,
    task: Task,
    run_id: String,
    legs: Rc<[LiveLeg]>,
    /// The number of the next event.
    events: u64,
    /// Each leg's account as the journal has it.
    recorded_accounts: Vec<Option<PaperAccount>>,
    /// How long after its close the latest closed bar came, in milliseconds.
    delay: Option<i64>,
    has_failed: bool,
    pub is_resumed: bool,
    pub streams: bool,
}

/// What one step of a run came to.
#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Nothing,
    Tick,
    ClosedBar,
    /// The bars that were there at the start have all run.
    CaughtUp,
    End,
}

impl LiveSession {
    /// Warms the script up, or replays its journal. Neither sends anything new.
    pub fn start(mut request: LiveRequest, listener: Arc<dyn Listener>, task: &Task) -> Result<Self> {
        let mut legs = request.portfolio.iter().flat_map(|portfolio| &portfolio.legs);
        let follows = request.bars.follow.is_some() || legs.any(|leg| leg.follow.is_some());
        let has_nothing_new = request.bars.once && !follows && request.journal.is_none();
        if !request.sending.receivers()?.is_empty() && has_nothing_new {
            listener.notice(&Notice::warning(
                "without --journal or --follow, every bar is warm-up, so --once posts nothing",
            ));
        }
        request.journal.iter().try_for_each(|path| task.writes(path))?;
        let log = Arc::new(RunLog::new(Journal::open(request.journal.as_deref())?, listener));
        let StartedRun { mut program, id, legs, sources, tail, notices, resumed } =
            request.start(&log.journal, task)?;
        let (streams, legs) = (request.streams(), Rc::<[LiveLeg]>::from(legs));
        let LiveRequest { spec, bars, journal, sending, .. } = request;
        let of_script = program.notices.drain(..).map(|(leg, notice)| Notice::of_leg(notice, &legs[leg]));
        // These would come again at each start, so the journal does not keep them.
        notices.into_iter().chain(of_script).for_each(|notice| log.listener.notice(&notice));

        let outbox = Outbox::start(sending, legs.clone(), log.clone())?;
        if let Some((ResumedRun { summary, requested }, path)) = resumed.as_ref().zip(journal) {
            for json in summary.unshown_events() {
                let event: Event = from_json(&path, json)?;
                let leg = event.leg.and_then(|index| legs.get(index)).unwrap_or(&legs[0]);
                let what = format!("{} ({})", event.id, event.summary(&leg.clock));
                log.tell(&Notice::warning(format!(
                    "{what} may not have been printed before the run stopped"
                )));
            }
            log.journal.append(&[Record::Shown])?;
            outbox.resume(&path, summary, requested)?;
        }
        let mut session = Self {
            spec,
            program,
            follower: tail.follow(sources, bars.feed_wait)?,
            outbox,
            log,
            task: task.clone(),
            run_id: id,
            recorded_accounts: vec![None; legs.len()],
            legs,
            events: resumed.as_ref().map_or(0, |resumed| resumed.summary.events),
            delay: None,
            has_failed: false,
            is_resumed: resumed.is_some(),
            streams,
        };
        session.apply(&[Update::Streams(streams)])?;
        Ok(session)
    }

    pub fn status(&self) -> Status {
        Status { delay_ms: self.delay, ..Status::new(&self.spec, &self.legs, &self.program.states) }
    }

    /// Whether the last bar is older than the greatest age of a signal.
    pub fn is_stale(&self) -> bool {
        let (last, _) = latest_close(&self.legs, &self.program.states);
        self.outbox.is_late(&self.legs[last], self.program.states[last].bar.time, now_millis())
    }

    /// Handles the next arrival, if one comes within `timeout`.
    pub fn step(&mut self, timeout: Duration) -> Result<Progress> {
        let arrival = self.follower.next(timeout);
        let progress =
            arrival.and_then(|arrival| arrival.map_or(Ok(Progress::Nothing), |arrival| self.handle(arrival)));
        self.note_failure(progress)
    }

    /// Runs further closed bars of the chart, or adds those of the feed with this `symbol`.
    pub fn push(&mut self, symbol: Option<&str>, bars: &BarSource) -> Result<()> {
        let arrivals = self.follower.push(symbol, bars)?;
        let outcome = arrivals.into_iter().try_for_each(|arrival| self.handle(arrival).map(drop));
        self.note_failure(outcome)
    }

    /// Ends the run, once what is queued has been delivered. Returns whether all of its posts arrived.
    pub fn finish(self) -> Result<bool> {
        drop((self.follower, self.program));
        let is_delivered = self.outbox.finish(self.task.is_cancelled());
        self.log.journal.sync().map(|()| is_delivered)
    }

    /// Whether an error has ended the run. Bars that [`Self::push`] cannot read do not.
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    fn note_failure<T>(&mut self, outcome: Result<T>) -> Result<T> {
        self.has_failed |= outcome.is_err();
        if let Some(error) = outcome.as_ref().err().filter(|_| !self.task.is_cancelled()) {
            let notice = Notice::warning(format!("the run stopped: {}", error.message));
            self.log.journal.append(&[Record::Notice(&to_json(&notice))]).ok();
        }
        outcome
    }

    fn handle(&mut self, arrival: Arrival) -> Result<Progress> {
        match arrival {
            Arrival::Updates(updates) => return self.apply(&updates),
            Arrival::Notice(text) => self.log.tell(&Notice::warning(text)),
            Arrival::CaughtUp => return Ok(Progress::CaughtUp),
            Arrival::End => return Ok(Progress::End),
        }
        Ok(Progress::Nothing)
    }

    fn apply(&mut self, updates: &[Update]) -> Result<Progress> {
        let (now, mut packed) = (now_millis(), Vec::new());
        Update::Clock(now).pack(&mut packed);
        updates.iter().for_each(|update| update.pack(&mut packed));
        let before: Vec<_> =
            self.program.states.iter().map(|state| (state.bar.time, state.is_closed)).collect();
        let (step, failure) = self.program.advance(packed.clone(), &self.task)?;
        let has_closed_bar = updates
            .iter()
            .any(|update| matches!(update, Update::Bar { is_closed: true, feed: FeedId::Main, .. }));
        if step.had_effect {
            self.publish(&packed[..step.applied_bytes], step.events, has_closed_bar)?;
        }
        step.notices
            .into_iter()
            .for_each(|(leg, notice)| self.log.tell(&Notice::of_leg(notice, &self.legs[leg])));
        let closed = self.program.states.iter().zip(before).zip(&*self.legs);
        let closed =
            closed.filter(|((state, before), _)| state.is_closed && *before != (state.bar.time, true));
        match (failure, closed.map(|((state, _), leg)| leg.schedule.close(state.bar.time)).max()) {
            (Some(error), _) => Err(error),
            (None, Some(close)) => {
                self.delay = Some(now - close);
                Ok(Progress::ClosedBar)
            }
            (None, None) => Ok(Progress::Tick),
        }
    }

    /// Writes the updates to the journal with all that they led to, and only then acts on them.
    fn publish(&mut self, updates: &[u8], events: Vec<LiveEvent>, has_closed_bar: bool) -> Result<()> {
        let (now, journal) = (now_millis(), &self.log.journal);
        let (mut shown, mut details) = (Vec::new(), Vec::new());
        for (number, event) in (self.events..).zip(events) {
            let (fingerprint, leg) = (event.fingerprint(), &self.legs[event.leg]);
            let mut event = Event::new(event, &self.run_id, leg);
            let receivers = self.outbox.address(&mut event, now);
            let json =
                if journal.is_kept() || !receivers.is_empty() { event.to_json() } else { String::new() };
            details.push((number, fingerprint, json, receivers));
            shown.push(event);
        }
        let mut records = vec![Record::Updates(updates)];
        for (number, fingerprint, json, receivers) in &details {
            records.push(Record::Event { fingerprint: *fingerprint, json: json.as_bytes() });
            let queued = |&receiver| Record::Delivery {
                event: *number,
                receiver,
                state: DeliveryState::Queued,
                reason: &[],
            };
            records.extend(receivers.iter().map(queued));
        }
        let mut changed_accounts = Vec::new();
        for ((leg, state), recorded) in (0..).zip(&self.program.states).zip(&mut self.recorded_accounts) {
            if recorded.as_ref() != Some(&state.account) {
                changed_accounts.push((leg, to_json(recorded.insert(state.account.clone()))));
            }
        }
        records.extend(changed_accounts.iter().map(|(leg, json)| Record::Account { leg: *leg, json }));
        journal.append(&records)?;
        self.events += shown.len() as u64;

        // Each delivery syncs the journal itself, as it records its attempt.
        for ((number, _, json, receivers), event) in details.iter().zip(&shown) {
            if !receivers.is_empty() {
                self.outbox.send(*number, event, json, receivers);
            }
        }
        if has_closed_bar || !shown.is_empty() {
            journal.sync()?;
        }
        if !shown.is_empty() {
            self.log.listener.events(&shown)?;
            journal.append(&[Record::Shown])?;
        }
        Ok(())
    }
}
