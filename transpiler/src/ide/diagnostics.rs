//! Reports a script's problems at spans of the script, with their quick fixes.

use std::collections::HashSet;

use pineforge_runtime::sort::CompactSort;
use pineforge_syntax::ast::ByteSpan;
use pineforge_syntax::cursor::is_word_character;

use super::{Analysis, byte_span, words};
use crate::check::NO_VERSION_HINT;
use crate::diagnostic::DiagnosticSeverity;
use crate::modules::LoadedModules;
use crate::sources::{Problem, Replacement, to_report};

#[derive(Debug)]
pub struct EditorDiagnostic {
    pub severity: DiagnosticSeverity,
    pub code: &'static str,
    pub span: ByteSpan,
    /// The message, the label and the hint, each on its own line.
    pub message: String,
    pub fix: Option<QuickFix>,
}

#[derive(Debug)]
pub struct QuickFix {
    pub title: String,
    pub span: ByteSpan,
    pub text: String,
}

/// Drops the problems that may only follow from a syntax error or a failed import: those on such a line, and
/// those about a name that it may have defined.
pub fn without_consequences(mut problems: Vec<Problem>, loaded: &LoadedModules) -> Vec<Problem> {
    if loaded.problems.is_empty() {
        return problems;
    }
    let mut damaged = loaded.damaged.clone();
    damaged.compact_sort_by_key(|at| (at.file, at.span));
    let lost_names: HashSet<_> = damaged.iter().flat_map(|&at| words(loaded.sources.text_at(at))).collect();
    problems.retain(|Problem { code, at, .. }| {
        let before = &damaged
            [..damaged.partition_point(|line| (line.file, line.span.start) <= (at.file, at.span.end))];
        let is_damaged =
            before.last().is_some_and(|line| line.file == at.file && at.span.start <= line.span.end);
        let is_lost = code.starts_with("unknown_")
            && words(loaded.sources.text_at(*at)).any(|word| lost_names.contains(word));
        !is_damaged && !is_lost && *code != "no_declaration"
    });
    problems
}

impl Analysis {
    pub fn diagnostics(&self) -> Vec<EditorDiagnostic> {
        to_report(self.problems.clone()).into_iter().map(|problem| self.diagnostic(problem)).collect()
    }

    pub(super) fn error_count(&self) -> usize {
        self.problems.iter().filter(|problem| problem.severity == DiagnosticSeverity::Error).count()
    }

    fn diagnostic(&self, problem: Problem) -> EditorDiagnostic {
        let fix = self.quick_fix(&problem);
        let Problem { severity, code, at, message, label, hint, .. } = problem;
        let lines = [Some(message), label, hint.map(|hint| format!("help: {hint}"))];
        let message = lines.into_iter().flatten().collect::<Vec<_>>().join("\n");
        if at.file == 0 {
            return EditorDiagnostic { severity, code, span: at.span, message, fix };
        }
        // Files are numbered as they are read, so a library belongs to the last import that has no higher number.
        let imports = self.index.imports.iter().map(|&id| &self.index.symbols[id]);
        let import =
            imports.filter(|import| import.library <= Some(at.file)).max_by_key(|import| import.library);
        let message =
            format!("{}:{}: {message}", self.loaded.sources.name(at.file), self.loaded.sources.line(at));
        EditorDiagnostic {
            severity,
            code,
            span: import.map(|import| import.extent).unwrap_or_default(),
            message,
            fix: None,
        }
    }

    fn quick_fix(&self, problem: &Problem) -> Option<QuickFix> {
        let text = self.text();
        if problem.hint.as_deref() == Some(NO_VERSION_HINT) {
            let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
            let title = "Add `//@version=6`".into();
            return Some(QuickFix {
                title,
                span: ByteSpan::default(),
                text: format!("//@version=6{line_end}"),
            });
        }
        let Replacement { old, new } = problem.replacement.as_deref()?;
        let start = problem.at.span.start as usize + self.text_at(problem.at.span).rfind(old)?;
        // A word that replaces a symbol, as in `a&&b`, must not run into its neighbours.
        let space = |touches: bool| if touches && new.starts_with(is_word_character) { " " } else { "" };
        let before = space(text[..start].ends_with(is_word_character));
        let after = space(text[start + old.len()..].starts_with(is_word_character));
        Some(QuickFix {
            title: format!("Change to `{new}`"),
            span: byte_span(start, old.len()),
            text: format!("{before}{new}{after}"),
        })
    }
}
