//! Errors and warnings about a script. One value feeds the terminal, JSON and MCP.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DiagnosticSeverity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diagnostic {
    pub severity: DiagnosticSeverity,
    /// The kind of problem, for programs: `unknown_name`, `type_mismatch` and so on.
    pub code: &'static str,
    pub message: String,
    /// A few words under the caret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(flatten)]
    pub place: SourcePlace,
}

/// A range of columns on one line of Pine, with the text of that line.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SourcePlace {
    pub file: String,
    /// The line number, counted from 1.
    pub line: u32,
    /// The first column, counted in characters from 1.
    pub column: u32,
    /// The column just after the range.
    pub end_column: u32,
    pub source_line: String,
}

impl Diagnostic {
    /// Formats the message for a terminal, with the source line and a caret.
    pub fn render(&self, coloured: bool) -> String {
        let SourcePlace { file, line, column, end_column, source_line } = &self.place;
        let byte = |column: u32| {
            let mut starts = source_line.char_indices().map(|(start, _)| start);
            starts.nth(column as usize - 1).unwrap_or(source_line.len())
        };
        let caret =
            AnnotationKind::Primary.span(byte(*column)..byte(*end_column)).label(self.label.as_deref());
        let snippet = Snippet::source(source_line.as_str()).path(file.as_str()).line_start(*line as usize);
        let level = match self.severity {
            DiagnosticSeverity::Error => Level::ERROR,
            DiagnosticSeverity::Warning => Level::WARNING,
        };
        let mut group = level.primary_title(self.message.as_str()).element(snippet.annotation(caret));
        if let Some(hint) = &self.hint {
            group = group.element(Level::HELP.message(hint.as_str()));
        }
        let renderer = if coloured { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group])
    }
}
