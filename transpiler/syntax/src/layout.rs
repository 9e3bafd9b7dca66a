//! Joins wrapped lines and turns indentation into tokens.
//!
//! `Indent` and `Dedent` bracket a block, and `Newline` separates two lines of one block. An `else`
//! follows its `Dedent` directly, since it continues the same statement. All three are empty and sit
//! at the end of the line before, so that no node's span takes in a line break.

use crate::token::{Kind, Lexed, Token};

/// The columns of one level, and of a tab.
const LEVEL: usize = 4;

pub fn arrange(source: &str, Lexed { mut tokens, version }: Lexed) -> Vec<Token> {
    let is_v1 = version.is_none_or(|(number, _)| number == 1);
    flag_unclosed_brackets(&mut tokens);
    let mut layout = Layout { tokens: Vec::with_capacity(tokens.len()), blocks: Vec::new() };
    let mut brackets = 0;
    let mut line_start = None;
    for token in tokens {
        if token.kind == Kind::Newline {
            line_start = Some(token.span.end as usize);
            continue;
        }
        if let Some(start) = line_start.take()
            && brackets == 0
            && !(is_v1 && layout.runs_on_into(token.kind))
        {
            layout.start_line(width(&source[start..token.span.start as usize]), token.kind);
        }
        brackets = (brackets + token.kind.bracket_change()).max(0);
        layout.tokens.push(token);
    }
    layout.close_blocks_beyond(0);
    layout.tokens
}

fn width(indentation: &str) -> usize {
    let columns = |char| match char {
        '\t' => LEVEL,
        ' ' | '\u{a0}' | '\u{3000}' => 1,
        _ => 0,
    };
    indentation.chars().map(columns).sum()
}

/// Lines inside brackets are joined, so one that is never closed would swallow the rest of the script.
fn flag_unclosed_brackets(tokens: &mut [Token]) {
    let mut open: Vec<usize> = Vec::new();
    for index in 0..tokens.len() {
        let opener = match tokens[index].kind {
            Kind::OpenParen | Kind::OpenSquare => {
                open.push(index);
                continue;
            }
            Kind::CloseParen => Kind::OpenParen,
            Kind::CloseSquare => Kind::OpenSquare,
            _ => continue,
        };
        if let Some(inner) = open.pop()
            && tokens[inner].kind != opener
            && open.pop_if(|outer| tokens[*outer].kind == opener).is_some()
        {
            tokens[inner].kind = Kind::UnclosedBracket;
        }
    }
    for index in open {
        tokens[index].kind = Kind::UnclosedBracket;
    }
}

struct Layout {
    tokens: Vec<Token>,
    /// The indent of each open block.
    blocks: Vec<usize>,
}

impl Layout {
    /// Whether the last line is unfinished, or no statement can start with `first`. In v1 that
    /// makes a wrapped line, whatever its indent.
    fn runs_on_into(&self, first: Kind) -> bool {
        let needs_more = |kind: Kind| kind.is_infix() || matches!(kind, Kind::Plus | Kind::Minus | Kind::Not);
        first.is_infix() || self.tokens.last().is_some_and(|last| needs_more(last.kind))
    }

    fn start_line(&mut self, indent: usize, first: Kind) {
        if first == Kind::Else {
            if !self.close_blocks_beyond(indent) {
                self.push(Kind::Newline);
            }
        } else if indent.is_multiple_of(LEVEL) && !self.tokens.is_empty() {
            self.start_statement(indent);
        }
    }

    fn start_statement(&mut self, indent: usize) {
        if indent > self.indent() {
            self.blocks.push(indent);
            return self.push(Kind::Indent);
        }
        // A block whose first line went in too far takes the indent of the lines after it.
        let block = self.blocks.partition_point(|&outer| outer < indent);
        if indent > 0 {
            self.blocks[block] = indent;
        }
        self.close_blocks_beyond(indent);
        self.push(Kind::Newline);
    }

    /// Returns whether there were any.
    fn close_blocks_beyond(&mut self, indent: usize) -> bool {
        let any = self.indent() > indent;
        while self.blocks.pop_if(|inner| *inner > indent).is_some() {
            self.push(Kind::Dedent);
        }
        any
    }

    fn indent(&self) -> usize {
        self.blocks.last().copied().unwrap_or(0)
    }

    fn push(&mut self, kind: Kind) {
        let end = self.tokens.last().map_or(0, |last| last.span.end);
        self.tokens.push(Token::empty(kind, end));
    }
}
