//! Decides, for the formatter, which tokens of a line have a space between them.

use crate::contextual::after_type_arguments;
use crate::token::{Token, TokenKind};

pub struct Spacing<'a> {
    source: &'a str,
    tokens: &'a [Token],
    /// The last token that was written.
    previous: TokenKind,
    /// Whether that token joins the next one, as `(` and the sign of `-1` do.
    joins_next: bool,
    /// The index after the `>` of the latest type arguments.
    types_end: usize,
}

impl<'a> Spacing<'a> {
    pub fn new(source: &'a str, tokens: &'a [Token]) -> Self {
        Self { source, tokens, previous: TokenKind::Newline, joins_next: false, types_end: 0 }
    }

    /// Moves on to the token at this index, and returns whether a space goes before it.
    pub fn advance(&mut self, at: usize) -> bool {
        use TokenKind::*;
        let kind = self.tokens[at].kind;
        if at >= self.types_end {
            self.types_end = self.type_arguments_end(at).unwrap_or(self.types_end);
        }
        let in_types = at < self.types_end;
        let follows_value = at > 0 && self.tokens[at - 1].kind.ends_value();
        let joins_previous = match kind {
            Comma | CloseParen | CloseSquare => true,
            // A dot straight after digits would become part of the number.
            Dot => self.previous != Int,
            OpenParen | OpenSquare => follows_value || at == self.types_end,
            Less | OpenTypes | Greater => in_types,
            _ => false,
        };
        let wants_space = !self.joins_next && !joins_previous;
        self.joins_next = match kind {
            OpenParen | OpenSquare | Dot => true,
            Plus | Minus => !follows_value,
            Less | OpenTypes => in_types,
            _ => false,
        };
        self.previous = kind;
        wants_space
    }

    /// Returns the index after the `>`, if type arguments start here as in `array<int> a` or `array.new<int>()`.
    fn type_arguments_end(&self, at: usize) -> Option<usize> {
        let follows_collection =
            || at > 0 && matches!(self.tokens[at - 1].text(self.source), "array" | "matrix" | "map");
        match self.tokens[at].kind {
            TokenKind::OpenTypes => after_type_arguments(self.tokens, at),
            TokenKind::Less if follows_collection() => after_type_arguments(self.tokens, at),
            _ => None,
        }
    }
}
