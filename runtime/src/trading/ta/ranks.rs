//! Order statistics of a window: the median, the mode, percentiles and ranks.

use std::cell::Cell;

use super::length::CachedLength;
use super::window::{BarWindow, Window};
use super::{Fixed, Length, Varying, finite, is_na};
use crate::base::market::Frame;
use crate::base::ops::{EPSILON, gt, le, lt};
use crate::base::value::NA;

/// A window that is kept in order, for the median, the mode and the percentiles.
#[derive(Default)]
pub struct Sorted {
    inputs: Window,
    /// The last inputs, ascending, with equal ones in order of arrival. An na is added at the end and is
    /// never moved, so higher inputs that arrive later go after it.
    ordered: Vec<f64>,
    /// How many items of `ordered` are na. Binary search works only when there are none.
    na_count: usize,
}

impl Clone for Sorted {
    fn clone(&self) -> Self {
        Self { inputs: self.inputs.clone(), ordered: self.ordered.clone(), na_count: self.na_count }
    }

    fn clone_from(&mut self, source: &Self) {
        self.inputs.clone_from(&source.inputs);
        self.ordered.clone_from(&source.ordered);
        self.na_count = source.na_count;
    }
}

impl Sorted {
    pub fn median(&mut self, source: f64, length: Length) -> f64 {
        let Some(ordered) = self.next((!is_na(source)).then_some(source), length, 0.0) else { return NA };
        let middle = ordered.len() / 2;
        if ordered.len() % 2 == 1 { ordered[middle] } else { (ordered[middle - 1] + ordered[middle]) / 2.0 }
    }

    /// The smallest of the commonest inputs.
    pub fn mode(&mut self, source: f64, length: Length) -> f64 {
        let Some(ordered) = self.next((!is_na(source)).then_some(source), length, 0.0) else { return NA };
        ordered.chunk_by(|a, b| a == b).rev().max_by_key(|run| run.len()).map_or(NA, |run| run[0])
    }

    /// `ta.percentile_nearest_rank`.
    pub fn nearest_rank(&mut self, source: f64, length: f64, percentage: f64) -> f64 {
        let Some(ordered) = self.next(Some(finite(source)), Varying(length), EPSILON) else { return NA };
        let n = ordered.len() as f64;
        // `max` turns an na percentage into the first rank.
        ordered[(percentage * n / 100.0).ceil().max(1.0).min(n) as usize - 1]
    }

    /// `ta.percentile_linear_interpolation`, with Hazen's rank of `n * p + 0.5`.
    pub fn interpolated(&mut self, source: f64, length: f64, percentage: f64) -> f64 {
        let Some(ordered) = self.next(Some(finite(source)), Varying(length), EPSILON) else { return NA };
        let n = ordered.len() as f64;
        let rank = (n * percentage / 100.0 + 0.5).clamp(1.0, n);
        if rank.is_nan() {
            return NA;
        }
        let (lower, fraction) = (ordered[rank as usize - 1], rank.fract());
        ordered.get(rank as usize).map_or(lower, |upper| lower * (1.0 - fraction) + upper * fraction)
    }

    /// Adds `input`, if any, and returns the sorted window once it is full. An na length returns `None`.
    fn next(&mut self, input: Option<f64>, length: Length, tolerance: f64) -> Option<&[f64]> {
        let has_length = !is_na(length.value());
        let length = if has_length { length } else { Varying(1.0) };
        let bars = length.bars();
        self.resize_ordered(bars - usize::from(input.is_some()), tolerance);
        if let Some(input) = input {
            self.inputs.push(input, length.depth());
            self.insert(input, tolerance);
        }
        (has_length && self.ordered.len() == bars).then_some(&self.ordered)
    }

    /// Makes `ordered` hold the last `count` inputs.
    fn resize_ordered(&mut self, count: usize, tolerance: f64) {
        while self.ordered.len() > count
            && let Some(surplus) = self.inputs.ago(self.ordered.len() - 1)
        {
            self.remove(surplus, tolerance);
        }
        while self.ordered.len() < count
            && let Some(lacking) = self.inputs.ago(self.ordered.len())
        {
            self.insert(lacking, tolerance);
        }
    }

    /// Puts `input` before the first item that is greater, or else last.
    #[inline(always)]
    fn insert(&mut self, input: f64, tolerance: f64) {
        let is_greater = |item: &f64| item - input > tolerance;
        let position = match self.na_count {
            0 => self.ordered.partition_point(|item| !is_greater(item)),
            _ => self.ordered.iter().position(is_greater).unwrap_or(self.ordered.len()),
        };
        self.ordered.insert(position, input);
        self.na_count += usize::from(input.is_nan());
    }

