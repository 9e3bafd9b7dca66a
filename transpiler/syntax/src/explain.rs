//! Turns the generated parser's errors into messages in Pine's terms, which name the usual mistakes.

use lalrpop_util::ParseError;

use crate::ast::ByteSpan;
use crate::builder::GrammarError;
use crate::token::{Token, TokenKind};
use crate::{SyntaxError, literal};

const WRAP_HINT: &str =
    "to continue a line, indent the next one by a number of spaces that is not a multiple of 4";
const BLOCK_HINT: &str = "put the block on the lines below, indented by 4 more spaces or a tab";

/// Explains a parse error. `tokens` is the top-level statement that failed.
pub fn explain(source: &str, tokens: &[Token], failure: GrammarError) -> SyntaxError {
    let end = Token::empty(TokenKind::Newline, tokens.last().map_or(0, |last| last.span.end));
    let (found, expected) = match failure {
        ParseError::User { error } => return error,
        ParseError::UnrecognizedToken { token: (_, token, _), expected } => (token, expected),
        ParseError::UnrecognizedEof { expected, .. } => (end, expected),
        ParseError::ExtraToken { token: (_, token, _) } => (token, Vec::new()),
        ParseError::InvalidToken { .. } => (end, Vec::new()),
    };
    let written: Vec<Token> = tokens
        .iter()
        .copied()
        .filter(|token| !matches!(token.kind, TokenKind::Declaration | TokenKind::Definition))
        .collect();
    let (before, rest) =
        written.split_at(written.partition_point(|token| token.span.start < found.span.start));
    let line_start = before.iter().rposition(|token| token.kind.is_layout()).map_or(0, |at| at + 1);
    let found = rest.first().copied().unwrap_or(end);
    let error_site = ErrorSite { source, line: &before[line_start..], found, rest, expected };
    error_site
        .unclosed()
        .or_else(|| error_site.foreign_symbol())
        .or_else(|| error_site.foreign_word())
        .or_else(|| error_site.line_break())
        .or_else(|| error_site.misplaced())
        .unwrap_or_else(|| error_site.unexpected())
}

/// The place at which the parser stopped.
struct ErrorSite<'a> {
    source: &'a str,
    /// The tokens of the same line before `found`.
    line: &'a [Token],
    found: Token,
    /// The token `found`, and the tokens after it.
    rest: &'a [Token],
    /// The grammar's names for the tokens that it would have taken, in quotes.
    expected: Vec<String>,
}

