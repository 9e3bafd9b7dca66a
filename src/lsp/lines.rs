//! Converts between byte offsets and the protocol's positions.

use pineforge_transpiler::ide::ByteSpan;

use super::protocol::{TextPosition, TextRange};

pub struct LineIndex<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> LineIndex<'a> {
    /// A line ends with "\n", "\r\n" or "\r", in Pine as in the protocol.
    pub fn new(text: &'a str) -> Self {
        let bytes = text.as_bytes();
        let ends = memchr::memchr2_iter(b'\r', b'\n', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n"));
        Self { text, starts: std::iter::once(0).chain(ends.map(|at| at + 1)).collect() }
    }

    /// A position past the end of its line or of the text means that end, and one inside a character its start.
    pub fn offset(&self, TextPosition { line, character }: TextPosition) -> u32 {
        let Some(&start) = self.starts.get(line as usize) else { return self.text.len() as u32 };
        let mut units = 0;
        let is_past = |char: char| {
            units += char.len_utf16();
            units > character as usize || matches!(char, '\r' | '\n')
        };
        self.text[start..].find(is_past).map_or(self.text.len(), |length| start + length) as u32
    }

    pub fn span(&self, range: TextRange) -> ByteSpan {
        let start = self.offset(range.start);
        ByteSpan { start, end: self.offset(range.end).max(start) }
    }

    pub fn position(&self, offset: u32) -> TextPosition {
        let boundary = (0..=self.text.len().min(offset as usize)).rfind(|&at| self.text.is_char_boundary(at));
        let offset = boundary.unwrap_or(0);
        let line = self.starts.partition_point(|&start| start <= offset) - 1;
        TextPosition { line: line as u32, character: utf16_length(&self.text[self.starts[line]..offset]) }
    }

    pub fn range(&self, span: ByteSpan) -> TextRange {
        TextRange { start: self.position(span.start), end: self.position(span.end) }
    }
}

pub fn utf16_length(text: &str) -> u32 {
    (if text.is_ascii() { text.len() } else { text.encode_utf16().count() }) as u32
}

#[cfg(test)]
mod tests {
    use super::{LineIndex, TextPosition};

    #[test]
    fn positions_count_utf16_units_and_every_kind_of_line_end() {
        let lines = LineIndex::new("é🙂a\r\nb\rc\n");
        let at = |line, character| TextPosition { line, character };
        for (offset, position) in
            [(2, at(0, 1)), (6, at(0, 3)), (9, at(1, 0)), (11, at(2, 0)), (13, at(3, 0))]
        {
            assert_eq!((lines.position(offset), lines.offset(position)), (position, offset));
        }
        assert_eq!([at(0, 2), at(0, 99), at(99, 0)].map(|position| lines.offset(position)), [2, 7, 13]);
        assert_eq!(lines.position(3), at(0, 1));
    }
}
