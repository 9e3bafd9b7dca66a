//! Runs a script on live bars, keeps its journal, and delivers its signals.
//!
//! # The path of one update
//!
//! 1. `pineforge_follow` turns a file, a pipe or an exchange into updates.
//! 2. [`LiveSession`] sends them to the compiled script, which answers with what they led to.
//! 3. Each order, fill and alert becomes an [`Event`]. The `journal` gets the updates and their events in one write.
//! 4. Only then does the `outbox` pass the signals to [`delivery`], and the [`Listener`] get the events.
//!
//! A portfolio takes the same path, with its updates grouped into instants. Any other run counts as one `leg`.
//!
//! A script's state is never stored. A restart gives the script the journal's updates again, and checks that they
//! lead to the same events (`replay`). [`Status`] and [`PaperReport`] read a journal, even while its run goes on.

pub mod delivery;
mod event;
mod journal;
mod leg;
mod max_age;
mod notice;
mod outbox;
mod placeholders;
mod post_marks;
mod replay;
mod report;
mod run_log;
mod sending;
mod session;
mod source;
mod start_notices;
mod startup;
mod status;

pub use event::{Event, EventKind};
pub use journal::for_each_event;
pub use max_age::MaxAge;
pub use notice::{Listener, Notice};
use pineforge_data::exchange::now_millis;
pub use report::{PaperReport, TradeDifference};
pub use sending::{Body, Sending, SendingOptions};
pub use session::{LiveSession, Progress};
pub use startup::LiveRequest;
pub use status::{Holding, JournalStatus, Status};
