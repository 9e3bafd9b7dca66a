//! Describes orders in words.

use pineforge_runtime::broker::{Side, TracedOrder};

/// Describes an order, as in "sell 10, limit 105, stop 98".
pub fn describe_order(order: &TracedOrder) -> String {
    let levels = [("limit", order.limit), ("stop", order.stop), ("trailing from", order.trail_activation)];
    let levels: String =
        levels.iter().filter_map(|(name, price)| Some(format!(", {name} {}", (*price)?))).collect();
    let price = match levels.as_str() {
        "" if order.kind.starts_with("exit") => " at levels counted from the entry's price",
        "" => " at the next open",
        levels => levels,
    };
    format!("{} {}{price}", if order.side == Side::Long { "buy" } else { "sell" }, order.qty)
}
