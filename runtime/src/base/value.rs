//! How Pine's values are represented. Every one is `Copy`.
//!
//! | Pine | Rust | na |
//! |---|---|---|
//! | int, float, enum, plot | `f64` | NaN |
//! | bool | `bool`, or [`NaBool`] before v6 | false |
//! | string | [`Str`] | the empty string |
//! | color | [`Color`] | `Color::NA` |
//! | collections, objects, drawings | handles | id 0 |

use crate::base::color::Color;

pub const NA: f64 = f64::NAN;

/// Any Pine value in eight bytes, by NaN-boxing: a number, or a tag and a payload in the spare bits of a NaN.
///
/// Collections, fields and histories hold these, so none of them is generic, and the collector can
/// tell a handle from a number. Pine is statically typed, so reading one back checks no tag, and
/// [`Value::NA`] reads as the na of every type.
#[derive(Clone, Copy, Debug)]
pub struct Value(u64);

/// The type of the contents of a [`Value`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Number,
    Bool,
    Color,
    Str,
    /// An array, map, matrix or object.
    Reference,
    Drawing,
}

/// A tagged value's top 16 bits are this plus its kind, from 1. Arithmetic never makes a NaN with higher top
/// bits than this.
const FIRST_TAG: u64 = 0xFFF8;

impl Value {
    pub const NA: Self = Self(NA.to_bits());

    #[inline]
    const fn tagged(kind: ValueKind, payload: u32) -> Self {
        Self((FIRST_TAG + kind as u64) << 48 | payload as u64)
    }

    #[inline]
    pub fn kind(self) -> ValueKind {
        match (self.0 >> 48).saturating_sub(FIRST_TAG) {
            1 => ValueKind::Bool,
            2 => ValueKind::Color,
            3 => ValueKind::Str,
            4 => ValueKind::Reference,
            5 => ValueKind::Drawing,
            _ => ValueKind::Number,
        }
    }

    /// The raw bits. Equal bits mean equal values, and the reverse holds for everything but numbers and na.
    #[inline]
    pub fn bits(self) -> u64 {
        self.0
    }

    #[inline]
    pub fn get<T: From<Self>>(self) -> T {
        T::from(self)
    }

    #[inline]
    pub fn is_na(self) -> bool {
        match self.kind() {
            ValueKind::Number => !f64::from(self).is_finite(),
            ValueKind::Color => false,
            ValueKind::Bool | ValueKind::Str | ValueKind::Reference | ValueKind::Drawing => {
                self.0 as u32 == 0
            }
        }
    }
}

impl Default for Value {
    #[inline]
    fn default() -> Self {
        Self::NA
    }
}

impl From<f64> for Value {
    #[inline]
    fn from(number: f64) -> Self {
        Self(number.to_bits())
    }
}

impl From<Value> for f64 {
    #[inline]
    fn from(value: Value) -> Self {
        Self::from_bits(value.0)
    }
}

/// The bool of Pine v4 and v5, which can be na.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NaBool {
    #[default]
    Na,
    False,
    True,
}

impl NaBool {
    pub const NA: Self = Self::Na;

    #[inline]
    pub fn is_true(self) -> bool {
        self == Self::True
    }

    /// 1, 0 or na.
    #[inline]
    pub fn to_number(self) -> f64 {
        if self == Self::Na { NA } else { self.is_true().into() }
    }
}

impl From<bool> for NaBool {
    #[inline]
    fn from(flag: bool) -> Self {
        if flag { Self::True } else { Self::False }
    }
}

impl From<NaBool> for Value {
    #[inline]
    fn from(flag: NaBool) -> Self {
        Self::tagged(ValueKind::Bool, flag as u32)
    }
}

impl From<Value> for NaBool {
    #[inline]
    fn from(value: Value) -> Self {
        match value.0 as u32 {
            1 => Self::False,
            2 => Self::True,
            _ => Self::Na,
        }
    }
}

impl From<bool> for Value {
    #[inline]
    fn from(flag: bool) -> Self {
        NaBool::from(flag).into()
    }
}

impl From<Value> for bool {
    #[inline]
    fn from(value: Value) -> Self {
        value.0 as u32 == NaBool::True as u32
    }
}

impl From<Color> for Value {
    #[inline]
    fn from(color: Color) -> Self {
        color.bits().map_or(Self::NA, |rgba| Self::tagged(ValueKind::Color, rgba))
    }
}

impl From<Value> for Color {
    #[inline]
    fn from(value: Value) -> Self {
        if value.kind() == ValueKind::Color { Self::rgba(value.0 as u32) } else { Self::NA }
    }
}

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident: $kind:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub(crate) u32);

        impl $name {
            pub const NA: Self = Self(0);

            #[inline]
            pub fn is_na(self) -> bool {
                self.0 == 0
            }
        }

        impl From<$name> for Value {
            #[inline]
            fn from(handle: $name) -> Self {
                Self::tagged(ValueKind::$kind, handle.0)
            }
        }

        impl From<Value> for $name {
            #[inline]
            fn from(value: Value) -> Self {
                Self(value.0 as u32)
            }
        }
    )*};
}

handles! {
    /// An interned string: equal texts have equal handles.
    Str: Str;
    Array: Reference;
    Map: Reference;
    Matrix: Reference;
    /// An instance of a user-defined type, or a `chart.point`.
    Object: Reference;
    /// A line, label, box, table, linefill or polyline.
    Drawing: Drawing;
}

impl Str {
    /// The script's literal at `index` of the list that it hands to the engine.
    pub const fn literal(index: u32) -> Self {
        Self(index + 1)
    }
}
