//! The values of TradingView's `{{placeholders}}` for an event.

use pineforge_runtime::market::{Bar, Feed};
use pineforge_runtime::output::placeholders::{bar_value, find_plot};

use crate::event::{BarFields, Event, OrderFields};

/// `chart` gives the instrument and the timeframe.
pub fn placeholder(name: &str, event: &Event, chart: &Feed) -> Option<String> {
    if let Some(name) = name.strip_prefix("strategy.") {
        return order_value(name, event.order.as_ref()?, event.bar.close);
    }
    if let Some(plot) = find_plot(name, event.plots.iter().map(|plot| &*plot.title)) {
        return Some(event.plots[plot].value.unwrap_or(f64::NAN).to_string());
    }
    let BarFields { open, high, low, close, volume } = event.bar;
    let bar = Bar { time: event.time, open, high, low, close, volume: volume.unwrap_or(f64::NAN) };
    bar_value(name, chart, &bar, event.timenow)
}

pub fn is_placeholder(name: &str) -> bool {
    match name.strip_prefix("strategy.") {
        Some(name) => order_value(name, &OrderFields::default(), 0.0).is_some(),
        None => name.starts_with("plot") || bar_value(name, &Feed::default(), &Bar::default(), 0).is_some(),
    }
}

fn order_value(name: &str, order: &OrderFields, close: f64) -> Option<String> {
    let direction = |position: f64| match position {
        0.0 => "flat",
        ..0.0 => "short",
        _ => "long",
    };
    Some(match name {
        "order.action" => order.side.clone(),
        "order.contracts" => order.qty.to_string(),
        "order.price" => order.price.or(order.stop).or(order.limit).unwrap_or(close).to_string(),
        "order.id" => order.order_id.clone(),
        "order.comment" => order.comment.clone(),
        "order.alert_message" => order.alert_message.clone(),
        "position_size" => order.position.to_string(),
        "market_position" => direction(order.position).into(),
        "prev_market_position" => direction(order.previous_position).into(),
        "market_position_size" => order.position.abs().to_string(),
        "prev_market_position_size" => order.previous_position.abs().to_string(),
        _ => return None,
    })
}
