//! The user's drawings on the local chart. As on TradingView, each belongs to the symbol that it was drawn on.

use pineforge_base::call::Call;
use pineforge_base::error::{Result, invalid};
use serde::{Deserialize, Serialize};

use super::LocalChart;
use crate::picture;
use crate::shape::Shape;

const MAX_SHAPES: usize = 10_000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DrawnShape {
    pub id: String,
    symbol: String,
    /// The time of the latest price that was in view when it was drawn.
    seen_until: i64,
    pub shape: Shape,
}

impl LocalChart {
    /// A replay hides what was drawn with later bars in view, since it could tell of them.
    pub(super) fn shapes_in_view(&mut self, call: &Call) -> Result<impl Iterator<Item = &DrawnShape>> {
        let (view, clock) = (self.view(call)?, self.clock().unwrap_or(i64::MAX));
        Ok(self
            .layout
            .shapes
            .iter()
            .filter(move |drawn| drawn.symbol == view.name && drawn.seen_until <= clock))
    }

    pub(super) fn draw(&mut self, call: &Call, shape: Shape) -> Result<String> {
        picture::check_shape(&shape)?;
        if self.layout.shapes.len() >= MAX_SHAPES {
            return Err(invalid(
                "shape",
                format!("the chart has {MAX_SHAPES} drawings, which is the most it keeps"),
            ));
        }
        let (symbol, seen_until) = (self.view(call)?.name.clone(), self.seen_until(call)?);
        self.layout.shapes_added += 1;
        let id = format!("dr{}", self.layout.shapes_added);
        self.layout.shapes.push(DrawnShape { id: id.clone(), symbol, seen_until, shape });
        Ok(id)
    }
}
