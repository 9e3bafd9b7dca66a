//! Joins wrapped lines and turns indentation into tokens.
//!
//! `Indent` and `Dedent` bracket a block, and `Newline` separates two lines of one block. An `else`
//! follows its `Dedent` directly, since it continues the same statement. All three are empty and sit
//! at the end of the line before, so that no node's span takes in a line break.

use crate::token::{Lexed, Token, TokenKind};

/// The width in columns of one level of indentation, and of a tab.
pub const INDENT_WIDTH: usize = 4;

pub fn arrange(source: &str, Lexed { mut tokens, version }: Lexed) -> Vec<Token> {
    let is_v1 = version.is_none_or(|(number, _)| number == 1);
    flag_unclosed_brackets(&mut tokens);
    let mut layout = LayoutBuilder { tokens: Vec::with_capacity(tokens.len()), blocks: Vec::new() };
    let mut brackets = 0;
    let mut line_start = None;
    for token in tokens {
        if token.kind == TokenKind::Newline {
            line_start = Some(token.span.end as usize);
            continue;
        }
        if let Some(start) = line_start.take()
            && brackets == 0
            && !(is_v1 && layout.continues_into(token.kind))
        {
            layout.start_line(width(&source[start..token.span.start as usize]), token.kind);
        }
        brackets = (brackets + token.kind.bracket_change()).max(0);
        layout.tokens.push(token);
    }
    layout.close_blocks_beyond(0);
    layout.tokens
}

pub fn width(indentation: &str) -> usize {
    let columns = |char| match char {
        '\t' => INDENT_WIDTH,
        ' ' | '\u{a0}' | '\u{3000}' => 1,
        _ => 0,
    };
    indentation.chars().map(columns).sum()
}

/// Marks the brackets that are never closed. Lines inside brackets are joined, so such a bracket would
/// otherwise swallow the rest of the script.
fn flag_unclosed_brackets(tokens: &mut [Token]) {
    let mut open: Vec<usize> = Vec::new();
    for index in 0..tokens.len() {
        let opener = match tokens[index].kind {
            TokenKind::OpenParen | TokenKind::OpenSquare => {
                open.push(index);
                continue;
            }
            TokenKind::CloseParen => TokenKind::OpenParen,
            TokenKind::CloseSquare => TokenKind::OpenSquare,
            _ => continue,
        };
        if let Some(inner) = open.pop()
            && tokens[inner].kind != opener
            && open.pop_if(|outer| tokens[*outer].kind == opener).is_some()
        {
            tokens[inner].kind = TokenKind::UnclosedBracket;
        }
    }
    for index in open {
        tokens[index].kind = TokenKind::UnclosedBracket;
    }
}

struct LayoutBuilder {
    tokens: Vec<Token>,
    /// The indent of each open block.
    blocks: Vec<usize>,
}

impl LayoutBuilder {
    /// Whether the last line is unfinished, or no statement can start with `first`. In v1 that
    /// makes a wrapped line, whatever its indent.
    fn continues_into(&self, first: TokenKind) -> bool {
        let needs_more = |kind: TokenKind| {
            kind.is_infix() || matches!(kind, TokenKind::Plus | TokenKind::Minus | TokenKind::Not)
        };
        first.is_infix() || self.tokens.last().is_some_and(|last| needs_more(last.kind))
    }

    fn start_line(&mut self, indent: usize, first: TokenKind) {
        if first == TokenKind::Else {
            if !self.close_blocks_beyond(indent) {
                self.push(TokenKind::Newline);
            }
        } else if indent.is_multiple_of(INDENT_WIDTH) && !self.tokens.is_empty() {
            self.start_statement(indent);
        }
    }

    fn start_statement(&mut self, indent: usize) {
        if indent > self.indent() {
            self.blocks.push(indent);
            return self.push(TokenKind::Indent);
        }
        // If a block's first line was indented too far, the block takes the indent of the lines after it.
        let block = self.blocks.partition_point(|&outer| outer < indent);
        if indent > 0 {
            self.blocks[block] = indent;
        }
        self.close_blocks_beyond(indent);
        self.push(TokenKind::Newline);
    }

    /// Closes the blocks that are indented further than `indent`, and returns whether there were any.
    fn close_blocks_beyond(&mut self, indent: usize) -> bool {
        let any = self.indent() > indent;
        while self.blocks.pop_if(|inner| *inner > indent).is_some() {
            self.push(TokenKind::Dedent);
        }
        any
    }

    fn indent(&self) -> usize {
        self.blocks.last().copied().unwrap_or(0)
    }

    fn push(&mut self, kind: TokenKind) {
        let end = self.tokens.last().map_or(0, |last| last.span.end);
        self.tokens.push(Token::empty(kind, end));
    }
}
