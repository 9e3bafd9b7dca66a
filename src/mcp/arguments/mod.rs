//! Groups of arguments that several tools share, by `#[serde(flatten)]`.

mod backtest;
mod page;
mod run;
mod script;

pub use backtest::BacktestArgs;
pub use page::PageArgs;
pub use run::{OverrideArgs, RunArgs, as_list};
pub use script::{ScriptArgs, load_script};
