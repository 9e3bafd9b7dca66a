//! One leg of a portfolio: a script's run on one market, which is advanced by half a bar at a time.

use std::ops::Range;
use std::sync::Arc;

use super::capital::SharedCapital;
use super::{LegJob, PortfolioJob, Priority};
use crate::base::heap::Heap;
use crate::base::market::Frame;
use crate::base::site::SiteId;
use crate::engine::charts::{ChartCache, JobChart};
use crate::engine::run::ScriptRun;
use crate::engine::simulation::{PositionWait, Simulation};
use crate::engine::{CompiledScript, Handover, Job};
use crate::script::output::Level;
use crate::script::watchdog::Watchdog;
use crate::trading::broker::{Account, Allowance, Broker, LegValue, Options, Settings};

pub struct Leg {
    pub run: ScriptRun,
    /// The leg's part of the portfolio's total.
    pub value: LegValue,
    /// The last known price.
    price: f64,
    weight: f64,
    /// The share of the position that a margin call will close at the next open.
    pub cut: f64,
    /// The value of the position that is reserved for the leg's stop and limit entries until its bar closes.
    reserved: f64,
    /// The number of closed trades that the portfolio has recorded.
    pub recorded_trades: usize,
    /// The bar of the next handover, if one is left.
    next_handover: Option<usize>,
    pub setup: Box<LegSetup>,
}

/// What a leg seldom needs, which is kept apart so that the rest stays in the processor's cache.
pub struct LegSetup {
    /// The leg's position in the portfolio.
    pub index: usize,
    pub job: Job,
    charts: ChartCache,
    pub chart: Arc<JobChart>,
    script: CompiledScript,
    /// The position among the job's handovers of the one that is under way, and its wait.
    handover: Option<(usize, PositionWait)>,
}

impl LegSetup {
    /// Returns `None` if none of the leg's bars closes on the `timeline`'s bars.
    pub fn new(
        (job, portfolio, index): (&Job, &PortfolioJob, usize),
        options: Options,
        (whole, timeline): (&ChartCache, &Range<usize>),
        scripts: &[CompiledScript],
    ) -> Option<Self> {
        let (LegJob { script, inputs, settings, drawing_caps, costs, .. }, charts) =
            (&portfolio.legs[index], &whole.legs[index]);
        let (closes, frame) =
            (&whole.market.portfolio.as_ref()?.closes, Frame::new(charts.market.chart.clone()));
        let bars_before =
            |bar: usize| bar.checked_sub(1).map_or(0, |last| frame.bars_closed_by(closes[last]));
        let with_capital = |settings: &Settings| Settings {
            // A job that names its bars has chosen them already.
            calc_bars_count: if job.bars.is_some() { 0 } else { settings.calc_bars_count },
            ..portfolio.legs[index].settings_in(
                &job.settings,
                settings,
                &whole.market.chart.instrument.currency,
            )
        };
        let bars =
            Some(bars_before(timeline.start)..bars_before(timeline.end)).filter(|bars| !bars.is_empty())?;
        let handovers =
            job.handovers.iter().filter(|handover| timeline.contains(&handover.bar)).map(|handover| {
                let to =
                    handover.legs.get(index).map(|leg| (leg.inputs.clone(), with_capital(&leg.settings)));
                Handover { bar: bars_before(handover.bar), to, legs: Vec::new() }
            });
        let for_priority =
            if portfolio.allocation.priority.is_some() { Level::LastValues } else { Level::Nothing };
        let job = Job {
            inputs: inputs.clone(),
            settings: with_capital(settings),
            options: Options { costs: *costs, ..options },
            drawing_caps: *drawing_caps,
            now: job.now,
            bars: Some(bars),
            handovers: handovers.collect(),
            outputs: job.outputs.max(for_priority),
            limits: job.limits,
            ..Job::default()
        };
        let (chart, charts) = (charts.for_job(&job), charts.clone());
        Some(Self { index, job, charts, chart, script: scripts[*script], handover: None })
    }

