//! Signals: the series that depend only on the bars and the inputs. They are computed ahead of the script, a block
//! of bars at a time, and the script reads them as [columns](super::columns).
//!
//! Before the first bar, generated code describes its signals to a [`Graph`]. The inputs are known by then, so equal
//! signals become one, and those that the inputs switch off are dropped. `schedule` puts the rest in order, and
//! `sharing` replays those that another job of a sweep has recorded. `batch` records flags for many jobs at once.
//!
//! A kernel computes one signal for a block. `operators`, `windows` and `recurrences` hold the basic ones, and
//! `indicators` makes `ta.*` from them. Anything else runs as compiled code, in `loops` and `requests`. Every signal
//! has the same bits as the built-in that it stands for, when that is called on every bar.

mod bars;
mod batch;
mod crosses;
mod extremes;
mod graph;
mod indicators;
mod kernel;
mod loops;
mod operators;
mod recurrences;
mod requests;
mod schedule;
mod script;
mod sharing;
mod times;
mod windows;

pub(crate) use batch::prepare_flags;
pub use graph::{Graph, Signal};
pub use script::with_signals;
