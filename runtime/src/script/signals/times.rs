//! Calendar fields and `time()`. The calendar is asked once for each stretch of bars that has one answer.

use jiff::civil::Date;

use super::graph::{Graph, Signal, parameters_of, pin};
use super::kernel::{Block, Kernel, pure};
use super::operators::operators;
use crate::base::failure;
use crate::base::market::Source;
use crate::base::time::civil::{self, DAY, HOUR, MAX_TIME, MINUTE};
use crate::base::value::{NA, Str, Value};
use crate::script::context::Context;
use crate::script::time::{BarTimeCall, Period, TimeframeChange, whole_units, zone_named};

operators! { numbers, map:
    local_day(time, offset) = whole_units(time.floor() + offset, DAY);
    since_midnight(time, offset, day) = time - (day * DAY as f64 - offset);
    hour_of(since_midnight) = whole_units(since_midnight, HOUR);
    minute_of(since_midnight) = whole_units(since_midnight, MINUTE) - 60.0 * whole_units(since_midnight, HOUR);
    weekday_of(day) = (day + 4.0) - 7.0 * whole_units(day + 4.0, 7) + 1.0;
}

impl Graph {
    pub fn hour(&mut self, time: Signal, zone: Str, cx: &mut Context) -> Signal {
        let since_midnight = self.time_of_day(time, zone, cx);
        self.hour_of(since_midnight)
    }

    pub fn minute(&mut self, time: Signal, zone: Str, cx: &mut Context) -> Signal {
        let since_midnight = self.time_of_day(time, zone, cx);
        self.minute_of(since_midnight)
    }

    pub fn dayofweek(&mut self, time: Signal, zone: Str, cx: &mut Context) -> Signal {
        let day = self.day(time, zone, cx);
        self.weekday_of(day)
    }

    pub fn dayofmonth(&mut self, time: Signal, zone: Str, cx: &mut Context) -> Signal {
        let day = self.day(time, zone, cx);
        self.date_field("dayofmonth", day, |date| date.day().into())
    }

    pub fn month(&mut self, time: Signal, zone: Str, cx: &mut Context) -> Signal {
        let day = self.day(time, zone, cx);
        self.date_field("month", day, |date| date.month().into())
    }

    pub fn year(&mut self, time: Signal, zone: Str, cx: &mut Context) -> Signal {
        let day = self.day(time, zone, cx);
        self.date_field("year", day, |date| date.year().into())
    }

    fn day(&mut self, time: Signal, zone: Str, cx: &mut Context) -> Signal {
        let offset = self.utc_offset(time, zone, cx);
        self.local_day(time, offset)
    }

    fn time_of_day(&mut self, time: Signal, zone: Str, cx: &mut Context) -> Signal {
        let offset = self.utc_offset(time, zone, cx);
        let day = self.local_day(time, offset);
        self.since_midnight(time, offset, day)
    }

    /// The zone's offset at each time, or na outside the calendar.
    fn utc_offset(&mut self, time: Signal, name: Str, cx: &mut Context) -> Signal {
        let zone = match failure::catch(|| zone_named(name, cx)) {
            Ok(zone) => zone,
            Err(message) => {
                let is_read =
                    self.flags("in_calendar", &[time], |block| block.test(|[time]| is_in_calendar(time)));
                return self.fail_when(is_read, 0, message, cx);
            }
        };
        let kernel = move |block: &Block| {
            let (times, output) = (&block.input(0).numbers[..block.length], &mut block.output(0).numbers);
            let period_at = |time: f64| is_in_calendar(time).then(|| zone.offset_period(time.floor() as i64));
            if let Some(period) = period_at(times[0])
                && let (from, until) = (period.from.max(-MAX_TIME) as f64, period.until.min(MAX_TIME) as f64)
                && times.iter().fold(true, |all, &time| all & (time >= from) & (time < until))
            {
                return output.fill(period.offset as f64);
            }
            for (output, &time) in output.iter_mut().zip(times) {
                *output = period_at(time).map_or(NA, |period| period.offset as f64);
            }
        };
        self.kernel("utc_offset", &[time], &parameters_of([name.into()], cx), pure(kernel))
    }

