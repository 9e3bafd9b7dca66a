//! Operators and `math.*`, which depend only on one bar's values.

use super::graph::{Graph, Signal};
use super::kernel::{Block, pure};
use crate::base::math;
use crate::base::ops::{self, is_na};
use crate::base::value::NA;
use crate::script::columns::{Flags, Numbers, WORD};

/// Defines methods of `Graph` that apply a function to each bar. `$add` says whether it gives numbers or flags.
macro_rules! operators {
    ($add:ident, $apply:ident: $($name:ident($($input:ident),*) = $value:expr;)*) => {
        impl Graph {$(
            pub fn $name(&mut self, $($input: Signal),*) -> Signal {
                self.$add(stringify!($name), &[$($input),*], |block| block.$apply(|[$($input),*]| $value))
            }
        )*}
    };
}
pub(super) use operators;

operators! { numbers, map:
    add(a, b) = a + b;
    subtract(a, b) = a - b;
    multiply(a, b) = a * b;
    negate(a) = -a;
    abs(a) = a.abs();
    sign(a) = math::sign(a);
    sqrt(a) = a.sqrt();
    trunc(a) = a.trunc();
    floor(a) = math::floor(a);
    ceil(a) = math::ceil(a);
    round(a) = math::round(a);
    max(a, b) = math::max(a, b);
    min(a, b) = math::min(a, b);
    avg(a, b) = math::avg(a, b);
    nz(a, replacement) = if is_na(a) { replacement } else { a };
    remainder(a, b) = ops::rem(a, b);
}

operators! { flags, test:
    gt(a, b) = ops::gt(a, b);
    ge(a, b) = ops::ge(a, b);
    eq(a, b) = ops::eq(a, b);
    ne(a, b) = ops::ne(a, b);
    is_na(a) = is_na(a);
    exceeds(a, b) = a > b;
}

pub(super) fn divide(block: &Block) {
    block.map(|[a, b]| a / b);
}

impl Graph {
    pub fn divide(&mut self, a: Signal, b: Signal) -> Signal {
        self.numbers("divide", &[a, b], divide)
    }

    pub fn divide_whole(&mut self, a: Signal, b: Signal) -> Signal {
        let quotient = self.divide(a, b);
        self.trunc(quotient)
    }

    /// Applies `operator` to the signals from left to right.
    pub fn fold(
        &mut self,
        operator: fn(&mut Self, Signal, Signal) -> Signal,
        first: Signal,
        second: Signal,
        rest: &[Signal],
    ) -> Signal {
        [second].iter().chain(rest).fold(first, |result, &next| operator(self, result, next))
    }

    pub fn pow(&mut self, base: Signal, exponent: Signal) -> Signal {
        if exponent == Signal::number(2.0) {
            return self.multiply(base, base);
        }
        self.numbers("pow", &[base, exponent], |block| {
            block.map(|[base, exponent]| math::pow(base, exponent))
        })
    }

    /// Applies a function that has no vector form. `name` must identify it.
    pub fn apply(&mut self, name: &'static str, function: fn(f64) -> f64, input: Signal) -> Signal {
        let kernel = move |block: &Block| {
            let (input, mut output) = (block.input(0), block.output(0));
            let pairs = output.numbers.iter_mut().zip(&input.numbers[..block.length]);
            pairs.for_each(|(output, &input)| *output = function(input));
        };
        self.kernel(name, &[input], &[], pure(kernel))
    }

    pub fn not(&mut self, a: Signal) -> Signal {
        match a {
            Signal::Flag(flag) => Signal::Flag(!flag),
            _ => self.flags("not", &[a], |block| block.combine(|[a]| !a)),
        }
    }

    pub fn and(&mut self, a: Signal, b: Signal) -> Signal {
        self.select_flag(a, b, Signal::Flag(false))
    }

    pub fn or(&mut self, a: Signal, b: Signal) -> Signal {
        self.select_flag(a, Signal::Flag(true), b)
    }

    pub fn same(&mut self, a: Signal, b: Signal) -> Signal {
        let not_b = self.not(b);
        self.select_flag(a, b, not_b)
    }