    fn simulation(&self) -> Simulation<'_> {
        Simulation {
            job: &self.job,
            charts: &self.charts,
            chart: &self.chart,
            new_script: self.script.new_script,
        }
    }

    /// The bar of the run on which the handover at `position` is due.
    fn handover_bar(&self, position: usize) -> Option<usize> {
        Some(self.job.handovers.get(position)?.bar.saturating_sub(self.chart.bars.start))
    }
}

impl Leg {
    pub fn start(setup: LegSetup, weight: f64, is_shared: bool, watchdog: Watchdog) -> Self {
        let buffers = (Heap::new(setup.script.texts), Broker::default(), Account::default());
        let mut run = setup.simulation().start(setup.job.options, setup.job.outputs, buffers, watchdog);
        if is_shared {
            run.cx.broker.share_capital(&mut run.cx.account);
        }
        let (value, next_handover) = (LegValue::default(), setup.handover_bar(0));
        Self {
            run,
            value,
            price: 0.0,
            weight,
            cut: 0.0,
            reserved: 0.0,
            recorded_trades: 0,
            next_handover,
            setup: setup.into(),
        }
    }

    /// The time at which the next bar opens, if there is one.
    pub fn next_open(&self) -> Option<i64> {
        let (frame, index) = (&self.run.cx.frame, self.run.next_bar());
        frame.feed.bars.get(index).map(|bar| bar.time.max(frame.start_of(index)))
    }

    /// The time at which the bar that has opened closes.
    pub fn close_time(&self) -> i64 {
        let (frame, setup) = (&self.run.cx.frame, &self.setup);
        if !frame.is_last() {
            return frame.close_of(frame.index);
        }
        // A bar's close can depend on the next, which the job's range leaves out.
        let whole = &setup.charts.market.chart;
        frame.calendar.bar_close(&whole.bars, setup.chart.bars.end - 1, whole.timeframe)
    }

    /// If the leg's bars have ended, the time by which the next one would have closed.
    pub fn end_time(&self) -> Option<i64> {
        let (frame, setup) = (&self.run.cx.frame, &self.setup);
        let (calendar, timeframe) = (&frame.calendar, frame.feed.timeframe);
        let next =
            || calendar.shift(calendar.bucket(frame.start_of(frame.index), timeframe), 1, timeframe).close;
        (setup.chart.bars.end == setup.charts.market.chart.bars.len())
            .then(|| next().max(self.close_time() + 1))
    }

    /// Switches to the `charts` of all the bars that a live run has had, which the results need.
    pub fn end_live(&mut self, charts: &ChartCache) {
        let bars = Some(self.setup.chart.bars.start..charts.market.chart.bars.len());
        self.setup.chart = charts.for_job(&Job { bars, ..Job::default() });
        self.run.cx.broker.end_live(&self.setup.chart.fill_data);
    }

    /// Brings the leg's part of the total up to date.
    #[inline]
    pub fn revalue(&mut self, capital: &mut SharedCapital) {
        let mut value = self.run.cx.strategy().leg_value(self.price, capital.max_margin_rate());
        // A call that waits for its market to open must not be made again on the other legs.
        value.margin *= 1.0 - self.cut;
        if self.reserved > 0.0 {
            value.reserved = (self.reserved - value.exposure()).max(0.0);
            value.reserved_positions = 1 - value.positions;
        }
        capital.update(&mut self.value, value);
    }

    fn allow(&mut self, allowance: impl FnOnce(&LegValue) -> Allowance) {
        if let Some(own) = &mut self.run.cx.account.allowance {
            *own = allowance(&self.value);
        }
    }

    fn set_usable_equity(&mut self, equity: f64) {
        let cx = &mut self.run.cx;
        if cx.account.allowance.is_some() {
            cx.broker.set_usable_equity(equity * self.weight, self.price, &mut cx.account);
        }
    }

