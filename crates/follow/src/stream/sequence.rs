//! Merges streamed and polled candles by their open, and decides which have closed and when to poll.
//!
//! A candle has closed if the exchange flags it so, or if a reply holds a later one. Otherwise two replies must agree
//! on it after its close. Likewise a gap is real only if two replies show it, since one may come from a stale server.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use pineforge_data::bars::cells::format_time;
use pineforge_data::exchange::venues::ExchangeCandle;
use pineforge_data::exchange::{Listing, close_time, now_millis};
use pineforge_runtime::market::{Bar, Timeframe};

use super::{CandleEvent, CandleRequest};

/// The time between two replies that count as agreeing.
const CONFIRMATION_TIME: Duration = Duration::from_secs(2);
/// No server is as stale as this many milliseconds, so replies about older candles need no time between them.
const MAX_STALENESS: i64 = 600_000;
/// The most closed candles that wait behind a gap. REST supplies any that are dropped.
const MAX_WAITING: usize = 5000;

/// The candles of one REST reply, oldest first.
pub struct Reply {
    pub candles: Vec<ExchangeCandle>,
    pub asked_at: Instant,
    /// The exchange's time when it replied.
    pub replied_at: i64,
}

pub struct CandleSequence {
    listing: Listing,
    timeframe: Timeframe,
    has_stream: bool,
    /// The open of the first candle that has not been sent as closed.
    pub next: i64,
    /// The streamed closed candles that came before their turn.
    waiting: BTreeMap<i64, Bar>,
    /// The latest streamed candle that had not closed, and whether it has been sent.
    forming: Option<(Bar, bool)>,
    /// A reply that left a candle in doubt.
    earlier: Option<Reply>,
    /// A reply's moment, and the `next` at which everything that it showed as past has been sent.
    target: Option<(Instant, i64)>,
    /// Whether the next reply is the first since the start, or since the run wanted a poll.
    is_first_reply: bool,
    pub is_poll_due: bool,
    /// The moment from which the run wants a poll.
    pub wanted_poll: Option<Instant>,
    polled_at: Option<Instant>,
    pub progress_at: Instant,
}

impl CandleSequence {
    pub fn new(request: &CandleRequest, has_stream: bool) -> Self {
        Self {
            listing: request.listing.clone(),
            timeframe: request.timeframe,
            has_stream,
            next: request.from,
            waiting: BTreeMap::new(),
            forming: None,
            earlier: None,
            target: None,
            is_first_reply: true,
            is_poll_due: !has_stream,
            wanted_poll: None,
            polled_at: None,
            progress_at: Instant::now(),
        }
    }

    pub fn add_streamed(
        &mut self,
        ExchangeCandle { bar, is_forming }: ExchangeCandle,
        send: &dyn Fn(CandleEvent),
    ) {
        let had_gap = self.has_gap();
        if bar.time < self.next {
            return;
        } else if !is_forming {
            if self.waiting.len() < MAX_WAITING || bar.time == self.next {
                self.waiting.entry(bar.time).or_insert(bar);
            }
        } else if self.forming.is_none_or(|(earlier, _)| is_later(&bar, &earlier)) {
            self.forming = Some((bar, false));
        }
        self.send_ready(Vec::new(), send);
        if self.has_gap() && !had_gap {
            (self.is_poll_due, self.progress_at) = (true, Instant::now());
        }
    }