    #[inline(always)]
    fn remove(&mut self, input: f64, tolerance: f64) {
        // Nearly equal inputs are not strictly in order, so the binary search only gives a starting point.
        let start = if self.na_count == 0 {
            self.ordered.partition_point(|item| input - item > tolerance)
        } else {
            0
        };
        let mut positions = (start..self.ordered.len()).chain(0..start);
        let position = positions.find(|&position| self.ordered[position].to_bits() == input.to_bits());
        self.ordered.remove(position.unwrap_or_default());
        self.na_count = self.na_count.saturating_sub(usize::from(input.is_nan()));
    }
}

#[derive(Clone, Default)]
pub struct PercentRank {
    window: BarWindow,
    length: CachedLength,
}

impl PercentRank {
    /// `ta.percentrank`. An earlier input that is na, or from before the first call, is not counted but stays
    /// in the divisor.
    #[inline]
    pub fn next(&mut self, source: f64, length: Length, frame: &Frame) -> f64 {
        let (bar, input) = (frame.index, finite(source));
        if self.length.is_unchanged(length)
            && let Some([earlier @ .., _]) = self.window.try_slide(input, self.length.bars, bar)
        {
            return rank(input, earlier, self.length.count);
        }
        self.next_slow(input, length, bar)
    }

    #[cold]
    fn next_slow(&mut self, input: f64, length: Length, bar: usize) -> f64 {
        let bars = self.length.update(length);
        self.window.record(input, self.length.depth, bar);
        match self.window.inputs.up_to(bars + 1) {
            [earlier @ .., _] if bar >= bars => rank(input, earlier, self.length.count),
            _ => NA,
        }
    }
}

#[inline]
fn rank(input: f64, earlier: &[Cell<f64>], length: f64) -> f64 {
    100.0 * earlier.iter().filter(|item| le(item.get(), input)).count() as i64 as f64 / length
}

/// `ta.rci`: Spearman's rank correlation of the inputs with time. Only the first call's length is used.
#[derive(Clone, Default)]
pub struct Rci {
    length: usize,
    ring: BarWindow,
    /// The window, oldest first.
    inputs: Vec<f64>,
    /// For each of `inputs`, the number of lower inputs less the number of higher ones.
    rank_scores: Vec<i32>,
    /// How many inputs in a row, up to the newest, are not na.
    inputs_since_na: usize,
}

impl Rci {
    pub fn next(&mut self, source: f64, length: f64, frame: &Frame) -> f64 {
        if self.length == 0 {
            self.length = Fixed(length).bars();
        }
        let (input, bar) = (finite(source), frame.index);
        if !self.ring.try_push(input, bar) {
            self.catch_up(input, bar);
        }
        self.push_input(input);
        if bar < self.length || self.inputs_since_na < self.length { NA } else { self.correlation() }
    }

    /// Stores the input of `bar`, and adds the ring's values for the bars skipped before it to the window.
    #[cold]
    fn catch_up(&mut self, input: f64, bar: usize) {
        let skipped = bar.saturating_sub(self.ring.next_bar).min(self.length);
        self.ring.record_in_ring(input, Fixed(self.length as f64), bar);
        for age in (1..=skipped).rev() {
            self.push_input(self.ring.inputs.ago(age).unwrap_or(NA));
        }
    }

    #[inline(always)]
    fn push_input(&mut self, entering: f64) {
        let mut leaving = NA;
        if self.inputs.len() == self.length {
            leaving = self.inputs.remove(0);
            self.rank_scores.remove(0);
        }
        let side = |a, b| i32::from(gt(a, b)) - i32::from(lt(a, b));
        let mut entering_score = 0;
        for (score, &input) in self.rank_scores.iter_mut().zip(&self.inputs) {
            *score += side(input, entering) - side(input, leaving);
            entering_score -= side(input, entering);
        }
        self.inputs_since_na = if entering.is_nan() { 0 } else { self.inputs_since_na + 1 };
        self.inputs.push(entering);
        self.rank_scores.push(entering_score);
    }

    /// The correlation, in percent. Ranks count from 0, so a rank score is twice a rank's distance from the
    /// mean rank.
    fn correlation(&self) -> f64 {
        let (mut products, mut squares) = (0, 0);
        for (&score, time) in self.rank_scores.iter().zip(0..) {
            products += i64::from(score) * i64::from(time);
            squares += i64::from(score) * i64::from(score);
        }
        let n = self.length as f64;
        let mean = (n - 1.0) / 2.0;
        let rank_squares = squares as f64 / 4.0 + n * mean * mean;
        let time_squares = (n - 1.0) * n * (2.0 * n - 1.0) / 6.0;
        let stdev = |squares: f64| (squares / n - mean * mean).sqrt();
        100.0 * (products as f64 / 2.0 / n) / (stdev(rank_squares) * stdev(time_squares))
    }
}
