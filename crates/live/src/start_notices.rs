//! The warnings that a run gives as it starts.

use pineforge_base::format::{count, date_time};
use pineforge_follow::{LegSource, list_names};
use pineforge_runtime::market::Instrument;

use crate::{Notice, Status};

/// Holidays are learnt from days without bars, so those to come are known only if the user lists them.
pub fn unknown_holidays(instrument: &Instrument, last_bar: i64) -> Option<Notice> {
    let today = date_time(last_bar);
    (instrument.session != "24x7" && instrument.holidays.iter().all(|holiday| *holiday < today)).then(|| {
        Notice::warning(
            "no coming holiday or half day of this market is known, so around one, a requested day, week or month \
             closes a bar later than in a backtest, and signals grow old too soon; list them as `holidays` and \
             `half_days` with --syminfo",
        )
    })
}

pub fn refusals_ahead(refused: u64) -> Option<Notice> {
    (refused > 0).then(|| {
        Notice::warning(format!(
            "in the warm-up, {} lacked margin or capital at the fill; with closed bars, such an order has been signalled by then, \
             so lower `default_qty_value`",
            count(refused, "order")
        ))
    })
}

pub fn legs_behind(status: &Status) -> Option<Notice> {
    let names: Vec<_> =
        status.legs.iter().filter(|leg| leg.is_behind == Some(true)).map(|leg| &*leg.symbol).collect();
    (!names.is_empty()).then(|| {
        Notice::warning(format!(
            "the bars of {} end before the other legs', so the warm-up ranked its last entries without them",
            list_names(&names)
        ))
    })
}

pub fn legs_without_source(sources: &[LegSource]) -> Option<Notice> {
    let names: Vec<_> = sources.iter().filter(|leg| leg.bars.is_none()).map(|leg| &*leg.name).collect();
    (!names.is_empty()).then(|| {
        Notice::warning(format!(
            "there are no longer any bars of {}; such a leg keeps its position, and goes on at a start that finds them",
            list_names(&names)
        ))
    })
}
