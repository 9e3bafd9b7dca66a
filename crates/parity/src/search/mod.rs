//! Tests guesses about TradingView's setup by running them, since a run takes only milliseconds.
//!
//! `runner` runs a `scenario`. `assume` guesses the settings that an export omits, with `rates` for currencies, and
//! its guesses count towards the verdict. `changes` looks for a setting, or one of the `inputs`, that differed on
//! TradingView, which only explains a difference.

mod assume;
mod changes;
mod inputs;
mod rates;
mod runner;
mod scenario;

pub use assume::{assumptions, complete_instrument, refine_assumptions};
pub use changes::find_causes;
pub use runner::{ScenarioRun, ScenarioRunner};
pub use scenario::{HistoryStart, Scenario};
