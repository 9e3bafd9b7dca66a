//! Asks over REST for the candles that the stream has not closed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use pineforge_base::error::Result;
use pineforge_base::task::{Task, TaskEvent, lock};
use pineforge_data::exchange::download::Download;
use pineforge_data::exchange::now_millis;
use pineforge_data::exchange::venues::Paging;

use super::sequence::Reply;
use super::{CANCEL_INTERVAL, CandleEvent, CandleRequest, SharedState};

const MAX_PAUSE: Duration = Duration::from_secs(60);
/// The pause after a ban or a refusal, which asking again would prolong.
const REFUSAL_PAUSE: Duration = Duration::from_secs(300);

pub fn run(shared: &Arc<SharedState>) {
    let CandleRequest { listing, timeframe, once, .. } = &shared.request;
    let is_down = Arc::new(AtomicBool::new(false));
    // The client reports each retry as progress. Only the first of an outage is worth a notice.
    let (listener, was_down) = (shared.clone(), is_down.clone());
    let task = Task::new(move |event| {
        if let TaskEvent::Progress { message, .. } = event
            && !was_down.swap(true, Ordering::Relaxed)
        {
            listener.notice(message);
        }
    });
    let mut download = match Download::new(listing, *timeframe, &task) {
        Ok(download) => download.stopped_by(&shared.task),
        Err(error) => return (shared.listener)(CandleEvent::Failed(error)),
    };
    let mut failures = 0;
    while wait_for_poll(shared) {
        match poll(shared, &mut download) {
            Ok(()) => {
                failures = 0;
                if is_down.swap(false, Ordering::Relaxed) {
                    shared.notice("the exchange answers again");
                }
            }
            Err(error) if *once => return (shared.listener)(CandleEvent::Failed(error)),
            Err(error) => {
                if failures == 0 {
                    is_down.store(true, Ordering::Relaxed);
                    shared.notice(format_args!("{}; it will be asked again", error.message));
                }
                let pause = Duration::from_secs(1 << failures.min(6)).min(MAX_PAUSE);
                shared.sleep(if error.code == "exchange_refused" { REFUSAL_PAUSE } else { pause });
                failures += 1;
                shared.poll_now();
            }
        }
    }
}

/// Returns false if the stream has been dropped.
fn wait_for_poll(shared: &SharedState) -> bool {
    let mut sequence = lock(&shared.sequence);
    while !shared.task.is_cancelled() {
        let wait = sequence.time_to_poll().min(CANCEL_INTERVAL);
        if wait.is_zero() {
            return true;
        }
        sequence = shared.poll_moved.wait_timeout(sequence, wait).unwrap_or_else(PoisonError::into_inner).0;
    }
    false
}

fn poll(shared: &SharedState, download: &mut Download) -> Result<()> {
    let CandleRequest { listing, timeframe, .. } = &shared.request;
    let mut sequence = lock(&shared.sequence);
    let (asked_at, from) = (sequence.start_poll(), sequence.next);
    // Our clock may be behind the exchange's.
    let mut until = now_millis().max(sequence.latest_open()) + 2 * timeframe.millis();
    // Each empty window costs a request, so the later ones are searched only after a long silence.
    if let Paging::Windows(size) = listing.venue.api(listing.category).paging
        && sequence.progress_at.elapsed() < MAX_PAUSE
    {
        until = until.min(from + size * timeframe.millis());
    }
    drop(sequence);
    let candles = download.fetch_earliest(from..until)?;
    let reply = Reply { candles, asked_at, replied_at: download.replied_at() };
    lock(&shared.sequence).add_reply(reply, &shared.listener);
    Ok(())
}
