//! The text of the script and its libraries, locations in them, and the problems found at those locations.

use std::collections::HashSet;

use pineforge_runtime::sort::CompactSort;
use pineforge_syntax::SyntaxError;
use pineforge_syntax::ast::ByteSpan;

use crate::SourceFile;
use crate::diagnostic::{Diagnostic, DiagnosticSeverity, SourcePlace};

/// A range of bytes in one of the source files. File 0 is the script.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: usize,
    pub span: ByteSpan,
}

/// The most problems that are reported.
pub const MAX_DIAGNOSTICS: usize = 100;

/// Each of these characters ends a line, but "\r\n" counts as one line end.
const LINE_ENDS: [char; 2] = ['\r', '\n'];

struct IndexedFile {
    source: SourceFile,
    line_starts: Vec<usize>,
}

#[derive(Default)]
pub struct Sources {
    files: Vec<IndexedFile>,
}

impl Sources {
    pub fn add(&mut self, source: SourceFile) -> usize {
        let breaks = source.text.match_indices(LINE_ENDS).map(|(at, _)| at + 1);
        let breaks = breaks.filter(|&after| !source.text[after - 1..].starts_with("\r\n"));
        let line_starts = std::iter::once(0).chain(breaks).collect();
        self.files.push(IndexedFile { source, line_starts });
        self.files.len() - 1
    }

    pub fn files(&self) -> impl Iterator<Item = &SourceFile> {
        self.files.iter().map(|file| &file.source)
    }

    pub fn name(&self, file: usize) -> &str {
        &self.files[file].source.name
    }

    pub fn text_at(&self, at: Location) -> &str {
        self.text(at.file).get(at.span.range()).unwrap_or_default()
    }

    pub fn text(&self, file: usize) -> &str {
        &self.files[file].source.text
    }

    /// Returns the line number of `at` in its own file, counted from 1.
    pub fn line(&self, at: Location) -> u32 {
        self.files[at.file].line_of(at.span.start as usize) as u32 + 1
    }

    /// Returns the whole line on which `at` starts, without leading and trailing white space.
    pub fn whole_line(&self, at: Location) -> SourcePlace {
        let file = &self.files[at.file];
        let start = file.line_starts[file.line_of(at.span.start as usize)];
        let text = file.source.text[start..].split(LINE_ENDS).next().unwrap_or_default();
        file.place(start + text.len() - text.trim_start().len(), start + text.trim_end().len())
    }

    pub fn diagnose(&self, problem: Problem) -> Diagnostic {
        let Problem { severity, code, at, message, label, hint, .. } = problem;
        let place = self.files[at.file].place(at.span.start as usize, at.span.end as usize);
        Diagnostic { severity, code, message, label, hint, place }
    }
}

impl IndexedFile {
    fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }

    /// Returns the part of the byte range `start..end` that lies on its first line.
    fn place(&self, start: usize, end: usize) -> SourcePlace {
        let line = self.line_of(start);
        let line_start = self.line_starts[line];
        let text = self.source.text[line_start..].split(LINE_ENDS).next().unwrap_or_default();
        let column = |offset: usize| {
            text.char_indices().take_while(|&(at, _)| line_start + at < offset).count() as u32 + 1
        };
        SourcePlace {
            file: self.source.name.clone(),
            line: line as u32 + 1,
            column: column(start),
            end_column: column(end.max(start)),
            source_line: text.to_owned(),
        }
    }
}

/// A diagnostic whose location has not yet been turned into a line and columns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub severity: DiagnosticSeverity,
    pub code: &'static str,
    pub at: Location,
    pub message: String,
    pub label: Option<String>,
    pub hint: Option<String>,
    pub replacement: Option<Box<Replacement>>,
}

/// A correction that an editor can offer: the last `old` within the problem's location becomes `new`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Replacement {
    pub old: String,
    pub new: String,
}

impl Problem {
    pub fn syntax(error: SyntaxError, file: usize, sources: &Sources) -> Self {
        let SyntaxError { span, message, label, hint, replacement } = error;
        let problem = Self { label, hint, ..Self::error("syntax", Location { file, span }, message) };
        match replacement {
            Some(new) => problem.replacing(sources.text_at(Location { file, span }), new),
            None => problem,
        }
    }

    pub fn error(code: &'static str, at: Location, message: impl Into<String>) -> Self {
        Self {
            severity: DiagnosticSeverity::Error,
            code,
            at,
            message: message.into(),
            label: None,
            hint: None,
            replacement: None,
        }
    }

    pub fn warning(code: &'static str, at: Location, message: impl Into<String>) -> Self {
        Self { severity: DiagnosticSeverity::Warning, ..Self::error(code, at, message) }
    }

    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into());
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn replacing(mut self, old: &str, new: &str) -> Self {
        self.replacement = Some(Box::new(Replacement { old: old.into(), new: new.into() }));
        self
    }

    pub fn did_you_mean(self, written: &str, name: &str) -> Self {
        self.hint(format!("did you mean `{name}`?")).replacing(written, name)
    }

    /// Adds a "did you mean" hint if one of `known` is close to `written`.
    pub fn suggest<S: AsRef<str>>(self, written: &str, known: impl IntoIterator<Item = S>) -> Self {
        match closest_name(written, known) {
            Some(name) => self.did_you_mean(written, &name),
            None => self,
        }
    }
}

pub fn has_errors(problems: &[Problem]) -> bool {
    problems.iter().any(|problem| problem.severity == DiagnosticSeverity::Error)
}

/// Returns the problems to report, errors first and then in source order. Duplicates are removed: a function
/// is checked once for each way it is called, so one mistake can be found several times.
pub fn to_report(mut problems: Vec<Problem>) -> Vec<Problem> {
    let mut reported = HashSet::new();
    problems.compact_sort_by_key(|problem| {
        (problem.severity != DiagnosticSeverity::Error, problem.at.file, problem.at.span.start)
    });
    problems.retain(|problem| reported.insert((problem.code, problem.at)));
    problems.truncate(MAX_DIAGNOSTICS);
    problems
}

/// Returns the name in `known` that `written` is most likely a misspelling of.
///
/// The measure is the optimal string alignment distance, ignoring case. It allows one edit for every three
/// characters after the last dot, but at least 1 and at most 3.
pub fn closest_name<S: AsRef<str>>(written: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    let lower = written.to_lowercase();
    let allowed = (written.rsplit('.').next().unwrap_or(written).len() / 3).clamp(1, 3);
    known
        .into_iter()
        .filter(|name| name.as_ref() != written && name.as_ref().len().abs_diff(written.len()) <= allowed)
        .map(|name| (strsim::osa_distance(&lower, &name.as_ref().to_lowercase()), name.as_ref().to_owned()))
        .filter(|&(distance, _)| distance <= allowed)
        .min()
        .map(|(_, name)| name)
}
