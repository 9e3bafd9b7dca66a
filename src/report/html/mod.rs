//! Results as web pages. Each is one file that holds its data, its code and its chart library.
//!
//! This module gathers and packs the data. The scripts in `templates/report/` lay it out.

mod landscape;
mod outputs;
mod page;
mod portfolio;
mod research;
mod run;
mod sweep;

use pineforge_backtest::Backtest;
use pineforge_parity::Parity;
use serde_json::json;

pub use page::{HtmlPage, check_name};
pub use research::{lookahead, market, optimization, walk_forward};
pub use run::run;
pub use sweep::SweepPageBuilder;

use crate::report::command;

/// The page of a run that no command line made, so that only the form of its `explain` command is known.
pub fn run_with_general_command(backtest: &Backtest) -> HtmlPage {
    let page = run(backtest);
    if backtest.legs.is_empty() {
        page.with_explain_command("pineforge explain SCRIPT BARS OPTIONS")
    } else {
        page
    }
}

pub fn parity(title: &str, result: &Parity) -> HtmlPage {
    let mut data = json!({"title": title, "parity": result});
    for (name, remarks) in [("causes", &result.causes), ("assumptions", &result.assumptions)] {
        for (index, remark) in remarks.iter().enumerate() {
            data["parity"][name][index]["options"] = json!(command::line(&remark.options));
        }
    }
    page::PARITY.with_data(data)
}
