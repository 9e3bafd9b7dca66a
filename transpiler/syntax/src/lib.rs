//! Pine text to a syntax tree. Internal to `pineforge`: this crate has no stable API.
//!
//! The text passes through `token` (words and symbols), `layout` (lines and blocks), `contextual`
//! (what one token of lookahead cannot decide) and the grammar. One syntax serves every version of Pine.
//!
//! Editors also use `recover` (a tree despite errors), `cursor` (what is being typed) and `format`.
#![doc(hidden)]

pub mod ast;
mod builder;
mod contextual;
pub mod cursor;
mod error;
mod explain;
mod format;
mod layout;
mod literal;
mod recover;
mod spacing;
#[cfg(test)]
mod tests;
mod token;

lalrpop_util::lalrpop_mod!(
    #[allow(
        unused_qualifications,
        clippy::allow_attributes_without_reason,
        reason = "lalrpop writes this code"
    )]
    grammar
);

use ast::{ByteSpan, ParsedScript};
use builder::TreeBuilder;
pub use error::SyntaxError;
pub use format::{FormatError, format};
use token::{Token, TokenKind};

/// The longest source that [`parse`] accepts, in bytes.
pub const MAX_SOURCE_BYTES: usize = 4 * 1024 * 1024;

/// The deepest tree that [`parse`] returns. Each statement, expression and type is one level, so a
/// chain such as `a + b + c` takes a level for each operator.
pub const MAX_DEPTH: u32 = 1_000;

/// [`parse`] reports at most this many errors.
pub const MAX_ERRORS: usize = 20;

/// Parses a script, or reports the first error of each top-level statement that has one.
///
/// ```
/// let script = pineforge_syntax::parse("a = 1, b = 2").unwrap();
/// assert_eq!(script.statements.len(), 2);
/// ```
pub fn parse(source: &str) -> Result<ParsedScript, Vec<SyntaxError>> {
    let PartialScript { script, errors, .. } = parse_partial(source);
    if errors.is_empty() { Ok(script) } else { Err(errors) }
}

/// As much of a script as can be parsed.
#[derive(Debug, Default)]
pub struct PartialScript {
    pub script: ParsedScript,
    pub errors: Vec<SyntaxError>,
    /// The parts of the source that the tree leaves out, or holds in a repaired form.
    pub damaged: Vec<ByteSpan>,
}

/// Parses a script that may have errors, which are those of [`parse`].
pub fn parse_partial(source: &str) -> PartialScript {
    if source.len() > MAX_SOURCE_BYTES {
        let message = format!("the script is larger than the limit of {} MB", MAX_SOURCE_BYTES >> 20);
        let errors = vec![SyntaxError::new(ByteSpan::default(), message)];
        return PartialScript { errors, ..PartialScript::default() };
    }
    let (version, tokens) = tokenize(source);
    let parser = grammar::TopLevelParser::new();
    let mut builder = TreeBuilder::new(source);
    let (mut statements, mut errors, mut damaged) = (Vec::new(), Vec::new(), Vec::new());
    for line in top_level_lines(&tokens) {
        let input = line.iter().map(|&token| Ok((token.span.start, token, token.span.end)));
        match parser.parse(&mut builder, input) {
            Ok(parsed) => statements.extend(parsed),
            Err(_) if errors.len() == MAX_ERRORS => damaged.push(recover::span_of(line)),
            Err(error) => {
                errors.push(explain::explain(source, line, error));
                statements.extend(recover::recover(source, line, &mut damaged));
            }
        }
    }
    PartialScript { script: ParsedScript { version, statements }, errors, damaged }
}

/// Returns the version directive, and the tokens that the grammar reads.
fn tokenize(source: &str) -> (Option<(u32, ByteSpan)>, Vec<Token>) {
    let lexed = token::lex(source);
    (lexed.version, contextual::mark(source, &layout::arrange(source, lexed)))
}

/// Splits the tokens into unindented lines, each with the blocks under it. They are parsed separately, so
/// that one error hides no other.
fn top_level_lines(tokens: &[Token]) -> impl Iterator<Item = &[Token]> {
    let mut depth = 0;
    let ends_line = move |token: &Token| {
        depth += token.kind.block_change();
        depth == 0 && token.kind == TokenKind::Newline
    };
    tokens.split(ends_line).filter(|line| !line.is_empty())
}
