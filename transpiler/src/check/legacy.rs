//! The rules in which Pine v1 to v3 differ from v4, apart from renamed built-ins and variables with no type.

use super::Checker;
use super::overloads::CheckedArgument;
use crate::builtins::{self, Builtin};
use crate::ir::TypedExpr;
use crate::types::Type;

pub const NO_VERSION_HINT: &str = "a script with no `//@version=` line is Pine v1: add `//@version=6`, or the version that it is written in";

impl Checker<'_> {
    /// Whether the code being checked may refer to `builtin` by this name.
    ///
    /// Old scripts may use the names of later versions too, except in v1. A v1 script that uses one has most
    /// likely lost its `//@version` line, and would give other results by the rules of v1.
    pub(super) fn can_name(&self, builtin: &Builtin, name: &str) -> bool {
        let is_later = || (3..=4).flat_map(builtins::renamed).any(|(_, later)| later == name);
        self.scope.builtin_call.is_some() || !(builtin.is_internal() || self.version() == 1 && is_later())
    }

    /// Converts a bool to 1 or 0, if the version allows that. Any other value is returned unchanged.
    pub(super) fn bool_to_number(&mut self, value: TypedExpr) -> TypedExpr {
        if value.ty.is_bool() && self.allows_bool_as_number() {
            self.convert(value, &Type::Int)
        } else {
            value
        }
    }

    /// Turns the arguments of an old call into those that v4 takes.
    pub(super) fn modernise_arguments(&mut self, builtin: &Builtin, arguments: &mut Vec<CheckedArgument>) {
        match (builtin.name, &mut arguments[..]) {
            ("ta.change", [source, ..]) => source.value.rewrite(|value| self.bool_to_number(value)),
            // Before v4, the second argument was the price that these bars are built from.
            ("ticker.renko" | "ticker.kagi" | "ticker.linebreak", [_, _, _, ..]) if self.version() < 4 => {
                arguments.remove(1);
            }
            _ => {}
        }
    }
}
