//! The user's own drawings, as opposed to a script's. TradingView calls them shapes.

use pineforge_base::json::Object;
use serde::{Deserialize, Serialize};

/// A drawing. Session files store it, so its field names must not change.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    /// Its kind, such as `trend_line`.
    pub name: String,
    pub points: Vec<ShapePoint>,
    /// Its `text`, `linecolor` and so on, under TradingView's names.
    pub properties: Object,
}

/// A level line may have no time, and an upright one no price.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ShapePoint {
    pub time: Option<i64>,
    pub price: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct ListedShape {
    pub id: String,
    pub name: String,
}
