//! The state of a call of `request.security` or `request.security_lower_tf`.
//!
//! The runs themselves live in [`super::Requests`], so a copy of a script's state shares them.

use super::run::{self, RequestRun};
use super::visible::Visibility;
use crate::base::heap::Tracer;
use crate::base::value::{NA, Str, Value, ValueKind};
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

    /// The arguments that decide which bars a `request.security` sees.
    pub(crate) fn arguments(&self) -> [Value; 7] {
        let [symbol, timeframe, currency] = self.names().map(Value::from);
        let flags =
            [self.lookahead, self.ignore_invalid_symbol, self.ignore_invalid_timeframe].map(Value::from);
        [symbol, timeframe, currency, flags[0], flags[1], flags[2], self.calc_bars_count.into()]
    }

    pub(super) fn visibility(&self) -> Visibility {
        if self.lookahead { Visibility::Ahead } else { Visibility::Closed }
    }
}

/// The run that a call site last used.
#[derive(Clone, Default)]
struct RunLink {
    names: [Str; 3],
    position: Option<usize>,
}

impl RunLink {
    /// Advances the run for `query` to the current bar, and returns its position in `Requests::runs`. The entry
    /// there is `None` if the requested bars are missing.
    #[inline]
    fn catch_up(
        &mut self,
        query: &Query,
        visibility: Visibility,
        slice: NewScript,
        cx: &mut Context,
    ) -> usize {
        let cached_position = self.position.filter(|_| query.names() == self.names);
        let position = cached_position.unwrap_or_else(|| run::find_or_start(query, visibility, slice, cx));
        (self.names, self.position) = (query.names(), Some(position));
        if let Some(mut run) = cx.requests.runs[position].take() {
            run.catch_up(cx);
            cx.requests.runs[position] = Some(run);
        }
        position
    }
}

/// The state of a call of `request.security`.
#[derive(Clone)]
pub struct Security {
    link: RunLink,
    values: Vec<Value>,
    /// Bars that open before this time reuse `values`.
    unchanged_until: i64,
}

impl Default for Security {
    fn default() -> Self {
        Self { link: RunLink::default(), values: Vec::new(), unchanged_until: i64::MIN }
    }
}

impl Security {
    /// Returns the `width` values of `slice` on the requested bar that the current bar sees.
    #[inline]
    pub fn fetch(&mut self, query: Query, slice: NewScript, width: usize, cx: &mut Context) -> &[Value] {
        if cx.frame.bar.time >= self.unchanged_until || query.names() != self.link.names {
            // Copying the query here lets the compiler build it in memory only when this branch is taken.
            self.refresh(&Query { ..query }, slice, width, cx);
        }
        &self.values[..width]
    }

    #[inline(never)]
    fn refresh(&mut self, query: &Query, slice: NewScript, width: usize, cx: &mut Context) {
        let position = self.link.catch_up(query, query.visibility(), slice, cx);
        let run = cx.requests.runs[position].as_deref();
        self.unchanged_until = run.map_or(i64::MAX, |run| run.unchanged_until(&cx.frame));
        self.values.clear();
        if let Some(run) = run.filter(|run| !query.gaps || run.is_new(&cx.frame)) {
            for &value in &run.results.values {
                // The script may change a collection that it is given, so each call gets its own.
                if query.gaps || value.kind() == ValueKind::Reference {
                    self.unchanged_until = i64::MIN;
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

/// The state of a call of `request.security_lower_tf`.
#[derive(Clone, Default)]
pub struct Intrabars {
    link: RunLink,
    arrays: Vec<Value>,
    /// Scratch space for the elements of one array.
    column: Vec<Value>,
}

impl Intrabars {
    /// Returns `width` new arrays, each with one of `slice`'s values for every requested bar inside the current
    /// bar. The arrays are na if the symbol or the timeframe is invalid.
    pub fn fetch(&mut self, query: Query, slice: NewScript, width: usize, cx: &mut Context) -> &[Value] {
        let position = self.link.catch_up(&query, Visibility::Intrabars, slice, cx);
        let run: Option<&RequestRun> = cx.requests.runs[position].as_deref();
        // When data is missing, the bar still runs to its end so that every missing feed is listed. An empty
        // array is less likely than na to make the script fail before then.
        let results =
            run.map(|run| &run.results.values[..]).or((!cx.requests.missing.is_empty()).then_some(&[]));
        self.arrays.clear();
        for item in 0..width {
            self.arrays.push(results.map_or(Value::NA, |results| {
                self.column.clear();
                self.column
                    .extend(results.iter().skip(item).step_by(width).map(|&value| cx.heap.deep_copy(value)));
                cx.heap.new_array(&self.column).into()
            }));
        }
        &self.arrays
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.arrays.iter().for_each(|&array| tracer.mark(array));
    }
}
