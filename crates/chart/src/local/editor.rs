//! The Pine editor: one text, which can be put on the chart again and again as the same study.

use pineforge_backtest::Setup;
use pineforge_base::call::Call;
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_transpiler::diagnostic::{Diagnostic, Severity};
use serde::{Deserialize, Serialize};

use super::{Attached, Local};
use crate::source::Problem;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Editor {
    pub text: String,
    libraries: Option<String>,
    /// The study that it last became.
    study: Option<String>,
}

impl Local {
    /// With `as_new`, the study made from the last text stays on the chart.
    pub fn edit(&mut self, text: String, libraries: Option<String>, as_new: bool) {
        let old = std::mem::take(&mut self.layout.editor);
        let (libraries, study) = (libraries.or(old.libraries), old.study.filter(|_| !as_new));
        self.layout.editor = Editor { text, libraries, study };
    }

    /// Puts the editor's text on the chart, unless it is rejected. Returns the study's id.
    pub fn compile(&mut self, call: &Call) -> Result<Option<String>> {
        if self.layout.editor.text.trim().is_empty() {
            return Err(Error::input("editor_empty", "the Pine editor is empty").hint("use pine_set_source"));
        }
        if self.rejections(call)?.iter().any(|problem| problem.is_error) {
            return Ok(None);
        }
        self.view(call)?;
        let id = self.put(self.layout.editor.study.clone().as_deref(), self.draft());
        self.layout.editor.study = Some(id.clone());
        Ok(Some(id))
    }

    /// What the checker says of the editor's text and, if that is on the chart, why its run fails.
    pub(super) fn problems(&mut self, call: &Call) -> Result<Vec<Problem>> {
        let editor = self.layout.editor.clone();
        let mut problems = if editor.text.is_empty() { Vec::new() } else { self.rejections(call)? };
        let is_shown = |id: &String| self.attached(id).is_ok_and(|study| study.text == editor.text);
        if let Some(id) = editor.study.clone().filter(is_shown)
            && let Err(error) = self.run(call, &id)
        {
            call.check_wanted()?;
            problems.insert(0, failure(error));
        }
        Ok(problems)
    }

    fn draft(&self) -> Attached {
        Attached::of_text(self.layout.editor.text.clone(), self.layout.editor.libraries.clone())
    }

    fn rejections(&self, call: &Call) -> Result<Vec<Problem>> {
        let warnings = self.draft().check(call).and_then(|script| {
            Setup::declared(script.interface())?;
            script.rust()?;
            Ok(script.warnings().iter().map(problem).collect())
        });
        match warnings {
            Err(error) if error.kind != ErrorKind::Pine => Err(error),
            Err(error) if error.diagnostics.is_empty() => Ok(vec![failure(error)]),
            Err(error) => Ok(error.diagnostics.iter().map(problem).collect()),
            warnings => warnings,
        }
    }
}

fn problem(found: &Diagnostic) -> Problem {
    Problem {
        is_error: found.severity == Severity::Error,
        line: Some(found.place.line),
        column: Some(found.place.column),
        message: found.message.clone(),
        hint: found.hint.clone(),
    }
}

fn failure(error: Error) -> Problem {
    let place = error.diagnostics.first().map(|found| (found.place.line, found.place.column));
    let (line, column) = place.unzip();
    Problem { is_error: true, line, column, message: error.message, hint: error.hint }
}
