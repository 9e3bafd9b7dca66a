//! The state of a call of `request.security` or `request.security_lower_tf`.
//!
//! The runs themselves live in [`super::Requests`], so a copy of a script's state shares them.

use super::run::{self, Run, View};
use crate::base::heap::Tracer;
use crate::base::value::{Kind, NA, Str, Value};
use crate::script::context::{Context, NewScript};

/// A request's arguments. An empty symbol or timeframe is the caller's own.
#[derive(Clone, Copy)]
pub struct Query {
    pub symbol: Str,
    pub timeframe: Str,
    pub gaps: bool,
    pub lookahead: bool,
    /// Whether the expression may read more of a requested bar than is known at its open.
    pub needs_final_bar: bool,
    pub ignore_invalid_symbol: bool,
    pub ignore_invalid_timeframe: bool,
    pub currency: Str,
    pub calc_bars_count: f64,
}

impl Default for Query {
    #[inline]
    fn default() -> Self {
        Self {
            symbol: Str::NA,
            timeframe: Str::NA,
            gaps: false,
            lookahead: false,
            needs_final_bar: false,
            ignore_invalid_symbol: false,
            ignore_invalid_timeframe: false,
            currency: Str::NA,
            calc_bars_count: NA,
        }
    }
}

impl Query {
    /// The arguments that can differ from one call of a site to the next.
    #[inline]
    pub(super) fn names(&self) -> [Str; 3] {
        [self.symbol, self.timeframe, self.currency]
    }
}

/// The run that a call site last used.
#[derive(Clone, Default)]
struct Link {
    names: [Str; 3],
    position: Option<usize>,
}

impl Link {
    /// Brings the run for `query` up to the current bar. There is none if its bars are missing.
    #[inline]
    fn follow(&mut self, query: &Query, view: View, slice: NewScript, cx: &mut Context) -> usize {
        let known = self.position.filter(|_| query.names() == self.names);
        let position = known.unwrap_or_else(|| run::position(query, view, slice, cx));
        (self.names, self.position) = (query.names(), Some(position));
        if let Some(mut run) = cx.requests.runs[position].take() {
            run.catch_up(cx);
            cx.requests.runs[position] = Some(run);
        }
        position
    }
}

#[derive(Clone)]
pub struct Security {
    link: Link,
    values: Vec<Value>,
    /// Bars that open before this get the same values again.
    until: i64,
}

impl Default for Security {
    fn default() -> Self {
        Self { link: Link::default(), values: Vec::new(), until: i64::MIN }
    }
}

impl Security {
    /// The `width` values that `slice` gave on the requested bar that this bar sees.
    #[inline]
    pub fn fetch(&mut self, query: Query, slice: NewScript, width: usize, cx: &mut Context) -> &[Value] {
        if cx.frame.bar.time >= self.until || query.names() != self.link.names {
            // Copying here keeps the stores that build the query off the usual path.
            self.refresh(&Query { ..query }, slice, width, cx);
        }
        &self.values[..width]
    }

    #[inline(never)]
    fn refresh(&mut self, query: &Query, slice: NewScript, width: usize, cx: &mut Context) {
        let view = if query.lookahead { View::Ahead } else { View::Closed };
        let position = self.link.follow(query, view, slice, cx);
        let run = cx.requests.runs[position].as_deref();
        self.until = run.map_or(i64::MAX, |run| run.quiet_until(&cx.frame));
        self.values.clear();
        if let Some(run) = run.filter(|run| !query.gaps || run.is_new(&cx.frame)) {
            for &value in &run.given.values {
                // The script may change a collection that it is given, so each call gets its own.
                if query.gaps || value.kind() == Kind::Reference {
                    self.until = i64::MIN;
                }
                self.values.push(cx.heap.deep_copy(value));
            }
        }
        if self.values.is_empty() {
            self.values.resize(width, Value::NA);
        }
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.values.iter().for_each(|&value| tracer.mark(value));
    }
}

#[derive(Clone, Default)]
pub struct Intrabars {
    link: Link,
    arrays: Vec<Value>,
    column: Vec<Value>,
}

impl Intrabars {
    /// `width` new arrays, each with one of `slice`'s values for every requested bar inside this one.
    /// They are na if the symbol or the timeframe is invalid.
    pub fn fetch(&mut self, query: Query, slice: NewScript, width: usize, cx: &mut Context) -> &[Value] {
        let position = self.link.follow(&query, View::Intrabars, slice, cx);
        let run: Option<&Run> = cx.requests.runs[position].as_deref();
        // While the bar finishes for the sake of other missing feeds, an empty array fails less.
        let given = run.map(|run| &run.given.values[..]).or((!cx.requests.missing.is_empty()).then_some(&[]));
        self.arrays.clear();
        for item in 0..width {
            self.arrays.push(given.map_or(Value::NA, |given| {
                self.column.clear();
                self.column
                    .extend(given.iter().skip(item).step_by(width).map(|&value| cx.heap.deep_copy(value)));
                cx.heap.new_array(&self.column).into()
            }));
        }
        &self.arrays
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.arrays.iter().for_each(|&array| tracer.mark(array));
    }
}
