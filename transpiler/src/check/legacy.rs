//! What Pine v1 to v3 do differently from v4, apart from names and from variables with no type.

use super::Checker;
use super::overloads::Argument;
use crate::builtins::{self, Row};
use crate::ir::Expr;
use crate::types::Type;

pub(super) const NO_VERSION_HINT: &str = "a script with no `//@version=` line is Pine v1: add `//@version=6`, or the version that it is written in";

impl Checker<'_> {
    /// Whether the code being checked may call `row` by this name.
    ///
    /// Old scripts may use later names too, but for v1. One that does has lost its version line,
    /// and by the rules of v1 it would give other results.
    pub(super) fn can_name(&self, row: &Row, name: &str) -> bool {
        let is_later = || (3..=4).flat_map(builtins::renamed).any(|(_, later)| later == name);
        self.scope.builtin_call.is_some() || !(row.is_internal() || self.version() == 1 && is_later())
    }

    /// A bool as 1 or 0, where the version allows that. Anything else stays as it is.
    pub(super) fn counted(&mut self, value: Expr) -> Expr {
        if value.ty.is_bool() && self.counts_bools() { self.convert(value, &Type::Int) } else { value }
    }

    /// Turns the arguments of an old call into those that v4 takes.
    pub(super) fn modernise_arguments(&mut self, row: &Row, arguments: &mut Vec<Argument>) {
        match (row.name, &mut arguments[..]) {
            ("ta.change", [source, ..]) => source.value.rewrite(|value| self.counted(value)),
            // The price that these bars were built from.
            ("ticker.renko" | "ticker.kagi" | "ticker.linebreak", [_, _, _, ..]) if self.version() < 4 => {
                arguments.remove(1);
            }
            _ => {}
        }
    }
}
