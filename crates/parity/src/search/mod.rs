//! Tries hypotheses by running them. A run takes milliseconds, so a guess is never left untested.
//!
//! `assume` fills in what an export leaves unsaid, and is part of the verdict. `changes` looks for a
//! setting or an input that differed on TradingView, and only explains it.

mod assume;
mod changes;
mod inputs;
mod rates;
mod runner;
mod scenario;

pub use assume::{assumptions, settle, stated_market};
pub use changes::diagnose;
pub use runner::{Attempt, Bench};
pub use scenario::{Scenario, Start};
