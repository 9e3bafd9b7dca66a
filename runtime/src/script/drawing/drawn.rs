//! The drawings that remain when a run ends. The field names are those of the JSON report.

use serde::{Deserialize, Serialize};

use crate::base::color::Color;

/// Every remaining drawing. Each list is oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Drawn {
    pub lines: Vec<DrawnLine>,
    pub labels: Vec<DrawnLabel>,
    pub boxes: Vec<DrawnBox>,
    pub polylines: Vec<DrawnPolyline>,
    pub linefills: Vec<DrawnLinefill>,
    /// The visible tables, which are the newest in each position.
    pub tables: Vec<DrawnTable>,
}

/// A point on the chart. The script gave either the bar index or the time, and the other is filled in if the
/// point lies within the bars.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DrawnPoint {
    pub bar_index: Option<i64>,
    pub time: Option<i64>,
    pub price: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DrawnText {
    pub text: String,
    pub text_color: Color,
    /// A name from `size.*`, or a number of points such as `14`.
    pub size: String,
    pub halign: String,
    pub valign: String,
    pub font: String,
    pub bold: bool,
    pub italic: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DrawnLine {
    pub from: DrawnPoint,
    pub to: DrawnPoint,
    pub extend: String,
    pub color: Color,
    pub style: String,
    pub width: i64,
    pub force_overlay: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DrawnLabel {
    pub point: DrawnPoint,
    /// `price`, `abovebar` or `belowbar`.
    pub yloc: String,
    pub style: String,
    pub color: Color,
    pub content: DrawnText,
    pub tooltip: String,
    pub force_overlay: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DrawnBox {
    pub top_left: DrawnPoint,
    pub bottom_right: DrawnPoint,
    pub extend: String,
    pub bgcolor: Color,
    pub border_color: Color,
    pub border_style: String,
    pub border_width: i64,
    pub content: DrawnText,
    pub wrap: bool,
    pub force_overlay: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DrawnPolyline {
    pub points: Vec<DrawnPoint>,
    pub curved: bool,
    pub closed: bool,
    pub color: Color,
    pub fill_color: Color,
    pub style: String,
    pub width: i64,
    pub force_overlay: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DrawnLinefill {
    /// Positions in the list of lines.
    pub lines: [usize; 2],
    pub color: Color,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DrawnTable {
    pub position: String,
    pub columns: u32,
    pub rows: u32,
    pub bgcolor: Color,
    pub frame_color: Color,
    pub frame_width: i64,
    pub border_color: Color,
    pub border_width: i64,
    pub force_overlay: bool,
    /// The cells row by row, without those that were never filled or that a merged cell covers.
    pub cells: Vec<DrawnCell>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DrawnCell {
    pub row: u32,
    pub column: u32,
    pub row_span: u32,
    pub column_span: u32,
    pub content: DrawnText,
    pub bgcolor: Color,
    /// The width in percent of the pane, or `None` to fit the text.
    pub width: Option<f64>,
    pub height: Option<f64>,
    pub tooltip: String,
}
