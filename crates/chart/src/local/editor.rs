//! The local chart's Pine editor. It holds one text, and each compile replaces the study made from the last.

use pineforge_backtest::ScriptSetup;
use pineforge_base::call::Call;
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_transpiler::diagnostic::{Diagnostic, DiagnosticSeverity};
use serde::{Deserialize, Serialize};

use super::{AttachedStudy, LocalChart};
use crate::source::EditorProblem;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PineEditor {
    pub text: String,
    libraries: Option<String>,
    /// The id of the study that the text was last compiled into.
    study: Option<String>,
}

impl LocalChart {
    /// Replaces the editor's text. With `as_new`, the next compile adds a study and keeps the previous one.
    pub fn set_editor_text(&mut self, text: String, libraries: Option<String>, as_new: bool) {
        let old = std::mem::take(&mut self.layout.editor);
        let (libraries, study) = (libraries.or(old.libraries), old.study.filter(|_| !as_new));
        self.layout.editor = PineEditor { text, libraries, study };
    }

    /// Puts the editor's text on the chart, and returns the study's id, or `None` if the text has errors.
    pub fn compile(&mut self, call: &Call) -> Result<Option<String>> {
        if self.layout.editor.text.trim().is_empty() {
            return Err(Error::input("editor_empty", "the Pine editor is empty").hint("use pine_set_source"));
        }
        if self.check_editor(call)?.iter().any(|problem| problem.is_error) {
            return Ok(None);
        }
        self.view(call)?;
        let id = self.insert_or_replace(self.layout.editor.study.clone().as_deref(), self.editor_study());
        self.layout.editor.study = Some(id.clone());
        Ok(Some(id))
    }

    /// Returns the checker's problems with the editor's text and, if the text is on the chart, any error of its
    /// run.
    pub(super) fn problems(&mut self, call: &Call) -> Result<Vec<EditorProblem>> {
        let editor = self.layout.editor.clone();
        let mut problems = if editor.text.is_empty() { Vec::new() } else { self.check_editor(call)? };
        let is_shown = |id: &String| self.attached(id).is_ok_and(|study| study.text == editor.text);
        if let Some(id) = editor.study.clone().filter(is_shown)
            && let Err(error) = self.run(call, &id)
        {
            call.check_cancelled()?;
            problems.insert(0, error_problem(error));
        }
        Ok(problems)
    }

    fn editor_study(&self) -> AttachedStudy {
        AttachedStudy::from_text(self.layout.editor.text.clone(), self.layout.editor.libraries.clone())
    }

    fn check_editor(&self, call: &Call) -> Result<Vec<EditorProblem>> {
        let warnings = self.editor_study().check(call).and_then(|script| {
            ScriptSetup::declared(script.interface())?;
            script.rust()?;
            Ok(script.warnings().iter().map(diagnostic_problem).collect())
        });
        match warnings {
            Err(error) if error.kind != ErrorKind::Pine => Err(error),
            Err(error) if error.diagnostics.is_empty() => Ok(vec![error_problem(error)]),
            Err(error) => Ok(error.diagnostics.iter().map(diagnostic_problem).collect()),
            warnings => warnings,
        }
    }
}

fn diagnostic_problem(diagnostic: &Diagnostic) -> EditorProblem {
    EditorProblem {
        is_error: diagnostic.severity == DiagnosticSeverity::Error,
        line: Some(diagnostic.place.line),
        column: Some(diagnostic.place.column),
        message: diagnostic.message.clone(),
        hint: diagnostic.hint.clone(),
    }
}

fn error_problem(error: Error) -> EditorProblem {
    let place = error.diagnostics.first().map(|diagnostic| (diagnostic.place.line, diagnostic.place.column));
    let (line, column) = place.unzip();
    EditorProblem { is_error: true, line, column, message: error.message, hint: error.hint }
}