    pub fn add_reply(&mut self, reply: Reply, send: &dyn Fn(CandleEvent)) {
        let api = self.listing.venue.api(self.listing.category);
        let (mut closed, mut is_in_doubt) = (Vec::new(), false);
        for (index, &ExchangeCandle { bar, is_forming }) in reply.candles.iter().enumerate() {
            self.take_waiting(&mut closed);
            if bar.time < self.next {
                continue;
            }
            let close = close_time(bar.time, self.timeframe);
            let earlier = self.earlier.as_ref().filter(|earlier| is_long_before(earlier, &reply, close));
            // The earlier reply's first candle from `next` on shows whether it had the same gap.
            let first =
                earlier.and_then(|earlier| earlier.candles.iter().find(|old| old.bar.time >= self.next));
            if bar.time > self.next {
                if first.is_none_or(|old| old.bar.time != bar.time) {
                    is_in_doubt = true;
                    break;
                }
                // An exchange without a stream leaves out every period without trades.
                if api.stream.is_some() {
                    let [from, to] = [self.next, bar.time].map(format_time);
                    send(CandleEvent::Notice(format!("{} has no bars from {from} to {to}", self.listing)));
                }
                // Candles that the stream has closed are real, even if REST lacks them.
                let later = self.waiting.split_off(&bar.time);
                closed.extend(std::mem::replace(&mut self.waiting, later).into_values());
                self.next = bar.time;
            }
            let is_confirmed = earlier.is_some_and(|earlier| earlier.replied_at > close)
                && first.is_some_and(|old| old.bar == bar);
            if !(index + 1 < reply.candles.len() || if api.flags_closed { !is_forming } else { is_confirmed })
            {
                is_in_doubt = reply.replied_at >= close;
                break;
            }
            closed.push(bar);
            self.next = close;
        }
        // A long run of candles may have been cut short, and a first reply that lacks a past candle may be stale.
        let is_first = std::mem::take(&mut self.is_first_reply);
        if closed.len() >= 100 || is_first && close_time(self.next, self.timeframe) <= reply.replied_at {
            self.is_poll_due = true;
        } else if self.target.is_none() {
            let mut closes = reply.candles.iter().map(|candle| close_time(candle.bar.time, self.timeframe));
            let past = closes.rfind(|&close| close <= reply.replied_at).filter(|_| is_in_doubt);
            self.target = Some((reply.asked_at, self.latest_open().max(past.unwrap_or(i64::MIN))));
        }
        self.polled_at = Some(reply.asked_at);
        let close = close_time(self.next, self.timeframe);
        if !is_in_doubt {
            self.earlier = None;
        } else if self.earlier.as_ref().is_none_or(|earlier| is_long_before(earlier, &reply, close)) {
            self.earlier = Some(reply);
        }
        self.send_ready(closed, send);
    }

    /// Returns how long to wait before the next poll. The longer a candle has been overdue, the rarer polls become.
    pub fn time_to_poll(&self) -> Duration {
        let until = |time: Instant| time.saturating_duration_since(Instant::now());
        if self.is_poll_due {
            return Duration::ZERO;
        }
        // The first poll waits for the subscription, so that nothing can close unseen between the two.
        let Some(polled_at) = self.polled_at else { return until(self.progress_at + Duration::from_secs(2)) };
        let grace = if self.has_stream { 3000 } else { 200 };
        let overdue = now_millis() - close_time(self.next, self.timeframe) - grace;
        let overdue_time = Duration::from_millis(overdue.unsigned_abs());
        let wait = if overdue < 0 && !self.has_gap() && self.earlier.is_none() && self.target.is_none() {
            overdue_time
        } else {
            let pause = self.progress_at.elapsed().min(overdue_time) / 4;
            until(
                polled_at.max(self.progress_at)
                    + pause.clamp(Duration::from_millis(100), Duration::from_secs(5)),
            )
        };
        self.wanted_poll.map_or(wait, |time| wait.min(until(time)))
    }

    /// Notes that a poll begins, and returns its moment.
    pub fn start_poll(&mut self) -> Instant {
        let now = Instant::now();
        self.is_poll_due = false;
        if self.wanted_poll.take_if(|time| *time <= now).is_some() {
            (self.target, self.is_first_reply) = (None, true);
        }
        now
    }

    /// The open of the latest candle that the stream has shown, or else of the next one.
    pub fn latest_open(&self) -> i64 {
        let streamed = self.waiting.keys().next_back().copied().max(self.forming.map(|(bar, _)| bar.time));
        self.next.max(streamed.unwrap_or(i64::MIN))
    }

    fn has_gap(&self) -> bool {
        self.latest_open() > self.next
    }

