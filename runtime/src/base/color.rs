//! Colours and `color.*`.

use std::fmt;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::base::ops::is_na;

/// Eight-bit red, green, blue and opacity, or na. In JSON it is `"#RRGGBBAA"`, or null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Color(Option<u32>);

impl Color {
    pub const NA: Self = Self(None);

    /// The colour written `#RRGGBBAA` in Pine.
    #[inline]
    pub const fn rgba(bits: u32) -> Self {
        Self(Some(bits))
    }

    #[inline]
    pub const fn bits(self) -> Option<u32> {
        self.0
    }

    #[inline]
    pub const fn is_na(self) -> bool {
        self.0.is_none()
    }

    /// Red, green, blue and opacity. An na colour is transparent black.
    #[inline]
    fn channels(self) -> [f64; 4] {
        self.0.unwrap_or(0).to_be_bytes().map(f64::from)
    }
}

/// `#RRGGBBAA`. An na colour is transparent.
impl fmt::Display for Color {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "#{:08X}", self.0.unwrap_or(0))
    }
}

impl Serialize for Color {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            self.0.map(|_| self.to_string()).serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Color {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return Option::deserialize(deserializer).map(Self);
        }
        let Some(text) = Option::<String>::deserialize(deserializer)? else { return Ok(Self::NA) };
        let digits = text.strip_prefix('#').filter(|digits| digits.len() == 8);
        let bits = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok());
        bits.map(Self::rgba).ok_or_else(|| D::Error::custom("expected a colour as #RRGGBBAA"))
    }
}

/// Converts a transparency of 0 to 100 to an opacity of 255 to 0. The cast clamps, and makes na fully
/// transparent.
#[inline]
fn opacity(transp: f64) -> u8 {
    (255.0 * (100.0 - transp) / 100.0 + 0.5) as u8
}

#[inline]
pub fn new(color: Color, transp: f64) -> Color {
    Color::rgba(color.0.unwrap_or(0) & !0xFF | u32::from(opacity(transp)))
}

#[inline]
pub fn rgb(red: f64, green: f64, blue: f64, transp: f64) -> Color {
    Color::rgba(u32::from_be_bytes([red as u8, green as u8, blue as u8, opacity(transp)]))
}

/// Applies the `transp` argument of v4 and v5, unless the colour already has a transparency of its own.
pub fn with_transp(color: Color, transp: f64) -> Color {
    if is_na(transp) || color.channels()[3] < 255.0 { color } else { new(color, transp) }
}

pub fn r(color: Color) -> f64 {
    color.channels()[0]
}

pub fn g(color: Color) -> f64 {
    color.channels()[1]
}

pub fn b(color: Color) -> f64 {
    color.channels()[2]
}

pub fn t(color: Color) -> f64 {
    (100.0 - color.channels()[3] * 100.0 / 255.0).round()
}

/// `color.from_gradient`. It blends with premultiplied opacity, so that a transparent end adds no hue.
pub fn from_gradient(value: f64, bottom: f64, top: f64, bottom_color: Color, top_color: Color) -> Color {
    let position = (value - bottom) / (top - bottom);
    if is_na(position) {
        return Color::rgba(0);
    }
    let position = if top < bottom { 0.0 } else { position.clamp(0.0, 1.0) };
    let (from, to) = (bottom_color.channels(), top_color.channels());
    let alpha = from[3] + (to[3] - from[3]) * position;
    let share = if alpha > 0.0 { to[3] * position / alpha } else { position };
    let blend = |channel: usize| (from[channel] + (to[channel] - from[channel]) * share) as u8;
    Color::rgba(u32::from_be_bytes([blend(0), blend(1), blend(2), alpha as u8]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::value::NA;

    const RED: Color = Color::rgba(0xFF0000FF);
    const BLUE: Color = Color::rgba(0x0000FFFF);

    #[test]
    fn every_whole_transparency_reads_back() {
        for transp in (0..=100).map(f64::from) {
            assert_eq!(t(new(RED, transp)), transp);
        }
        assert_eq!(new(RED, 50.0).to_string(), "#FF000080");
        assert_eq!(t(new(RED, NA)), 100.0);
        assert_eq!(new(Color::NA, 50.0), Color::rgba(0x80));
    }

    #[test]
    fn channels_are_truncated_and_clamped() {
        let color = rgb(300.0, -4.0, 17.9, -20.0);
        assert_eq!([r(color), g(color), b(color), t(color)], [255.0, 0.0, 17.0, 0.0]);
    }

    #[test]
    fn a_gradient_clamps_and_premultiplies() {
        assert_eq!(from_gradient(-1.0, 0.0, 10.0, RED, BLUE), RED);
        assert_eq!(from_gradient(11.0, 0.0, 10.0, RED, BLUE), BLUE);
        assert_eq!(from_gradient(5.0, 0.0, 10.0, RED, BLUE), Color::rgba(0x7F007FFF));
        assert_eq!(from_gradient(5.0, 0.0, 10.0, new(RED, 100.0), BLUE), Color::rgba(0x0000FF7F));
    }

    #[test]
    fn a_gradient_needs_a_rising_range() {
        assert_eq!(from_gradient(1.0, 10.0, 0.0, RED, BLUE), RED);
        for [value, bottom, top] in [[5.0, 3.0, 3.0], [3.0, 3.0, 3.0], [NA, 0.0, 1.0], [0.5, NA, 1.0]] {
            assert_eq!(from_gradient(value, bottom, top, RED, BLUE), Color::rgba(0));
        }
    }

    #[test]
    fn transp_applies_only_to_opaque_colours() {
        assert_eq!(t(with_transp(RED, 90.0)), 90.0);
        assert_eq!(t(with_transp(new(RED, 20.0), 90.0)), 20.0);
        assert_eq!(with_transp(RED, NA), RED);
    }
}
