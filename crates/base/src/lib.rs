//! The shared foundations: errors, findings, file access, formatting, digests, JSON helpers, and the
//! [`task::Task`], [`call::Call`] and [`workspace::Workspace`] that work runs in.

pub mod call;
pub mod columns;
pub mod digest;
pub mod error;
pub mod files;
pub mod findings;
pub mod format;
pub mod json;
pub mod task;
pub mod workspace;
