//! Runs a script and the broker over the bars.
//!
//! The script's own loop runs the ordinary bars, through [`Context::next_bar`]. It returns here at intervals,
//! for watchdog checks, heap maintenance and runs inside a bar.

use std::sync::LazyLock;
use std::{env, mem};

use crate::base::site::SiteId;
use crate::script::columns::MAX_BLOCK_LENGTH;
use crate::script::context::{Context, NewScript, Script};
use crate::trading::broker::{ResultParts, Results};

const BARS_PER_WATCHDOG_CHECK: usize = 1024;
/// Tests set this variable to check that no result depends on where blocks of signals end.
const BLOCK_LENGTH_VARIABLE: &str = "PINEFORGE_BLOCK_LENGTH";

/// A script's run in progress. The results are the same whatever steps it is advanced in.
pub struct ScriptRun {
    pub cx: Context,
    script: Box<dyn Script>,
    /// Whether the script also runs inside bars, as with `calc_on_order_fills`.
    recalculates: bool,
    next_bar: usize,
}

impl ScriptRun {
    pub fn new(new_script: NewScript, recalculates: bool, mut cx: Context) -> Self {
        Self { script: start_script(new_script, recalculates, &mut cx), cx, recalculates, next_bar: 0 }
    }

    /// The first bar that has not been run.
    pub fn next_bar(&self) -> usize {
        self.next_bar
    }

    /// Runs each remaining bar before the bar `until`.
    pub fn advance(&mut self, until: usize) {
        let (script, cx) = (&mut *self.script, &mut self.cx);
        let mut next_check = self.next_bar;
        while self.next_bar < until {
            let index = self.next_bar;
            cx.frame.move_to(index);
            if index == next_check {
                cx.site = SiteId::NONE;
                cx.watchdog.check(index);
                next_check = until.min(index + BARS_PER_WATCHDOG_CHECK);
            }
            if self.recalculates {
                cx.pause_at_bar = index + 1;
                run_inside_bar(script, cx, &mut |_, _| {});
            } else {
                cx.pause_at_bar = next_check;
                cx.broker.walk_bar(index, &cx.frame.bar, &mut cx.account);
            }
            script.run(cx);
            check_for_missing_data(cx);
            cx.broker.finish_bar(&mut cx.account);
            cx.maintain_heap(&|tracer| script.trace(tracer));
            self.next_bar = cx.frame.index + 1;
        }
    }

    /// Walks the current bar, which has come closed in a live run. `observe` follows each stretch of the path, and each
    /// run inside the bar, and is told which of the two it follows.
    pub fn walk_bar(&mut self, observe: &mut dyn FnMut(bool, &mut Context)) {
        let cx = &mut self.cx;
        cx.pause_at_bar = cx.frame.index + 1;
        if self.recalculates {
            run_inside_bar(&*self.script, cx, observe);
        } else {
            cx.broker.walk_bar(cx.frame.index, &cx.frame.bar, &mut cx.account);
        }
        observe(false, cx);
    }

    /// Runs the script on the close of the current bar, which has been walked. `observe` follows the run, and then the
    /// fills at the close.
    pub fn run_close(&mut self, observe: &mut dyn FnMut(&mut Context)) {
        self.run_script();
        observe(&mut self.cx);
        self.cx.broker.finish_bar(&mut self.cx.account);
        observe(&mut self.cx);
        self.maintain_heap();
    }

    /// Moves to the next bar, and fills what its open triggers. [`Self::walk_from_open`] does the rest of the bar.
    pub fn fill_open(&mut self) {
        let (cx, index) = (&mut self.cx, self.next_bar);
        cx.frame.move_to(index);
        if self.recalculates {
            cx.broker.begin_bar(index, &cx.frame.bar, &mut cx.account);
            cx.broker.fill_first_point(&mut cx.account);
        } else {
            cx.broker.fill_open(index, &mut cx.account);
        }
    }

    pub fn walk_from_open(&mut self) {
        let cx = &mut self.cx;
        cx.pause_at_bar = cx.frame.index + 1;
        if self.recalculates {
            step_through_bar(&*self.script, cx, &mut |_, _| {});
        } else {
            cx.broker.walk_bar(cx.frame.index, &cx.frame.bar, &mut cx.account);
        }
    }

