//! The few of the protocol's types that the server reads. A crate of them all would lengthen every user's build.

use lsp_server::{ErrorCode, ResponseError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub type Reply<T = Value> = Result<T, ResponseError>;

pub fn failure(code: ErrorCode, message: impl ToString) -> ResponseError {
    ResponseError { code: code as i32, message: message.to_string(), data: None }
}

pub fn parse<T: DeserializeOwned>(params: Value) -> Reply<T> {
    serde_json::from_value(params).map_err(|error| failure(ErrorCode::InvalidParams, error))
}

/// A line, and a count of UTF-16 code units in it, both from 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextPosition {
    pub line: u32,
    pub character: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct TextRange {
    pub start: TextPosition,
    pub end: TextPosition,
}

/// Only `didOpen` gives the text, and only it and `didChange` the version.
#[derive(Deserialize)]
pub struct TextDocument {
    pub uri: String,
    pub version: Option<i64>,
    pub text: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DocumentParams {
    pub text_document: TextDocument,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DocumentChange {
    pub text_document: TextDocument,
    pub content_changes: Vec<ContentChange>,
}

#[derive(Deserialize)]
pub struct ContentChange {
    /// Without a range, the text replaces the whole document.
    pub range: Option<TextRange>,
    pub text: String,
}