    fn take_waiting(&mut self, closed: &mut Vec<Bar>) {
        while let Some(entry) = self.waiting.first_entry().filter(|entry| *entry.key() <= self.next) {
            let bar = entry.remove();
            if bar.time == self.next {
                closed.push(bar);
                self.next = close_time(bar.time, self.timeframe);
            }
        }
    }

    fn send_ready(&mut self, mut closed: Vec<Bar>, send: &dyn Fn(CandleEvent)) {
        self.take_waiting(&mut closed);
        if !closed.is_empty() {
            self.progress_at = Instant::now();
            send(CandleEvent::Closed(closed));
        }
        if let Some((asked_at, _)) = self.target.take_if(|(_, next)| self.next >= *next) {
            send(CandleEvent::Current(asked_at));
        }
        if let Some((bar, is_sent @ false)) = &mut self.forming
            && bar.time == self.next
        {
            *is_sent = true;
            send(CandleEvent::Forming(*bar));
        }
    }
}

/// Whether a forming candle is news after `earlier`. Its volume and its range can only grow.
fn is_later(bar: &Bar, earlier: &Bar) -> bool {
    let has_grown = bar.volume >= earlier.volume && bar.high >= earlier.high && bar.low <= earlier.low;
    bar.time > earlier.time || bar.time == earlier.time && has_grown && bar != earlier
}

/// Whether two replies are far enough apart to confirm a candle that closes at `close`.
fn is_long_before(earlier: &Reply, reply: &Reply, close: i64) -> bool {
    reply.replied_at - close > MAX_STALENESS || reply.asked_at >= earlier.asked_at + CONFIRMATION_TIME
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    const MINUTE: i64 = 60_000;

    /// Gives a sequence replies as `(second, [(minute, price)])`, and returns the closed candles after each.
    fn closed_after(replies: &[(u64, &[(i64, f64)])]) -> Vec<Vec<(i64, f64)>> {
        let (listing, start) = (Listing::parse("BYBIT:ABCUSDT").unwrap(), Instant::now());
        let request = CandleRequest { listing, timeframe: Timeframe::Minutes(1), from: 0, once: false };
        let mut sequence = CandleSequence::new(&request, true);
        let add = |&(second, candles): &(u64, &[(i64, f64)])| {
            let candle = |&(minute, price)| ExchangeCandle {
                bar: Bar::flat(minute * MINUTE, price),
                is_forming: false,
            };
            let (candles, closed) = (candles.iter().map(candle).collect(), RefCell::new(Vec::new()));
            let reply = Reply {
                candles,
                asked_at: start + Duration::from_secs(second),
                replied_at: second as i64 * 1000,
            };
            sequence.add_reply(reply, &|event| {
                if let CandleEvent::Closed(bars) = event {
                    closed.borrow_mut().extend(bars.iter().map(|bar| (bar.time / MINUTE, bar.close)));
                }
            });
            closed.into_inner()
        };
        replies.iter().map(add).collect()
    }

    #[test]
    fn a_last_candle_closes_only_when_two_replies_after_its_close_agree() {
        let closed = closed_after(&[
            (50, &[(0, 1.0)]),
            (61, &[(0, 1.0)]),
            (62, &[(0, 1.0)]),
            (63, &[(0, 2.0)]),
            (65, &[(0, 2.0)]),
        ]);
        assert_eq!(closed, [vec![], vec![], vec![], vec![], vec![(0, 2.0)]]);
        assert_eq!(closed_after(&[(60, &[(0, 1.0), (1, 2.0)])]), [[(0, 1.0)]]);
    }

    #[test]
    fn a_gap_is_real_only_in_two_replies() {
        let with_gap = &[(1, 2.0), (2, 3.0)];
        assert_eq!(closed_after(&[(130, with_gap), (133, with_gap)]), [vec![], vec![(1, 2.0)]]);
        let filled = closed_after(&[(130, with_gap), (133, &[(0, 1.0), (1, 2.0), (2, 3.0)])]);
        assert_eq!(filled, [vec![], vec![(0, 1.0), (1, 2.0)]]);
    }
}
