//! The Rust for the order functions in an instrumented script, which also reports each call to the order log.

use crate::builtins::Builtin;

/// Returns the lowering that replaces the table's, if `builtin` places or cancels orders.
pub(super) fn lowering(builtin: &Builtin) -> Option<&'static str> {
    let is_v4 = builtin.position("long").is_some();
    Some(match builtin.name {
        "strategy.entry" if is_v4 => {
            "explain::entry(strategy::Entry{..}, long as Side, oca_type as OcaType, site, cx)"
        }
        "strategy.order" if is_v4 => {
            "explain::order(strategy::Entry{..}, long as Side, oca_type as OcaType, site, cx)"
        }
        "strategy.entry" => {
            "explain::entry(strategy::Entry{..}, direction as Side, oca_type as OcaType, site, cx)"
        }
        "strategy.order" => {
            "explain::order(strategy::Entry{..}, direction as Side, oca_type as OcaType, site, cx)"
        }
        "strategy.exit" => "explain::exit(strategy::Exit{..}, site, cx)",
        "strategy.close" => "explain::close(strategy::Close{..}, site, cx)",
        "strategy.close_all" => "explain::close_all(strategy::Close{..}, site, cx)",
        "strategy.cancel" => "explain::cancel(id, site, cx)",
        "strategy.cancel_all" => "explain::cancel_all(site, cx)",
        _ => return None,
    })
}
