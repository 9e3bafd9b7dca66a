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
}

impl SyntaxError {
    pub(crate) fn new(span: ByteSpan, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), label: None, hint: None }
    }

    pub(crate) fn with_label(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}