    fn date_field(&mut self, operation: &'static str, day: Signal, field: fn(Date) -> f64) -> Signal {
        let kernel = move |block: &Block| {
            let (mut last_day, mut value) = (NA, NA);
            for (output, &day) in
                block.output(0).numbers.iter_mut().zip(&block.input(0).numbers[..block.length])
            {
                if day.to_bits() != last_day.to_bits() {
                    (last_day, value) = (day, if day.is_nan() { NA } else { field(civil::date(day as i64)) });
                }
                *output = value;
            }
        };
        self.kernel(operation, &[day], &[], pure(kernel))
    }

    /// `time()`
    pub fn bucket_open(&mut self, period: Period, cx: &mut Context) -> Signal {
        let mut call = BarTimeCall::default();
        // This call fails if the arguments are wrong, and so no later one can.
        call.clone().open(period, cx);
        let kernel = move |block: &Block, cx: &mut Context| {
            for_each_stretch(block, cx, &mut |times, output, cx| {
                call.open(period, cx);
                let count = stretch_length(times, call.until());
                output.iter_mut().zip(&times[..count]).for_each(|(open, &time)| *open = call.open_at(time));
                count
            });
        };
        let Period { timeframe, session, timezone, bars_back, timeframe_bars_back, weekdays } = period;
        let arguments = [
            timeframe.into(),
            session.into(),
            timezone.into(),
            bars_back.into(),
            timeframe_bars_back.into(),
            weekdays.into(),
        ];
        self.calendar_kernel("time", &arguments, Box::new(kernel), cx)
    }

    /// `timeframe.change()`
    pub fn is_new_period(&mut self, timeframe: Str, cx: &mut Context) -> Signal {
        let mut call = TimeframeChange::default();
        call.clone().is_new_period(timeframe, cx);
        let kernel = move |block: &Block, cx: &mut Context| {
            block.output(0).numbers.fill(0.0);
            for_each_stretch(block, cx, &mut |times, output, cx| {
                output[0] = call.is_new_period(timeframe, cx).into();
                stretch_length(times, call.until())
            });
        };
        let changes = self.calendar_kernel("timeframe.change", &[timeframe.into()], Box::new(kernel), cx);
        self.truthy(changes)
    }

    fn calendar_kernel(
        &mut self,
        operation: &'static str,
        arguments: &[Value],
        kernel: Box<dyn Kernel>,
        cx: &mut Context,
    ) -> Signal {
        arguments.iter().for_each(|&argument| pin(argument, cx));
        let time = self.current(Source::Time);
        self.kernel(operation, &[time], &parameters_of(arguments.iter().copied(), cx), kernel)
    }
}

fn is_in_calendar(time: f64) -> bool {
    (-MAX_TIME as f64..MAX_TIME as f64).contains(&time)
}

/// Fills the outputs from the current bar on, given their times, and returns how many it filled.
type FillStretch<'a> = &'a mut dyn FnMut(&[f64], &mut [f64], &mut Context) -> usize;

fn for_each_stretch(block: &Block, cx: &mut Context, fill: FillStretch) {
    let (times, output, bar) =
        (&block.input(0).numbers[..block.length], &mut block.output(0).numbers, cx.frame.bar);
    let mut row = fill(times, output, cx);
    while row < block.length {
        cx.frame.move_to(block.first_bar + row);
        row += fill(&times[row..], &mut output[row..], cx);
    }
    (cx.frame.index, cx.frame.bar) = (block.first_bar, bar);
}

/// The first of `times`, and those after it that are before `until`.
fn stretch_length(times: &[f64], until: i64) -> usize {
    if until == i64::MIN { 1 } else { times.partition_point(|&time| time < until as f64).max(1) }
}
