//! What a tool can do to the user's work, and which of that the user has allowed.

use pineforge_base::error::{Error, Result};
use pineforge_mcp::Hints;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Risk {
    /// Changes nothing, though it may open a panel.
    #[value(skip)]
    Read,
    /// Changes what the user sees, and is easy to undo.
    #[value(skip)]
    View,
    /// Adds something to the user's account.
    #[value(skip)]
    Account,
    /// Tools that can destroy your work: drawings, alerts, scripts, unsaved changes
    Loss,
    /// Tools that can do whatever you can in the app, such as run code or place an order
    Any,
}

impl Risk {
    /// Returns the word of `--allow` that this risk needs, unless it is among `allowed` or needs none.
    pub fn missing_word(self, allowed: &[Self]) -> Option<&'static str> {
        match self {
            Self::Loss if !allowed.contains(&self) => Some("loss"),
            Self::Any if !allowed.contains(&self) => Some("any"),
            _ => None,
        }
    }

    /// Fails unless `action`, which has this risk, is allowed.
    pub fn check(self, allowed: &[Self], action: &str) -> Result<()> {
        let Some(word) = self.missing_word(allowed) else { return Ok(()) };
        let danger = if self == Self::Loss { "can destroy the user's work" } else { "can act as the user" };
        Err(Error::input("risk_not_allowed", format!("{action} {danger}, so it is off"))
            .hint(format!("the user can turn it on with `--allow {word}`")))
    }

    pub fn hints(self) -> Hints {
        let (read_only, destructive) = (self == Self::Read, matches!(self, Self::Loss | Self::Any));
        Hints { read_only, destructive, idempotent: read_only, open_world: true, ..Hints::LOOKUP }
    }
}
