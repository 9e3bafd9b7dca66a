//! Results as web pages. Each is one file that holds its data, its code and its chart library.
//!
//! This side gathers and packs the data. The scripts in `templates/report/` lay it out.

mod columns;
mod landscape;
mod outputs;
mod page;
mod research;
mod run;
mod sweep;

use pineforge_parity::Parity;
use serde_json::json;

pub use page::{Page, check_name};
pub use research::{lookahead, market, optimization, walk_forward};
pub use run::run;
pub use sweep::Survey;

use crate::report::command;

pub fn parity(title: &str, found: &Parity) -> Page {
    let mut data = json!({"title": title, "parity": found});
    for (name, remarks) in [("causes", &found.causes), ("assumptions", &found.assumptions)] {
        for (place, remark) in remarks.iter().enumerate() {
            data["parity"][name][place]["options"] = json!(command::line(&remark.options));
        }
    }
    page::PARITY.with(data)
}
