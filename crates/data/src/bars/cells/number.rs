//! Parses numbers with either decimal mark, grouped digits, a currency sign, or a suffix of `K`, `M`, `B` or `T`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// Whether the cell says that there is no value.
pub fn is_missing(cell: &[u8]) -> bool {
    const WORDS: [&str; 11] = ["", "-", "--", ".", "na", "nan", "n/a", "#n/a", "null", "none", "\u{2014}"];
    WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

impl DecimalMark {
    /// Returns the mark with which more of `cells` parse, or `None` if both do equally well, as with `1,234`.
    pub fn detect<'a>(cells: impl IntoIterator<Item = &'a [u8]>) -> Option<Self> {
        let reads = |mark: Self, cell| i64::from(mark.parse(cell).is_some());
        let lead: i64 =
            cells.into_iter().map(|cell| reads(Self::Point, cell) - reads(Self::Comma, cell)).sum();
        (lead != 0).then_some(if lead > 0 { Self::Point } else { Self::Comma })
    }

    /// Parses a finite number.
    #[inline]
    pub fn parse(self, cell: &[u8]) -> Option<f64> {
        let plain = match self {
            Self::Point => fast_float2::parse(cell).ok(),
            Self::Comma => parse_with_comma(cell),
        };
        plain.or_else(|| self.parse_decorated(cell)).filter(|number: &f64| number.is_finite())
    }

    #[cold]
    fn parse_decorated(self, cell: &[u8]) -> Option<f64> {
        let is_decoration = |c: char| c.is_whitespace() || "$€£¥₹₩₽₿".contains(c);
        let text = str::from_utf8(cell).ok()?.trim_matches(is_decoration);
        let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let negative = bracketed.or_else(|| text.strip_prefix(['-', '\u{2212}']));
        let text = negative.or_else(|| text.strip_prefix('+')).unwrap_or(text).trim_matches(is_decoration);
        let scaled = [('K', 3), ('M', 6), ('B', 9), ('T', 12)].into_iter().find_map(|(suffix, exponent)| {
            Some((text.strip_suffix([suffix, suffix.to_ascii_lowercase()])?.trim_end(), exponent))
        });
        let (text, exponent) = scaled.unwrap_or((text, 0));
        let (whole, fraction) =
            text.split_once(if self == Self::Point { '.' } else { ',' }).unwrap_or((text, ""));
        let sign = if negative.is_some() { "-" } else { "" };
        fast_float2::parse(format!("{sign}{}.{fraction}e{exponent}", self.strip_grouping(whole)?)).ok()
    }

    /// Returns the digits of a whole number, if they are grouped in threes (or twos, as in India) or not at all.
    fn strip_grouping(self, whole: &str) -> Option<String> {
        let other_mark = if self == Self::Point { ',' } else { '.' };
        let groups: Vec<&str> =
            whole.split([other_mark, ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}']).collect();
        let well_grouped = match groups.as_slice() {
            [first, middle @ .., last] => {
                (1..=3).contains(&first.len())
                    && !first.starts_with('0')
                    && middle.iter().all(|group| (2..=3).contains(&group.len()))
                    && last.len() == 3
            }
            _ => true,
        };
        Some(groups.concat()).filter(|digits| well_grouped && digits.bytes().all(|b| b.is_ascii_digit()))
    }
}

/// Reads a plain number that has a decimal comma, without allocating.
fn parse_with_comma(cell: &[u8]) -> Option<f64> {
    let mut buffer = [0; 32];
    let text = buffer.get_mut(..cell.len())?;
    for (to, &from) in text.iter_mut().zip(cell) {
        *to = match from {
            b',' => b'.',
            b'.' => return None,
            other => other,
        };
    }
    fast_float2::parse(text).ok()
}

#[cfg(test)]
mod tests {
    use super::DecimalMark::{self, Comma, Point};

    #[test]
    fn reads_decorated_numbers_exactly() {
        for (mark, text, value) in [
            (Point, "1,816.73", 1816.73),
            (Point, "$ 273.36", 273.36),
            (Point, "-$5.10", -5.1),
            (Point, "(1,200.5)", -1200.5),
            (Point, "27.29M", 27_290_000.0),
            (Point, "1'234.5", 1234.5),
            (Point, "12,34,567", 1_234_567.0),
            (Point, "1.5e-7", 1.5e-7),
            (Comma, "1.816,73", 1816.73),
            (Comma, "1\u{a0}816,73 €", 1816.73),
            (Comma, "\u{2212}0,0001", -0.0001),
            (Comma, "1,1K", 1100.0),
        ] {
            assert_eq!(mark.parse(text.as_bytes()), Some(value), "{text}");
        }
    }

    #[test]
    fn refuses_what_is_not_a_number() {
        for text in ["", "-", "$", "K", "inf", "NaN", "1e999", "1,5", "0,123", "1.2.3", "12x", "--1", "1 2"] {
            assert_eq!(Point.parse(text.as_bytes()), None, "{text}");
        }
        assert_eq!(Comma.parse(b"1.5"), None);
    }

    #[test]
    fn detects_the_mark_only_from_evidence() {
        let detect = |cells: &[&str]| DecimalMark::detect(cells.iter().map(|cell| cell.as_bytes()));
        assert_eq!(detect(&["1,234", "7"]), None);
        assert_eq!(detect(&["1,234", "1,23"]), Some(Comma));
        assert_eq!(detect(&["1,234", "1,234,567"]), Some(Point));
    }
}
