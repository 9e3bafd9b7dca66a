//! What a live run tells its front end.

use pineforge_backtest::describe_order;
use pineforge_base::error::Result;
use pineforge_base::format::{Clock, plain};
use pineforge_runtime::engine::live::LiveNotice;
use pineforge_runtime::output::LogLevel;
use serde::{Deserialize, Serialize};

use crate::leg::LiveLeg;
use crate::{Event, now_millis};

/// Anything that is not an event, such as an outage or a failed delivery. Journals keep the warnings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    /// When it was given, in Unix milliseconds.
    pub at: i64,
    pub is_warning: bool,
    pub message: String,
}

pub trait Listener: Send + Sync {
    /// Shows events that are safe in the journal. An error ends the run.
    fn events(&self, events: &[Event]) -> Result<()>;

    /// Any thread may call this.
    fn notice(&self, notice: &Notice);
}

impl Notice {
    pub fn warning(message: impl AsRef<str>) -> Self {
        Self { at: now_millis(), is_warning: true, message: plain(message.as_ref()) }
    }

    pub(crate) fn note(message: impl AsRef<str>) -> Self {
        Self { is_warning: false, ..Self::warning(message) }
    }

    pub(crate) fn of_leg(notice: LiveNotice, leg: &LiveLeg) -> Self {
        let notice = Self::of_script(notice, &leg.clock);
        Self { message: plain(&leg.about(&notice.message)), ..notice }
    }

    fn of_script(notice: LiveNotice, clock: &Clock) -> Self {
        match notice {
            LiveNotice::Request(warning) => Self::warning(warning),
            LiveNotice::Log(log) => Self {
                is_warning: log.level == LogLevel::Error,
                ..Self::note(format!(
                    "the script logs, on the bar of {}: {}",
                    clock.zoned(log.time),
                    log.message
                ))
            },
            LiveNotice::Cancelled { time, order, was_signal } => {
                let (bar, order) =
                    (clock.zoned(time), format!("`{}` ({})", order.id, describe_order(&order)));
                if !was_signal {
                    return Self::note(format!("the order {order} was cancelled on the bar of {bar}"));
                }
                Self::warning(format!(
                    "the order {order} was a signal, but the paper account refused, cut or cancelled it on the bar of {bar}; \
                     whoever followed it now holds another position"
                ))
            }
        }
    }
}
