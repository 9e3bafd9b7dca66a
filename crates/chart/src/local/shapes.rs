//! The user's drawings on the local chart. As on TradingView, each belongs to the symbol that it was drawn on.

use pineforge_base::call::Call;
use pineforge_base::error::{Result, invalid};
use serde::{Deserialize, Serialize};

use super::symbol::one_spelling;
use super::{ChartLayout, LocalChart};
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

impl ChartLayout {
    /// Adds the drawings of `other` that this layout lacks. One whose id is in use gets another.
    pub(super) fn merge_shapes(&mut self, other: &Self) {
        self.shapes_added = self.shapes_added.max(other.shapes_added);
        for drawn in &other.shapes {
            if self.shapes.iter().any(|own| (&own.symbol, &own.shape) == (&drawn.symbol, &drawn.shape)) {
                continue;
            }
            let is_taken = self.shapes.iter().any(|own| own.id == drawn.id);
            let id = if is_taken { self.next_shape_id() } else { drawn.id.clone() };
            self.shapes.push(DrawnShape { id, ..drawn.clone() });
        }
    }

    fn next_shape_id(&mut self) -> String {
        self.shapes_added += 1;
        format!("dr{}", self.shapes_added)
    }
}

impl LocalChart {
    /// A replay hides what was drawn with later bars in view, since it could tell of them.
    pub(super) fn shapes_in_view(&mut self, call: &Call) -> Result<impl Iterator<Item = &DrawnShape>> {
        let (symbol, clock) = (one_spelling(call, &self.view(call)?.name), self.clock().unwrap_or(i64::MAX));
        Ok(self.layout.shapes.iter().filter(move |drawn| drawn.symbol == symbol && drawn.seen_until <= clock))
    }

    pub(super) fn draw(&mut self, call: &Call, shape: Shape) -> Result<String> {
        picture::check_shape(&shape)?;
        if self.layout.shapes.len() >= MAX_SHAPES {
            return Err(invalid(
                "shape",
                format!("the chart has {MAX_SHAPES} drawings, which is the most it keeps"),
            ));
        }
        let (symbol, seen_until) = (one_spelling(call, &self.view(call)?.name), self.seen_until(call)?);
        let id = self.layout.next_shape_id();
        self.layout.shapes.push(DrawnShape { id: id.clone(), symbol, seen_until, shape });
        Ok(id)
    }
}
