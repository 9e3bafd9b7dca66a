//! Describes the surroundings of an editor's cursor. It reads only tokens, since the line is rarely finished.

use crate::ast::ByteSpan;
use crate::contextual::MAX_TYPE_TOKENS;
use crate::token::{self, Token, TokenKind};
use crate::{MAX_SOURCE_BYTES, layout};

pub struct CursorContext {
    /// The name that is being typed, up to the cursor. There is none in a comment, a string or a number.
    pub word: Option<QualifiedName>,
    /// The end of the last token before the cursor.
    pub previous_end: u32,
    /// The innermost call whose brackets hold the cursor.
    pub call: Option<OpenCall>,
}

/// A name, and what stands before its dot.
pub struct QualifiedName {
    pub owner: NameOwner,
    pub span: ByteSpan,
}

#[derive(Debug, PartialEq, Eq)]
pub enum NameOwner {
    None,
    /// Names joined by dots, such as `ta` or `trade.entry`.
    Path(String),
    /// Any other expression, such as `trades.last()`.
    Value,
}

pub struct OpenCall {
    pub callee: QualifiedName,
    /// How many arguments come before the cursor's.
    pub position: usize,
    /// The name of the cursor's argument, if it has one.
    pub argument_name: Option<String>,
    /// The names of the arguments before the cursor's.
    pub earlier_names: Vec<String>,
    /// Whether the cursor is in the first word of its argument, where a parameter's name could go.
    pub starts_argument: bool,
}

pub fn is_word_character(char: char) -> bool {
    char.is_ascii_alphanumeric() || char == '_'
}

/// Whether `text` is one name, and not a reserved word.
pub fn is_name(text: &str) -> bool {
    matches!(token::lex(text).tokens[..], [only] if only.kind == TokenKind::Name && only.text(text) == text)
}

/// Returns the width in columns of the indent of the line that holds `offset`, counting up to `offset` at most.
pub fn indent_at(source: &str, offset: u32) -> usize {
    let line = source.get(..offset as usize).and_then(|before| before.rsplit(['\r', '\n']).next());
    let line = line.unwrap_or_default();
    layout::width(&line[..line.len() - line.trim_start().len()])
}

/// Returns `None` if `offset` is not a place in the source.
pub fn context(source: &str, offset: u32) -> Option<CursorContext> {
    let before = source.get(..offset as usize).filter(|_| source.len() <= MAX_SOURCE_BYTES)?;
    let tokens = layout::arrange(source, token::lex(source));
    let word = ByteSpan { start: before.trim_end_matches(is_word_character).len() as u32, end: offset };
    let (to_cursor, to_word) = (tokens_before(&tokens, offset), tokens_before(&tokens, word.start));

    let previous_end = to_cursor.last().map_or(0, |last| last.span.end);
    let gap = before.get(previous_end as usize..).unwrap_or_default();
    let in_comment = gap.rsplit(['\r', '\n']).next().is_some_and(|line| line.contains("//"));
    let in_literal = to_cursor.last().is_some_and(|last| {
        use TokenKind::*;
        offset <= last.span.end
            && matches!(last.kind, String | UnclosedString | Int | Float | Color | Foreign)
    });
    let follows_dot = to_word.last().is_some_and(|last| last.span.end == word.start);
    let owner = if follows_dot { owner(source, to_word) } else { NameOwner::None };
    let starts_argument = to_word.last().is_some_and(|last| last.kind == TokenKind::Comma || opens(last));
    Some(CursorContext {
        word: (!in_comment && !in_literal).then_some(QualifiedName { owner, span: word }),
        previous_end,
        call: open_call(source, to_cursor, starts_argument),
    })
}

/// Returns the tokens that start before `offset`, without the line breaks after the last.
fn tokens_before(tokens: &[Token], offset: u32) -> &[Token] {
    let before = &tokens[..tokens.partition_point(|token| token.span.start < offset)];
    &before[..before.iter().rposition(|token| !token.is_empty()).map_or(0, |last| last + 1)]
}

fn opens(token: &Token) -> bool {
    token.kind.bracket_change() > 0 || token.kind == TokenKind::UnclosedBracket
}

/// Returns the owner of a name that follows these tokens.
fn owner(source: &str, mut tokens: &[Token]) -> NameOwner {
    let mut names = Vec::new();
    while let [rest @ .., name, dot] = tokens
        && dot.kind == TokenKind::Dot
    {
        if name.kind != TokenKind::Name {
            return NameOwner::Value;
        }
        names.push(name.text(source));
        tokens = rest;
    }
    names.reverse();
    if names.is_empty() { NameOwner::None } else { NameOwner::Path(names.join(".")) }
}

/// Reads back from the end of `tokens` to the bracket of the call that they leave open.
fn open_call(source: &str, mut tokens: &[Token], mut starts_argument: bool) -> Option<OpenCall> {
    let (mut depth, mut position) = (0, 0);
    let (mut argument_name, mut earlier_names) = (None, Vec::new());
    while let Some((token, rest)) = tokens.split_last().filter(|(token, _)| !token.kind.is_layout()) {
        tokens = if token.text(source) == "(" { without_type_arguments(source, rest) } else { rest };
        let name = tokens.last().filter(|last| last.kind == TokenKind::Name);
        match (token.kind, name) {
            (TokenKind::CloseParen | TokenKind::CloseSquare, _) => depth += 1,
            _ if depth > 0 => depth -= usize::from(opens(token)),
            (TokenKind::Comma, _) => position += 1,
            (TokenKind::Equal, Some(name)) if position == 0 => argument_name = Some(name.text(source).into()),
            (TokenKind::Equal, Some(name)) => earlier_names.push(name.text(source).into()),
            (_, Some(name)) if token.text(source) == "(" => {
                let callee =
                    QualifiedName { owner: owner(source, &tokens[..tokens.len() - 1]), span: name.span };
                return Some(OpenCall { callee, position, argument_name, earlier_names, starts_argument });
            }
            // The commas so far were those of a list, which lies inside one argument.
            _ if opens(token) => (position, starts_argument) = (0, false),
            _ => {}
        }
    }
    None
}

/// Removes the `<float>` from tokens that end in `array.new<float>`.
fn without_type_arguments<'t>(source: &str, tokens: &'t [Token]) -> &'t [Token] {
    if tokens.last().is_none_or(|last| last.kind != TokenKind::Greater) {
        return tokens;
    }
    let length = tokens.iter().rev().take(MAX_TYPE_TOKENS).position(|token| token.kind == TokenKind::Less);
    match length.map(|length| &tokens[..tokens.len() - length - 1]) {
        Some(callee @ [.., owner, _, _]) if matches!(owner.text(source), "array" | "matrix" | "map") => {
            callee
        }
        _ => tokens,
    }
}