impl ErrorSite<'_> {
    /// Explains an unclosed string or bracket. A missing quote also hides brackets, so strings come first.
    fn unclosed(&self) -> Option<SyntaxError> {
        let rest_of_line = self.rest.iter().take_while(|token| !token.kind.is_layout());
        let is_open = |token: &&Token| token.kind == TokenKind::UnclosedString;
        let mut line = self.line.iter().chain(rest_of_line);
        if let Some(open) = line.clone().find(is_open) {
            let ran_on = |token: &&Token| {
                token.kind == TokenKind::String && literal::is_wrapped_string(token.text(self.source))
            };
            let start = line.find(ran_on).unwrap_or(open).span.start;
            let error = SyntaxError::new(ByteSpan { start, end: start + 1 }, "this string is never closed");
            return Some(
                error.with_label("it starts here").with_hint("end it with the quote that it starts with"),
            );
        }
        (self.found.kind == TokenKind::UnclosedBracket).then(|| {
            let closer = if self.text() == "(" { ')' } else { ']' };
            self.error(format!("this `{}` is never closed", self.text()))
                .with_hint(format!("add the missing `{closer}`"))
        })
    }

    fn foreign_symbol(&self) -> Option<SyntaxError> {
        if self.found.kind != TokenKind::Foreign {
            return None;
        }
        let text = self.text();
        if text.starts_with("/*") {
            let span = ByteSpan { end: self.found.span.start + 2, ..self.found.span };
            return Some(
                SyntaxError::new(span, "Pine has no block comments").with_hint("start each line with `//`"),
            );
        }
        let error = self.error(format!("Pine has no `{text}`"));
        let hint = match text {
            "&&" | "&" => return Some(error.with_replacement("and")),
            "||" | "|" => return Some(error.with_replacement("or")),
            "!" => return Some(error.with_replacement("not")),
            "**" | "^" => "write `math.pow(base, exponent)`",
            "{" | "}" => "a block needs no braces: indent its lines by 4 spaces or a tab",
            ";" => "a statement ends with its line; separate two on one line with a comma",
            "#" => "a comment starts with `//`",
            "\\" => WRAP_HINT,
            "“" | "”" | "„" | "‘" | "’" | "`" => "write strings in straight quotes, \" or '",
            "–" | "—" | "−" => "write a plain `-`",
            _ => {
                let code = text.chars().next().map_or(0, u32::from);
                let message =
                    format!("the character `{}` (U+{code:04X}) is not part of Pine", text.escape_debug());
                return Some(self.error(message).with_hint("it can stand only in a string or a comment"));
            }
        };
        Some(error.with_hint(hint))
    }

    fn foreign_word(&self) -> Option<SyntaxError> {
        let error =
            |word: Token| SyntaxError::new(word.span, format!("Pine has no `{}`", word.text(self.source)));
        let (word, hint) = match self.line.first().map(|&first| (first, first.text(self.source)))? {
            (first, "elif" | "elseif" | "elsif") => return Some(error(first).with_replacement("else if")),
            (first, "return") => (first, "the value of a function is that of its last line"),
            (first, "def" | "function" | "func" | "fn") => {
                (first, "define a function as `name(parameters) =>`")
            }
            _ if self.text() == "then" => (self.found, BLOCK_HINT),
            _ => return None,
        };
        Some(error(word).with_hint(hint))
    }

    /// Explains a line that ends too early, or that is wrongly joined to the line before.
    fn line_break(&self) -> Option<SyntaxError> {
        let previous = *self.line.last()?;
        let wants_block = self.expects("indent");
        if !self.found.kind.is_layout() {
            let gap = &self.source[previous.span.end as usize..self.found.span.start as usize];
            let in_brackets = self.open_bracket().is_some();
            return (gap.contains(['\r', '\n']) && !in_brackets).then(|| {
                self.error("this line is read as part of the line above")
                    .with_label("its indent is not a multiple of 4")
                    .with_hint(if wants_block {
                        BLOCK_HINT
                    } else {
                        "indent a statement by 4 spaces for each block"
                    })
            });
        }
        let error = if wants_block {
            SyntaxError::new(previous.span, "expected an indented block after this line")
                .with_hint(BLOCK_HINT)
        } else if self.expects("int") && !matches!(previous.kind, TokenKind::Comma) {
            let message = format!("expected a value after `{}`", previous.text(self.source));
            SyntaxError::new(previous.span, message).with_label("the line ends here").with_hint(WRAP_HINT)
        } else if self.found.kind == TokenKind::Indent && !self.expects("to") && !self.expects("in") {
            let next = self.rest.get(1)?;
            let error =
                SyntaxError::new(next.span, "this line is indented, but the line above opens no block");
            error.with_hint(WRAP_HINT)
        } else {
            SyntaxError::new(previous.span, format!("expected {} after this", self.likely_missing()?))
                .with_label("the line ends here")
        };
        Some(error)
    }

    /// Explains a valid token in a place where people often put it by mistake.
    fn misplaced(&self) -> Option<SyntaxError> {
        let previous = self.line.last().map(|token| token.kind);
        let in_condition = self.expects("indent") || self.open_bracket().is_some() || self.expects(":");
        let (message, hint) = match self.found.kind {
            TokenKind::Equal if previous == Some(TokenKind::EqualEqual) => {
                ("Pine has no `===`", "write `==`")
            }
            TokenKind::Equal if self.expects(":=") => {
                ("only a name can be declared with `=`", "write `:=` to change a field, or `==` to compare")
            }
            TokenKind::Equal if in_condition || self.expects("==") => {
                return Some(self.error("`=` does not compare").with_replacement("=="));
            }
            TokenKind::ColonEqual if self.expects("=") => {
                ("a declaration takes `=`", "`:=` changes a variable that is already declared")
            }
            TokenKind::Colon if self.expects("indent") => {
                ("a block starts without a colon", "remove the `:`")
            }
            TokenKind::Greater if previous == Some(TokenKind::Less) => ("Pine has no `<>`", "write `!=`"),
            TokenKind::Else => ("this `else` follows no `if` block", "indent it exactly as far as its `if`"),
            TokenKind::Arrow => (
                "`=>` belongs to a function's definition or to an arm of a `switch`",
                "define functions outside any block, as `name(parameters) =>`; `>=` compares",
            ),
            TokenKind::If | TokenKind::For if self.expects("int") => (
                "a block cannot stand inside an expression",
                "assign it to a variable first, or write `condition ? a : b`",
            ),
            TokenKind::CloseParen | TokenKind::CloseSquare if self.open_bracket().is_none() => {
                ("this bracket closes nothing", "remove it, or add the bracket that opens it")
            }
            _ if self.line.is_empty() && self.expects("int") && self.is_operator() => {
                ("a statement cannot start with an operator", WRAP_HINT)
            }
            _ => return None,
        };
        Some(self.error(message).with_hint(hint))
    }

    fn unexpected(&self) -> SyntaxError {
        let found = match self.found.kind {
            TokenKind::String => "a string".into(),
            kind if kind.is_layout() => "the end of the line".into(),
            kind if kind.is_reserved_word() => format!("the keyword `{}`", self.text()),
            _ => format!("`{}`", self.text()),
        };
        let error = self.error(format!(
            "expected {}, found {found}",
            self.likely_missing().unwrap_or("the end of the line")
        ));
        let follows_value = self.line.last().is_some_and(|previous| previous.kind.ends_value());
        if self.expects("indent") {
            error.with_hint(BLOCK_HINT)
        } else if follows_value && self.found.kind.is_atom() && self.expects(",") {
            error.with_label("an operator or a comma may be missing before this")
        } else {
            error
        }
    }

    /// Describes the token that is most likely missing.
    fn likely_missing(&self) -> Option<&'static str> {
        const WANTED: [(&str, &str); 11] = [
            ("int", "a value"),
            ("name", "a name"),
            (":", "the `:` of `condition ? a : b`"),
            ("to", "`to`"),
            ("in", "`=` or `in`"),
            (")", "`)`"),
            ("]", "`]`"),
            ("=>", "`=>`"),
            ("indent", "the end of the line"),
            ("=", "`=` and a value"),
            ("(", "an operator or the end of the line"),
        ];
        // After `var x`, the `x` could still be a type, but the value is likelier to be missing.
        let is_declaration = self.expects("=") && self.expects("name") && !self.expects("in");
        let is_missing = |name| self.expects(name) && !(is_declaration && name == "name");
        WANTED.into_iter().find(|&(name, _)| is_missing(name)).map(|(_, words)| words)
    }

    fn open_bracket(&self) -> Option<&Token> {
        let mut depth = 0;
        self.line.iter().rev().find(|token| {
            depth += token.kind.bracket_change();
            depth > 0
        })
    }

    fn is_operator(&self) -> bool {
        use TokenKind::*;
        matches!(self.found.kind, And | Or | Question | Colon | Star | Slash | Percent | Dot)
            || matches!(self.found.kind, Less | LessEqual | Greater | GreaterEqual | EqualEqual | NotEqual)
    }

    fn expects(&self, name: &str) -> bool {
        self.expected.iter().any(|quoted| quoted.trim_matches('"') == name)
    }

    fn text(&self) -> &str {
        self.found.text(self.source)
    }

    fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError::new(self.found.span, message)
    }
}