    pub fn different(&mut self, a: Signal, b: Signal) -> Signal {
        let same = self.same(a, b);
        self.not(same)
    }

    pub fn select_flag(&mut self, condition: Signal, then: Signal, otherwise: Signal) -> Signal {
        if (then, otherwise) == (Signal::Flag(true), Signal::Flag(false)) {
            return condition;
        }
        folded(condition, then, otherwise).unwrap_or_else(|| {
            self.flags("select_flag", &[condition, then, otherwise], |block| {
                block.combine(|[condition, then, otherwise]| condition & then | !condition & otherwise)
            })
        })
    }

    pub fn select(&mut self, condition: Signal, then: Signal, otherwise: Signal) -> Signal {
        folded(condition, then, otherwise).unwrap_or_else(|| {
            self.numbers("select", &[condition, then, otherwise], |block| {
                let (conditions, output) = (&block.input(0).flags, &mut block.output(0).numbers);
                select(&conditions[..block.words()], &block.input(1).numbers, &block.input(2).numbers, output)
            })
        })
    }

    /// A flag as 1 or 0.
    pub fn widen(&mut self, flag: Signal) -> Signal {
        self.select(flag, Signal::number(1.0), Signal::number(0.0))
    }

    /// A number, or a bool that can be na, as a flag.
    pub fn truthy(&mut self, number: Signal) -> Signal {
        if let Signal::Number(bits) = number {
            return Signal::Flag(ops::truthy(f64::from_bits(bits)));
        }
        // A bool that can be na is mostly tested at once, and then it need never be made.
        if let Some(&[condition, then, otherwise]) = self.inputs_of(number, "select").as_deref()
            && matches!((then, otherwise), (Signal::Number(_), Signal::Number(_)))
        {
            let (then, otherwise) = (self.truthy(then), self.truthy(otherwise));
            return self.select_flag(condition, then, otherwise);
        }
        if let Some(&[flag, ..]) = self.inputs_of(number, "or_na").as_deref() {
            return flag;
        }
        self.flags("truthy", &[number], |block| block.test(|[number]| ops::truthy(number)))
    }

    /// Compares as before v6, where the result is na if `a` or `b` is. `comparison` must then be false.
    pub fn or_na(
        &mut self,
        comparison: fn(&mut Self, Signal, Signal) -> Signal,
        a: Signal,
        b: Signal,
    ) -> Signal {
        let (flag, unordered) = (comparison(self, a, b), self.unordered(a, b));
        self.numbers("or_na", &[flag, unordered], |block| {
            let (flags, unordered): (Flags, Flags) = (block.input(0).flags, block.input(1).flags);
            for (word, output) in block.output(0).numbers.as_chunks_mut::<WORD>().0.iter_mut().enumerate() {
                for (row, output) in output.iter_mut().enumerate() {
                    let number = if flags[word] & 1 << row != 0 { 1.0 } else { 0.0 };
                    *output = if unordered[word] & 1 << row != 0 { NA } else { number };
                }
            }
        })
    }

    /// Whether `a` or `b` is NaN.
    fn unordered(&mut self, a: Signal, b: Signal) -> Signal {
        self.flags("unordered", &self.in_order(a, b), |block| block.test(|[a, b]| a.is_nan() | b.is_nan()))
    }
}

/// The result of a selection that is the same on every bar.
fn folded(condition: Signal, then: Signal, otherwise: Signal) -> Option<Signal> {
    match condition {
        Signal::Flag(flag) => Some(if flag { then } else { otherwise }),
        _ => (then == otherwise).then_some(then),
    }
}

#[inline(never)]
fn select(conditions: &[u64], then: &Numbers, otherwise: &Numbers, output: &mut Numbers) {
    let choices = then.as_chunks::<WORD>().0.iter().zip(otherwise.as_chunks::<WORD>().0);
    for ((output, (then, otherwise)), flags) in
        output.as_chunks_mut::<WORD>().0.iter_mut().zip(choices).zip(conditions)
    {
        for row in 0..WORD {
            let (then, otherwise) = (then[row], otherwise[row]);
            output[row] = std::hint::select_unpredictable(flags & 1 << row != 0, then, otherwise);
        }
    }
}