    /// Learns the next bar's open, and places the orders that the portfolio has left for it.
    pub fn reach_open(&mut self) {
        if self.next_handover.is_some_and(|bar| bar <= self.run.next_bar()) {
            self.advance_handover();
        }
        if self.cut > 0.0 {
            self.run.cx.broker.cut_position(std::mem::take(&mut self.cut));
        }
        self.price = self.run.cx.broker.open_and_close(self.run.next_bar()).0;
    }

    pub fn fill_open(&mut self, capital: &SharedCapital) {
        self.allow(|own| capital.allowance(own));
        self.run.fill_open();
    }

    /// Fixes the room for the entries inside the bar that has opened, and reserves what they need of it.
    pub fn reserve(&mut self, capital: &SharedCapital) {
        self.allow(|own| capital.allowance(own));
        self.reserved = self.run.cx.broker.value_to_reserve(self.price, &self.run.cx.account);
    }

    /// Walks the bar to its close. `before` is the capital as it was before any leg walked, with what they have entered.
    /// With `has_reserved`, the room is that of the bar's open, since what came later may have followed the fill.
    pub fn walk(&mut self, before: &mut SharedCapital, has_reserved: bool) {
        if !has_reserved {
            self.allow(|own| before.allowance(own));
        }
        self.set_usable_equity(before.equity());
        self.run.walk_from_open();
        before
            .count_entry(&self.value, self.run.cx.account.allowance.map_or(0.0, |allowance| allowance.used));
        self.reserved = 0.0;
        self.price = self.run.cx.broker.open_and_close(self.run.cx.frame.index).1;
    }

    /// Runs the script on its share of the portfolio's `equity`.
    pub fn run_script(&mut self, equity: f64) {
        self.set_usable_equity(equity);
        self.run.run_script();
    }

    /// Refuses the new market entries that do not fit, and fills what is due at the close.
    pub fn finish_bar(&mut self, capital: &SharedCapital) {
        if self.run.cx.broker.may_enter() && self.run.cx.account.allowance.is_some() {
            self.allow(|own| capital.projected_allowance(own));
            self.run.cx.broker.admit_market_orders(&self.run.cx.account);
        }
        self.allow(|own| capital.allowance(own));
        self.run.cx.broker.finish_bar(&mut self.run.cx.account);
        self.run.maintain_heap();
    }

    /// Closes `share` of what is left of the position, at the next open.
    pub fn call_margin(&mut self, share: f64) {
        self.cut += (1.0 - self.cut) * share;
    }

    /// The value by which the leg's entries are ranked. The lowest goes first, and na last.
    pub fn rank(&mut self, priority: Option<&Priority>) -> f64 {
        let Some(Priority { plot, is_ascending }) = priority.filter(|_| self.run.next_bar() > 0) else {
            return 0.0;
        };
        let outputs = &self.run.cx.outputs;
        let Some(value) = outputs.last_value(plot) else {
            let titles: Vec<_> =
                outputs.last_values().into_iter().map(|(title, _)| format!("`{title}`")).collect();
            let others = if titles.is_empty() { "none".into() } else { titles.join(", ") };
            self.run.cx.site = SiteId::NONE;
            fail!("the priority is the plot `{plot}`, but the script's plots are {others}");
        };
        value.map_or(f64::INFINITY, |value| if *is_ascending { value } else { 0.0 - value })
    }

    #[cold]
    fn advance_handover(&mut self) {
        let (setup, bar) = (&mut *self.setup, self.run.next_bar());
        // A later handover takes the place of one that is still waiting.
        let mut due =
            (0..setup.job.handovers.len()).filter(|&position| setup.handover_bar(position) <= Some(bar));
        let Some(position) = due.next_back() else { return };
        let waiting = setup.handover.take().filter(|&(waiting, _)| waiting == position);
        let (_, wait) = waiting.unwrap_or((position, PositionWait::new(&self.run)));
        if wait.is_over(&self.run) {
            setup.simulation().hand_over(&mut self.run, &setup.job.handovers[position], setup.job.options);
            self.next_handover = setup.handover_bar(position + 1);
        } else {
            setup.handover = Some((position, wait));
        }
    }
}
