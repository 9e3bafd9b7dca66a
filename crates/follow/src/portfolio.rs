//! Orders the closed bars of a portfolio's legs into instants.
//!
//! An instant is the earliest close among the bars that have come. It runs once each leg whose calendar has a bar by then
//! has given that bar or a later one, or the wait is over. A bar that comes after its instant makes one of its own.

use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use pineforge_base::error::Result;
use pineforge_data::bars::cells::format_time;
use pineforge_runtime::engine::live::MAX_LEG_SILENCE;
use pineforge_runtime::market::Update;

use super::leg::FollowedLeg;
use super::merge::MAX_BATCH;
use super::shared_file::SharedFile;
use super::{Arrival, LegSource, PortfolioTail, WAIT_INTERVAL};

const MAX_NAMED_LEGS: usize = 10;
/// Each look at a leg takes a moment, so more legs are looked at less often.
const PAUSE_PER_LEG: Duration = Duration::from_micros(100);
const MAX_PAUSE: Duration = Duration::from_millis(100);

/// The source of a live portfolio's updates. Dropping it stops its threads.
pub struct PortfolioFollower {
    legs: Vec<FollowedLeg>,
    shared_files: Vec<SharedFile>,
    feed_wait: Duration,
    /// The latest instant that has run.
    latest: i64,
    is_caught_up: bool,
    notices: Vec<String>,
    ready: VecDeque<Result<Arrival>>,
}

impl PortfolioFollower {
    /// Starts to follow. An instant waits `feed_wait` for a leg that is due.
    pub fn start(sources: Vec<LegSource>, tail: PortfolioTail, feed_wait: Duration) -> Result<Self> {
        let legs = sources.into_iter().zip(tail.legs).map(|(source, tail)| FollowedLeg::start(source, tail));
        let legs: Vec<_> = legs.collect::<Result<_>>()?;
        let closes = legs.iter().map(|leg| leg.chart.schedule.close(leg.chart.last_open));
        Ok(Self {
            shared_files: SharedFile::list(&legs),
            feed_wait,
            latest: closes.max().unwrap_or(i64::MIN),
            is_caught_up: false,
            notices: Vec::new(),
            ready: VecDeque::new(),
            legs,
        })
    }

    /// Like [`Follower::next`](super::Follower::next). Updates come in whole instants.
    pub fn next(&mut self, timeout: Duration) -> Result<Option<Arrival>> {
        let (started, pause) =
            (Instant::now(), (PAUSE_PER_LEG * self.legs.len() as u32).clamp(WAIT_INTERVAL, MAX_PAUSE));
        loop {
            if self.ready.is_empty() {
                let mut updates = Vec::new();
                let outcome = self.release_instants(&mut updates);
                self.ready.extend(self.notices.drain(..).map(|text| Ok(Arrival::Notice(text))));
                self.ready.extend((!updates.is_empty()).then_some(Ok(Arrival::Updates(updates))));
                self.ready.extend(outcome.err().map(Err));
            }
            match self.ready.pop_front().or_else(|| self.milestone().map(Ok)) {
                None if started.elapsed() < timeout => thread::sleep(pause),
                arrival => return arrival.transpose(),
            }
        }
    }

    /// Returns `CaughtUp` or `End`, once the bars before it have been delivered.
    fn milestone(&mut self) -> Option<Arrival> {
        let all = |is_done: fn(&FollowedLeg) -> bool| {
            self.legs.iter().all(|leg| leg.arrived_close.is_none() && is_done(leg))
        };
        if self.is_caught_up {
            return all(|leg| leg.end.is_some()).then_some(Arrival::End);
        }
        self.is_caught_up = all(|leg| leg.is_caught_up);
        self.is_caught_up.then_some(Arrival::CaughtUp)
    }

    fn release_instants(&mut self, updates: &mut Vec<Update>) -> Result<()> {
        for file in &mut self.shared_files {
            self.notices.extend(file.refresh(&mut self.legs));
        }
        while updates.len() < MAX_BATCH {
            self.legs.iter_mut().try_for_each(|leg| leg.poll(&mut self.notices))?;
            let time = self.legs.iter().filter_map(|leg| leg.arrived_close).min();
            let Some(time) = time.filter(|&time| !self.must_wait(time)) else { break };
            self.report_missing_and_late(time);
            for (index, leg) in (0..).zip(&mut self.legs).filter(|(_, leg)| leg.arrived_close == Some(time)) {
                updates.push(Update::Leg(index));
                leg.release(updates);
            }
            updates.push(Update::Instant(time));
            self.latest = self.latest.max(time);
        }
        Ok(())
    }

    /// Every instant waits for a silent leg, which may only have had a holiday. The wait counts from the arrival of the
    /// other legs' bars, so a backlog waits only once.
    fn must_wait(&self, time: i64) -> bool {
        let missing = || self.legs.iter().filter(|leg| leg.is_missing(time));
        let may_deliver = |leg: &FollowedLeg| leg.end.is_none() && time - leg.due_close <= MAX_LEG_SILENCE;
        let mut involved = self.legs.iter().filter(|leg| leg.arrived_close == Some(time)).chain(missing());
        missing().any(FollowedLeg::is_reading)
            || (missing().any(may_deliver) && involved.any(|leg| leg.arrived_at.elapsed() < self.feed_wait))
    }

    fn report_missing_and_late(&mut self, time: i64) {
        let (mut missing, mut late, is_late) = (Vec::new(), Vec::new(), time <= self.latest);
        for leg in &mut self.legs {
            if leg.arrived_close == Some(time) {
                let is_news = !std::mem::replace(&mut leg.is_reported_late, is_late) && is_late;
                leg.is_reported_missing = false;
                late.extend(is_news.then_some(&*leg.name));
            } else if !is_late
                && leg.is_missing(time)
                && !std::mem::replace(&mut leg.is_reported_missing, true)
            {
                missing.push(&*leg.name);
            }
        }
        if !missing.is_empty() {
            self.notices.push(format!(
                "there is no bar of {} for the close of {}, so the other legs run, and their entries are ranked, \
                 without it until it comes",
                list_names(&missing),
                format_time(time)
            ));
        }
        if !late.is_empty() {
            self.notices.push(format!(
                "the bar of {} for the close of {} came after other legs had run, so it runs late, and its entries \
                 get only the room that those left",
                list_names(&late),
                format_time(time)
            ));
        }
    }
}

/// Lists the names of some legs, or the first of many.
pub fn list_names(names: &[&str]) -> String {
    match names.split_at_checked(MAX_NAMED_LEGS) {
        Some((first, more @ [_, ..])) => format!("{} and {} more", first.join(", "), more.len()),
        _ => names.join(", "),
    }
}
