//! What every other crate needs: errors, findings, safe writes, text for people, and the [`task::Task`].

pub mod call;
pub mod digest;
pub mod error;
pub mod files;
pub mod findings;
pub mod format;
pub mod json;
pub mod task;
pub mod workspace;
