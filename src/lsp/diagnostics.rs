//! A document's errors and warnings, and their quick fixes.

use pineforge_backtest::ScriptSetup;
use pineforge_transpiler::diagnostic::DiagnosticSeverity;
use pineforge_transpiler::ide::{Analysis, ByteSpan, EditorDiagnostic};
use serde_json::{Value, json};

use super::lines::LineIndex;
use super::protocol::Reply;
use super::workspace::Workspace;

/// Returns the parameters of `textDocument/publishDiagnostics`.
pub fn published(workspace: &mut Workspace, uri: &str) -> Reply {
    let analysis = workspace.analysis(uri)?;
    let lines = LineIndex::new(analysis.text());
    let all = rejected_setting(&analysis).into_iter().chain(analysis.diagnostics());
    let diagnostics: Vec<_> = all.map(|diagnostic| to_json(&diagnostic, &lines)).collect();
    Ok(json!({"uri": uri, "version": workspace.version(uri), "diagnostics": diagnostics}))
}

/// Returns the code actions of the diagnostics that touch `span`.
pub fn quick_fixes(analysis: &Analysis, lines: &LineIndex, uri: &str, span: ByteSpan) -> Value {
    let action = |diagnostic: &EditorDiagnostic| {
        let fix = diagnostic
            .fix
            .as_ref()
            .filter(|_| diagnostic.span.start <= span.end && span.start <= diagnostic.span.end)?;
        Some(json!({
            "title": fix.title,
            "kind": "quickfix",
            "diagnostics": [to_json(diagnostic, lines)],
            "edit": {"changes": {uri: [{"range": lines.range(fix.span), "newText": fix.text}]}},
        }))
    };
    analysis.diagnostics().iter().filter_map(action).collect()
}

/// Reports a setting that the broker would refuse, as `pineforge check` does.
fn rejected_setting(analysis: &Analysis) -> Option<EditorDiagnostic> {
    let (interface, span) = analysis.declaration()?;
    let error = ScriptSetup::declared(interface).err()?;
    Some(EditorDiagnostic {
        severity: DiagnosticSeverity::Error,
        code: error.code,
        span: *span,
        message: error.to_string(),
        fix: None,
    })
}

fn to_json(diagnostic: &EditorDiagnostic, lines: &LineIndex) -> Value {
    let severity = match diagnostic.severity {
        DiagnosticSeverity::Error => 1,
        DiagnosticSeverity::Warning => 2,
    };
    json!({
        "range": lines.range(diagnostic.span),
        "severity": severity,
        "code": diagnostic.code,
        "source": "pineforge",
        "message": diagnostic.message,
    })
}
