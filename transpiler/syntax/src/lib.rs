//! Pine text to a syntax tree. Internal to `pineforge`: this crate has no stable API.
//!
//! The text passes through `token` (words and symbols), `layout` (lines and blocks), `contextual`
//! (what one token of lookahead cannot decide) and the grammar. One syntax serves every version of Pine.
#![doc(hidden)]

pub mod ast;
mod builder;
mod contextual;
mod error;
mod explain;
mod layout;
mod literal;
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
use token::{Token, TokenKind};

/// The longest source that [`parse`] accepts, in bytes.
pub const MAX_SOURCE_BYTES: usize = 4 * 1024 * 1024;

/// The deepest tree that [`parse`] returns. Each statement, expression and type is one level, so a
/// chain such as `a + b + c` takes a level for each operator.
pub const MAX_DEPTH: u32 = 1_000;

/// [`parse`] stops after this many errors.
pub const MAX_ERRORS: usize = 20;

/// Parses a script, or reports the first error of each top-level statement that has one.
///
/// ```
/// let script = pineforge_syntax::parse("a = 1, b = 2").unwrap();
/// assert_eq!(script.statements.len(), 2);
/// ```
pub fn parse(source: &str) -> Result<ParsedScript, Vec<SyntaxError>> {
    if source.len() > MAX_SOURCE_BYTES {
        let message = format!("the script is larger than the limit of {} MB", MAX_SOURCE_BYTES >> 20);
        return Err(vec![SyntaxError::new(ByteSpan::default(), message)]);
    }
    let lexed = token::lex(source);
    let version = lexed.version;
    let tokens = contextual::mark(source, &layout::arrange(source, lexed));

    let parser = grammar::TopLevelParser::new();
    let mut builder = TreeBuilder::new(source);
    let mut statements = Vec::new();
    let mut errors = Vec::new();
    for line in top_level_lines(&tokens) {
        let input = line.iter().map(|&token| Ok((token.span.start, token, token.span.end)));
        match parser.parse(&mut builder, input) {
            Ok(parsed) => statements.extend(parsed),
            Err(error) => errors.push(explain::explain(source, line, error)),
        }
        if errors.len() == MAX_ERRORS {
            break;
        }
    }
    if errors.is_empty() { Ok(ParsedScript { version, statements }) } else { Err(errors) }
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
