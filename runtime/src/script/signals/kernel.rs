//! What a kernel is given, and the loops that most kernels are made of. The compiler vectorises these loops.

use std::array;
use std::cell::{Ref, RefCell, RefMut};

use crate::base::heap::Tracer;
use crate::script::columns::{Column, Flags, Numbers, WORD};
use crate::script::context::Context;

/// Computes a signal, one block after another.
pub trait Kernel {
    fn run(&mut self, block: &Block, cx: &mut Context);

    fn trace(&self, _: &mut Tracer) {}

    /// Whether the kernel reads nothing but its block.
    fn is_pure(&self) -> bool {
        false
    }

    /// Returns a copy of the state, to roll back to.
    fn snapshot(&self) -> Box<dyn Kernel>;
}

impl<F: FnMut(&Block, &mut Context) + Clone + 'static> Kernel for F {
    fn run(&mut self, block: &Block, cx: &mut Context) {
        self(block, cx);
    }

    fn snapshot(&self) -> Box<dyn Kernel> {
        Box::new(self.clone())
    }
}

/// Makes a kernel that cannot reach the context.
pub fn pure(function: impl FnMut(&Block) + Clone + 'static) -> Box<dyn Kernel> {
    Box::new(PureKernel(function))
}

struct PureKernel<F>(F);

impl<F: FnMut(&Block) + Clone + 'static> Kernel for PureKernel<F> {
    fn run(&mut self, block: &Block, _: &mut Context) {
        self.0(block);
    }

    fn is_pure(&self) -> bool {
        true
    }

    fn snapshot(&self) -> Box<dyn Kernel> {
        pure(self.0.clone())
    }
}

impl Clone for Box<dyn Kernel> {
    fn clone(&self) -> Self {
        self.snapshot()
    }
}

/// The bars to compute, and one kernel's columns. Rows from `length` on hold anything.
pub struct Block<'a> {
    pub first_bar: usize,
    pub length: usize,
    pub(super) columns: &'a [RefCell<Column>],
    /// The positions in `columns`.
    pub(super) inputs: &'a [usize],
    pub(super) outputs: &'a [usize],
    /// Marks what the main script and the other kernels hold, for a kernel that collects garbage.
    pub(super) trace_others: &'a dyn Fn(&mut Tracer),
}

impl<'a> Block<'a> {
    #[inline]
    pub fn input(&self, position: usize) -> Ref<'a, Column> {
        self.columns[self.inputs[position]].borrow()
    }

    #[inline]
    pub fn output(&self, position: usize) -> RefMut<'a, Column> {
        self.columns[self.outputs[position]].borrow_mut()
    }

    /// The words of flags that the block's bars take up.
    #[inline]
    pub fn words(&self) -> usize {
        self.length.div_ceil(WORD)
    }

    /// Sets each output number from the numbers of the same bar.
    #[inline(always)]
    pub fn map<const N: usize>(&self, function: impl Fn([f64; N]) -> f64) {
        let inputs: [_; N] = array::from_fn(|position| self.input(position));
        map(
            inputs.each_ref().map(|input| &input.numbers),
            &mut self.output(0).numbers,
            self.words(),
            function,
        );
    }

    /// Sets each output flag from the numbers of the same bar.
    #[inline(always)]
    pub fn test<const N: usize>(&self, test: impl Fn([f64; N]) -> bool) {
        let inputs: [_; N] = array::from_fn(|position| self.input(position));
        for (word, flags) in self.output(0).flags.iter_mut().enumerate().take(self.words()) {
            *flags = test_word(inputs.each_ref().map(|input| &input.numbers.as_chunks().0[word]), &test);
        }
    }

    /// Sets each word of output flags from the same word of the inputs' flags.
    #[inline(always)]
    pub fn combine<const N: usize>(&self, mut function: impl FnMut([u64; N]) -> u64) {
        let inputs: [Flags; N] = array::from_fn(|position| self.input(position).flags);
        self.output(0).flags = array::from_fn(|word| function(inputs.map(|flags| flags[word])));
    }
}

/// As a function of its own, this tells the compiler that `output` overlaps no input.
#[inline(never)]
fn map<const N: usize>(
    inputs: [&Numbers; N],
    output: &mut Numbers,
    words: usize,
    function: impl Fn([f64; N]) -> f64,
) {
    for (word, output) in output.as_chunks_mut::<WORD>().0.iter_mut().enumerate().take(words) {
        let inputs = inputs.map(|input| &input.as_chunks::<WORD>().0[word]);
        for row in 0..WORD {
            output[row] = function(inputs.map(|input| input[row]));
        }
    }
}

#[inline(always)]
pub fn test_word<const N: usize>(inputs: [&[f64; WORD]; N], test: impl Fn([f64; N]) -> bool) -> u64 {
    let mut flags = 0;
    for row in 0..WORD {
        flags |= u64::from(test(inputs.map(|input| input[row]))) << row;
    }
    flags
}

/// The rows below `length` whose flag is set, in order.
pub fn set_rows(flags: Flags, length: usize) -> impl Iterator<Item = usize> {
    let rows = flags.into_iter().enumerate().flat_map(|(word, mut bits)| {
        std::iter::from_fn(move || {
            let row = (bits != 0).then(|| word * WORD + bits.trailing_zeros() as usize);
            bits &= bits.wrapping_sub(1);
            row
        })
    });
    rows.take_while(move |&row| row < length)
}
