//! State that does not follow the rules of a plain `var`: `varip`, built-ins in loops, and `fixnan`.

use std::cell::Cell;
use std::rc::Rc;

use crate::base::heap::Tracer;
use crate::base::market::Frame;
use crate::base::value::Value;

/// A `varip` variable. Rolling a script back restores a clone of it, and clones share this cell.
#[derive(Clone, Default)]
pub struct Varip(Rc<Cell<Option<Value>>>);

impl Varip {
    #[inline]
    pub fn is_set(&self) -> bool {
        self.0.get().is_some()
    }

    #[inline]
    pub fn value(&self) -> Value {
        self.0.get().unwrap_or_default()
    }

    #[inline]
    pub fn set(&self, value: Value) {
        self.0.set(Some(value));
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        tracer.mark(self.value());
    }
}

/// The state of a built-in that a loop may call several times on one bar. Each call starts from
/// the state at the start of the bar, and the last one is kept.
#[derive(Clone, Default)]
pub struct InLoop<T> {
    pub current: T,
    pub at_bar_start: T,
    next_bar: usize,
}

impl<T: Clone> InLoop<T> {
    pub fn restart(&mut self, frame: &Frame) -> &mut T {
        if self.next_bar == frame.index + 1 {
            self.current.clone_from(&self.at_bar_start);
        } else {
            self.next_bar = frame.index + 1;
            self.at_bar_start.clone_from(&self.current);
        }
        &mut self.current
    }
}

/// The state of `fixnan`: the last value that was not na.
#[derive(Clone, Default)]
pub struct FixNan(Value);

impl FixNan {
    #[inline]
    pub fn next(&mut self, source: Value) -> Value {
        if !source.is_na() {
            self.0 = source;
        }
        self.0
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        tracer.mark(self.0);
    }
}
