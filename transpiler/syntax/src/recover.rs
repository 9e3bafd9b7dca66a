//! Makes a tree of a statement that does not parse, so that an editor still knows its variables and blocks.
//!
//! The line at which the parser stops is replaced by each of a few repairs in turn, from the one that keeps the
//! most of it to the one that drops it. The first that lets the parser pass the line is kept.

use std::ops::Range;

use lalrpop_util::ParseError;

use crate::ast::{ByteSpan, StatementBlock};
use crate::builder::TreeBuilder;
use crate::grammar::TopLevelParser;
use crate::token::{Token, TokenKind};

/// The most lines of one statement that are repaired. Every attempt parses the whole statement again.
const MAX_REPAIRS: usize = 8;

/// Some tokens, and those that replace them.
type Repair = (Range<usize>, Vec<Token>);

/// Returns what can be saved of a top-level statement, and adds the parts that were changed or lost to `damaged`.
pub fn recover(source: &str, statement: &[Token], damaged: &mut Vec<ByteSpan>) -> StatementBlock {
    let mut tokens = reopen_brackets(source, statement);
    let mut outcome = try_parse(source, &tokens);
    for _ in 0..MAX_REPAIRS {
        let Err(stop) = outcome else { break };
        let repaired = repairs(&tokens, stop).into_iter().find_map(|(range, replacement)| {
            let trial = [&tokens[..range.start], &replacement, &tokens[range.end..]].concat();
            let outcome = try_parse(source, &trial);
            let passes = outcome.as_ref().err().is_none_or(|&stop| stop > range.start + replacement.len());
            passes.then(|| (span_of(&tokens[range]), trial, outcome))
        });
        let Some((span, trial, trial_outcome)) = repaired else { break };
        damaged.push(span);
        (tokens, outcome) = (trial, trial_outcome);
    }
    outcome.unwrap_or_else(|_| {
        damaged.push(span_of(statement));
        Vec::new()
    })
}

pub fn span_of(tokens: &[Token]) -> ByteSpan {
    let ends = tokens.first().zip(tokens.last());
    ends.map(|(first, last)| ByteSpan { start: first.span.start, end: last.span.end }).unwrap_or_default()
}

/// Parses the tokens, or returns the index of the one at which the parser stopped.
fn try_parse(source: &str, tokens: &[Token]) -> Result<StatementBlock, usize> {
    let mut read = 0usize;
    let input =
        tokens.iter().inspect(|_| read += 1).map(|&token| Ok((token.span.start, token, token.span.end)));
    TopLevelParser::new().parse(&mut TreeBuilder::new(source), input).map_err(|error| match error {
        ParseError::UnrecognizedEof { .. } => tokens.len(),
        _ => read.saturating_sub(1),
    })
}

/// Turns brackets that are never closed back into brackets, so that the arguments after them are kept.
fn reopen_brackets(source: &str, statement: &[Token]) -> Vec<Token> {
    let mut is_open = false;
    let reopen = |&token: &Token| match token.kind {
        TokenKind::UnclosedBracket => {
            is_open = true;
            let kind = if token.text(source) == "(" { TokenKind::OpenParen } else { TokenKind::OpenSquare };
            Some(Token { kind, ..token })
        }
        // With no bracket around it, a named argument was taken for a declaration.
        TokenKind::Declaration if is_open => None,
        kind => {
            is_open &= !kind.is_layout();
            Some(token)
        }
    };
    statement.iter().filter_map(reopen).collect()
}

fn repairs(tokens: &[Token], stop: usize) -> Vec<Repair> {
    use TokenKind::*;
    let start = tokens[..stop].iter().rposition(|token| token.kind.is_layout()).map_or(0, |at| at + 1);
    let end = stop + tokens[stop..].iter().take_while(|token| !token.kind.is_layout()).count();
    if start == end {
        return Vec::new();
    }
    let line_end = tokens[end - 1].span.end;
    let followed_by = |head: &[Token], kinds: &[TokenKind]| {
        let added = kinds.iter().map(|&kind| Token::empty(kind, line_end));
        (start..end, head.iter().copied().chain(added).collect())
    };
    let head = &tokens[start..stop];
    let completed = complete(head, line_end);
    let mut repairs = vec![followed_by(&completed, &[]), followed_by(&completed, &[Indent, Missing, Dedent])];
    if tokens[start].kind != Definition {
        repairs.push(followed_by(&completed, &[Arrow, Missing]));
    }
    if let Some(at) = head.iter().position(|token| token.kind.is_assignment() || token.kind == Arrow) {
        repairs.push(followed_by(&head[..=at], &[Missing]));
    }
    repairs.extend([followed_by(&[], &[Missing]), followed_by(&[], &[If, Missing])]);
    repairs.push((whole_statement(tokens, start..end), Vec::new()));
    repairs
}

/// Ends an unfinished expression: adds the name or the value that it lacks, and closes its brackets and `?`s.
fn complete(head: &[Token], line_end: u32) -> Vec<Token> {
    use TokenKind::*;
    let mut awaited = Vec::new();
    for token in head {
        match token.kind {
            OpenParen => awaited.push(CloseParen),
            OpenSquare => awaited.push(CloseSquare),
            Question => awaited.push(Colon),
            kind => drop(awaited.pop_if(|closer| *closer == kind)),
        }
    }
    let mut tokens = head.to_vec();
    match head.last() {
        Some(last) if last.kind == Dot => tokens.push(Token::empty(Name, last.span.end)),
        Some(last) if last.kind.ends_value() || last.kind == Else => {}
        _ => tokens.push(Token::empty(Missing, line_end)),
    }
    for closer in awaited.into_iter().rev() {
        tokens.push(Token::empty(closer, line_end));
        tokens.extend((closer == Colon).then(|| Token::empty(Missing, line_end)));
    }
    tokens
}

/// Widens a line to take in the block under it, and one of the line breaks around them.
fn whole_statement(tokens: &[Token], Range { start, mut end }: Range<usize>) -> Range<usize> {
    let kind = |at: usize| tokens.get(at).map(|token| token.kind);
    let mut depth = 0;
    while let Some(next) = kind(end).filter(|&next| depth > 0 || next == TokenKind::Indent) {
        depth += next.block_change();
        end += 1;
    }
    if kind(end) == Some(TokenKind::Newline) {
        start..end + 1
    } else {
        start - usize::from(start > 0 && kind(start - 1) == Some(TokenKind::Newline))..end
    }
}
