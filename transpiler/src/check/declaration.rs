//! Checks the script's declaration: `strategy()`, `indicator()` or `library()`.

use pineforge_syntax::ast::{ExprKind, StatementKind};

use super::Checker;
use super::builtin_calls::SpecialArguments;
use super::names::dotted_path;
use crate::builtins::TypePattern;
use crate::interface::{Constant, ScriptKind};
use crate::ir::TypedExpr;
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

/// The settings of the declaration that change how the rest of the script is checked.
#[derive(Default)]
pub(super) struct ScriptDeclaration {
    is_declared: bool,
    pub dynamic_requests: bool,
    /// The timeframe that an indicator plots on, and its `timeframe_gaps`.
    pub timeframe: Option<(String, bool)>,
}

impl Checker<'_> {
    /// Finds the kind of script before anything is checked, since the declaration may be on any line.
    pub(super) fn find_declaration(&mut self) {
        let kind = self.modules[0].statements.iter().find_map(|statement| {
            let StatementKind::Expr(expr) = &statement.kind else { return None };
            let ExprKind::Call { callee, .. } = &expr.kind else { return None };
            match dotted_path(callee)?.as_str() {
                "strategy" => Some(ScriptKind::Strategy),
                "indicator" | "study" => Some(ScriptKind::Indicator),
                "library" => Some(ScriptKind::Library),
                _ => None,
            }
        });
        if kind.is_none() {
            let problem =
                Problem::error("no_declaration", Location::default(), "the script does not say what it is");
            self.problems.push(problem.hint("add `strategy(\"Title\")` or `indicator(\"Title\")`"));
        }
        self.interface.kind = kind.unwrap_or(ScriptKind::Strategy);
        self.declaration.dynamic_requests = self.interface.version >= 6;
    }

    pub(super) fn declare_script(&mut self, given: SpecialArguments, at: Location) -> TypedExpr {
        if std::mem::replace(&mut self.declaration.is_declared, true) || !self.scope.blocks.is_empty() {
            return self.fail(Problem::error(
                "misplaced",
                at,
                "a script has one declaration, at its top level",
            ));
        }
        self.program.declared_at = at;
        for (parameter, value) in given.builtin.parameters().iter().zip(given.values) {
            let Some(mut value) = value.filter(|value| value.ty != Type::Na) else { continue };
            if parameter.pattern == TypePattern::Exact(Type::Bool) {
                value = self.convert(value, &Type::Bool);
            }
            match value.value() {
                Some(constant) => match unknown_choice_warning(parameter.name, constant, value.at) {
                    Some(warning) => self.problems.push(warning),
                    None => self.interface.settings.push((parameter.name.to_owned(), constant.clone())),
                },
                None => self.problems.push(not_constant_error(
                    &value,
                    &format!("the `{}` of `{}`", parameter.name, given.builtin.name),
                )),
            }
        }
        let setting = |name: &str| {
            self.interface
                .settings
                .iter()
                .find(|(setting, _)| setting == name)
                .map(|(_, value)| value.clone())
        };
        if let Some(Constant::Bool(dynamic)) = setting("dynamic_requests") {
            self.declaration.dynamic_requests = dynamic;
        }
        if let Some(Constant::Text(timeframe)) =
            setting("timeframe").filter(|timeframe| *timeframe != Constant::Text(String::new()))
        {
            self.declaration.timeframe =
                Some((timeframe, setting("timeframe_gaps") != Some(Constant::Bool(false))));
        }
        if let Some(Constant::Text(title)) = setting("title") {
            self.interface.title = title;
        }
        TypedExpr::nothing(at)
    }
}

/// Returns a warning if a setting is not one of its choices. TradingView compiles a `strategy()` with any
/// text in these settings, so this is no error, and the default is used.
fn unknown_choice_warning(setting: &str, value: &Constant, at: Location) -> Option<Problem> {
    let Constant::Text(text) = value else { return None };
    let (namespace, choices): (_, &[_]) = match setting {
        "commission_type" => ("strategy.commission.", &["percent", "cash_per_contract", "cash_per_order"]),
        "default_qty_type" => ("strategy.", &["fixed", "cash", "percent_of_equity"]),
        "close_entries_rule" => ("", &["FIFO", "ANY"]),
        _ => return None,
    };
    let name = text.rsplit('.').next()?.trim();
    if choices.iter().any(|choice| choice.eq_ignore_ascii_case(name)) {
        return None;
    }
    let choices: Vec<_> = choices.iter().map(|choice| format!("`{namespace}{choice}`")).collect();
    let default = if setting == "commission_type" { "a percentage" } else { "the default" };
    let message = format!("\"{text}\" is not a `{setting}`, so {default} is assumed");
    Some(
        Problem::warning("unknown_setting", at, message).hint(format!("write one of {}", choices.join(", "))),
    )
}

pub(super) fn not_constant_error(value: &TypedExpr, what: &str) -> Problem {
    let problem = Problem::error("not_constant", value.at, format!("{what} must be a constant"));
    match value.qualifier {
        Qualifier::Const => {
            problem.label("this is not worked out before the run").hint("write its value as a literal")
        }
        qualifier => problem.label(format!("{qualifier} {}", value.ty)),
    }
}
