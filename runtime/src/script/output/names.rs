//! The report's names for Pine's style constants. A script can pass any string as a style, and
//! the report holds only these names.

use crate::base::value::Str;
use crate::script::context::Context;

/// A family of constants. The first is the default, which an unknown value stands for.
#[derive(Clone, Copy)]
pub(crate) enum StyleNames {
    /// Each constant's value is its name.
    Plain(&'static [&'static str]),
    /// Each pair is the report's name and the constant's value in Pine.
    Coded(&'static [(&'static str, &'static str)]),
}

impl StyleNames {
    /// The report's name for the constant `value`.
    pub fn of(self, value: Str, cx: &Context) -> &'static str {
        let value = cx.heap.text(value);
        match self {
            Self::Plain(names) => names.iter().find(|&&name| name == value).unwrap_or(&names[0]),
            Self::Coded(names) => names.iter().find(|&&(_, code)| code == value).unwrap_or(&names[0]).0,
        }
    }
}

pub(crate) const LINE_STYLES: StyleNames = StyleNames::Coded(&[
    ("solid", "sol"),
    ("dotted", "dot"),
    ("dashed", "dsh"),
    ("arrow_left", "al"),
    ("arrow_right", "ar"),
    ("arrow_both", "ab"),
]);
pub(crate) const EXTENDS: StyleNames =
    StyleNames::Coded(&[("none", "n"), ("left", "l"), ("right", "r"), ("both", "b")]);
pub(crate) const YLOCS: StyleNames =
    StyleNames::Coded(&[("price", "pr"), ("abovebar", "ab"), ("belowbar", "bl")]);
pub(crate) const LABEL_STYLES: StyleNames = StyleNames::Coded(&[
    ("label_down", "ldn"),
    ("label_up", "lup"),
    ("label_left", "llf"),
    ("label_right", "lrg"),
    ("label_lower_left", "llwlf"),
    ("label_lower_right", "llwrg"),
    ("label_upper_left", "luplf"),
    ("label_upper_right", "luprg"),
    ("label_center", "lcn"),
    ("none", "none"),
    ("xcross", "xcr"),
    ("cross", "cr"),
    ("triangleup", "tup"),
    ("triangledown", "tdn"),
    ("flag", "flg"),
    ("circle", "cir"),
    ("arrowup", "aup"),
    ("arrowdown", "adn"),
    ("square", "sq"),
    ("diamond", "dia"),
    ("text_outline", "to"),
]);
pub(crate) const SHAPES: StyleNames = StyleNames::Coded(&[
    ("xcross", "shape_xcross"),
    ("cross", "shape_cross"),
    ("circle", "shape_circle"),
    ("triangleup", "shape_triangle_up"),
    ("triangledown", "shape_triangle_down"),
    ("flag", "shape_flag"),
    ("arrowup", "shape_arrow_up"),
    ("arrowdown", "shape_arrow_down"),
    ("labelup", "shape_label_up"),
    ("labeldown", "shape_label_down"),
    ("square", "shape_square"),
    ("diamond", "shape_diamond"),
]);
pub(crate) const LOCATIONS: StyleNames = StyleNames::Coded(&[
    ("abovebar", "AboveBar"),
    ("belowbar", "BelowBar"),
    ("top", "Top"),
    ("bottom", "Bottom"),
    ("absolute", "Absolute"),
]);
pub(crate) const SIZES: StyleNames = StyleNames::Plain(&["normal", "auto", "tiny", "small", "large", "huge"]);
pub(crate) const HALIGNS: StyleNames = StyleNames::Plain(&["center", "left", "right"]);
pub(crate) const VALIGNS: StyleNames = StyleNames::Plain(&["center", "top", "bottom"]);
pub(crate) const FONTS: StyleNames = StyleNames::Plain(&["default", "monospace"]);
pub(crate) const POSITIONS: StyleNames = StyleNames::Plain(&[
    "top_right",
    "top_left",
    "top_center",
    "middle_left",
    "middle_center",
    "middle_right",
    "bottom_left",
    "bottom_center",
    "bottom_right",
]);
pub(crate) const PLOT_STYLES: StyleNames = StyleNames::Plain(&[
    "line",
    "linebr",
    "stepline",
    "stepline_diamond",
    "steplinebr",
    "histogram",
    "cross",
    "area",
    "areabr",
    "columns",
    "circles",
]);
pub(crate) const DASHES: StyleNames = StyleNames::Plain(&["solid", "dotted", "dashed"]);

/// `display.*`, from the lowest bit up.
pub(crate) const DISPLAYS: [&str; 5] = ["pane", "data_window", "price_scale", "status_line", "pine_screener"];
