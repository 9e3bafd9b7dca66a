//! The `barstate.*` variables. In a backtest every bar is historical, new and confirmed.

use super::context::Context;

/// Where a live run stands. The default is a backtest's.
#[derive(Clone, Copy, Default)]
pub struct BarState {
    pub is_realtime: bool,
    /// Whether the script has already run on a tick of the chart's bar.
    pub has_run: bool,
    /// Whether the script is running on a tick, and so the chart's bar has not closed.
    pub is_tick: bool,
    /// Whether the market was open when the warm-up ended, so that its last bar is not the chart's last.
    pub starts_open: bool,
}

#[inline]
pub fn is_realtime(cx: &mut Context) -> bool {
    cx.requests.note_bar_state_read();
    cx.bar_state.is_realtime
}

#[inline]
pub fn is_confirmed(cx: &mut Context) -> bool {
    !(is_realtime(cx) && cx.frame.is_preview)
}

#[inline]
pub fn is_new(cx: &Context) -> bool {
    !cx.bar_state.has_run
}

#[inline]
pub fn is_last(cx: &Context) -> bool {
    cx.frame.is_last() && (cx.bar_state.is_realtime || !cx.bar_state.starts_open)
}

#[inline]
pub fn is_last_confirmed_history(cx: &Context) -> bool {
    cx.frame.is_last() && !cx.bar_state.is_realtime
}
