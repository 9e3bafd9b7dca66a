//! The error that the parser reports.

use crate::ast::ByteSpan;

/// A reason that some text is not valid Pine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub span: ByteSpan,
    pub message: String,
    /// A few words to show at the span.
    pub label: Option<String>,
    /// Advice on how to correct the text.
    pub hint: Option<String>,
    /// The text that belongs in place of the span, where that is certain.
    pub replacement: Option<&'static str>,
}

impl SyntaxError {
    pub(crate) fn new(span: ByteSpan, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), label: None, hint: None, replacement: None }
    }

    pub(crate) fn with_label(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    /// Advises writing `text` in place of the span.
    pub(crate) fn with_replacement(self, text: &'static str) -> Self {
        Self { replacement: Some(text), ..self.with_hint(format!("write `{text}`")) }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}
