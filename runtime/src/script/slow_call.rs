//! Calls that may take very long and cannot be interrupted, such as a regular expression's search.
//!
//! The script publishes its site and bar while inside one, so that another thread can report a stall. Other
//! calls, and the bar loop, pay nothing.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use crate::base::site::SiteId;
use crate::script::context::Context;

/// The slow call that a run is inside, if any, for other threads to read.
#[derive(Default)]
pub struct SlowCall {
    /// The site of the slow built-in that is running. Built-ins do not nest.
    builtin: AtomicU32,
    /// The site of the innermost slow user-defined function that is running.
    function: AtomicU32,
    bar: AtomicUsize,
    /// One more than the index of the chart's bar while a request's slice runs, and otherwise 0.
    chart_bar_in_slice: AtomicUsize,
}

/// The bar on which a slow call is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SlowCallBar {
    /// The index among the bars being run over, which may be a request's.
    pub index: usize,
    pub chart_index: usize,
}

impl SlowCall {
    /// Returns the site and bar of the innermost slow call, if the script is inside one.
    pub fn current(&self) -> Option<(SiteId, SlowCallBar)> {
        let sites = [&self.builtin, &self.function].map(|site| SiteId(site.load(Acquire)));
        let site = sites.into_iter().find(|&site| site != SiteId::NONE)?;
        let index = self.bar.load(Relaxed);
        let chart_index = self.chart_bar_in_slice.load(Relaxed).checked_sub(1).unwrap_or(index);
        Some((site, SlowCallBar { index, chart_index }))
    }

    /// Publishes the index of the chart's bar when a slice starts, or `None` when the outermost slice ends.
    #[inline]
    pub fn set_chart_bar_in_slice(&self, index: Option<usize>) {
        self.chart_bar_in_slice.store(index.map_or(0, |index| index + 1), Relaxed);
    }
}

impl Context {
    /// Calls a slow built-in, at the site last noted.
    #[inline(always)]
    pub fn slow_call<T>(&mut self, call: impl FnOnce(&mut Self) -> T) -> T {
        let (shared, SiteId(site)) = (&*self.watchdog.slow_call, self.site);
        shared.bar.store(self.frame.index, Relaxed);
        shared.builtin.store(site, Release);
        let result = call(self);
        self.watchdog.slow_call.builtin.store(SiteId::NONE.0, Relaxed);
        result
    }

    /// Runs the body of a slow function, at the site last noted. Such functions may nest.
    pub fn slow_function<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.watchdog.slow_call.bar.store(self.frame.index, Relaxed);
        let outer = self.watchdog.slow_call.function.swap(self.site.0, Release);
        let result = body(self);
        self.watchdog.slow_call.function.store(outer, Relaxed);
        result
    }
}