    /// Runs the script on the current bar, which has been walked. The broker's `finish_bar` must follow.
    pub fn run_script(&mut self) {
        let cx = &mut self.cx;
        (cx.pause_at_bar, self.next_bar) = (cx.frame.index + 1, cx.frame.index + 1);
        self.script.run(cx);
        check_for_missing_data(cx);
    }

    /// Call it after the broker's `finish_bar`.
    pub fn maintain_heap(&mut self) {
        self.cx.maintain_heap(&|tracer| self.script.trace(tracer));
    }

    /// Like [`Self::run_close`], for a tick. The run is rolled back, except for its orders, alerts and `varip`s.
    pub fn run_tick(&mut self, observe: &mut dyn FnMut(&mut Context)) {
        let (script, cx) = (&*self.script, &mut self.cx);
        let random = cx.random;
        cx.pause_at_bar = cx.frame.index + 1;
        (cx.frame.is_forming, cx.frame.is_preview, cx.bar_state.is_tick) = (true, true, true);
        run_and_roll_back(script, cx);
        check_for_missing_data(cx);
        (cx.frame.is_forming, cx.frame.is_preview, cx.bar_state.is_tick) = (false, false, false);
        (cx.random, cx.bar_state.has_run) = (random, true);
        observe(cx);
        cx.broker.finish_tick(&mut cx.account);
        observe(cx);
        cx.maintain_heap(&|tracer| script.trace(tracer));
    }

    /// The results of the bars that have been run.
    pub fn results(&self, parts: ResultParts) -> Results {
        self.cx.strategy().results(parts, &self.cx.heap)
    }

    /// Replaces the script with a new instance, which continues from the same bar.
    pub fn replace_script(&mut self, new_script: NewScript, recalculates: bool) {
        (self.script, self.recalculates) =
            (start_script(new_script, recalculates, &mut self.cx), recalculates);
    }

    /// Runs the bars so far again from the first, to warm up a new script.
    pub fn replay(&mut self) {
        let until = mem::take(&mut self.next_bar);
        self.advance(until);
    }
}

fn start_script(new_script: NewScript, recalculates: bool, cx: &mut Context) -> Box<dyn Script> {
    static BLOCK_LENGTH: LazyLock<usize> = LazyLock::new(|| {
        let length = env::var(BLOCK_LENGTH_VARIABLE).ok().and_then(|length| length.parse().ok());
        length.unwrap_or(MAX_BLOCK_LENGTH).clamp(1, MAX_BLOCK_LENGTH)
    });
    // A run inside a bar needs the signals' state as it was at the end of the previous bar.
    cx.block_length = if recalculates { 1 } else { *BLOCK_LENGTH };
    new_script(cx)
}

/// Steps the broker through the bar, and runs a copy of the script each time the broker asks for a
/// recalculation. Each such run is rolled back, except for its orders and its `varip` variables.
fn run_inside_bar(script: &dyn Script, cx: &mut Context, observe: &mut dyn FnMut(bool, &mut Context)) {
    cx.broker.begin_bar(cx.frame.index, &cx.frame.bar, &mut cx.account);
    step_through_bar(script, cx, observe);
}

fn step_through_bar(script: &dyn Script, cx: &mut Context, observe: &mut dyn FnMut(bool, &mut Context)) {
    let whole = cx.frame.bar;
    while let Some(visible_bar) = cx.broker.step_to_next_run(&whole, &mut cx.account) {
        (cx.frame.bar, cx.frame.is_forming) = (visible_bar, cx.broker.shows_forming_bars());
        observe(false, cx);
        run_and_roll_back(script, cx);
        observe(true, cx);
    }
    (cx.frame.bar, cx.frame.is_forming) = (whole, false);
}

fn run_and_roll_back(script: &dyn Script, cx: &mut Context) {
    let drawings = cx.drawings.clone();
    cx.heap.checkpoint();
    script.snapshot().run(cx);
    cx.heap.rollback();
    cx.drawings = drawings;
    cx.outputs.rollback(cx.frame.index);
}

fn check_for_missing_data(cx: &Context) {
    if let Some(missing) = cx.requests.missing() {
        fail!("{missing}");
    }
}
