//! The lexer. It never fails: text that is not Pine becomes a token that the grammar rejects.

use logos::{Lexer, Logos};

use crate::ast::ByteSpan;
use crate::literal;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\x0c\u{a0}\u{200b}\u{3000}\u{feff}]+")]
pub enum TokenKind {
    #[regex("[A-Za-z_][A-Za-z0-9_]*")]
    Name,
    #[regex("[0-9]+")]
    Int,
    #[regex(r"([0-9]+\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+")]
    Float,
    #[regex(r#"["']"#, string)]
    String,
    #[regex("#[A-Za-z0-9]+")]
    Color,

    #[token("and")]
    And,
    #[token("break")]
    Break,
    #[token("continue")]
    Continue,
    #[token("else")]
    Else,
    #[token("false")]
    False,
    #[token("for")]
    For,
    #[token("if")]
    If,
    #[token("not")]
    Not,
    #[token("or")]
    Or,
    #[token("true")]
    True,
    #[token("var")]
    Var,
    #[token("varip")]
    Varip,

    #[token("(")]
    OpenParen,
    #[token(")")]
    CloseParen,
    #[token("[")]
    OpenSquare,
    #[token("]")]
    CloseSquare,
    #[token(",")]
    Comma,
    #[token(".")]
    Dot,
    #[token("?")]
    Question,
    #[token(":")]
    Colon,
    #[token("=>")]
    Arrow,
    #[token("+")]
    Plus,
    #[token("-")]
    Minus,
    #[token("*")]
    Star,
    #[token("/")]
    Slash,
    #[token("%")]
    Percent,
    #[token("<")]
    Less,
    #[token("<=")]
    LessEqual,
    #[token(">")]
    Greater,
    #[token(">=")]
    GreaterEqual,
    #[token("==")]
    EqualEqual,
    #[token("!=")]
    NotEqual,
    #[token("=")]
    Equal,
    #[token(":=")]
    ColonEqual,
    #[token("+=")]
    PlusEqual,
    #[token("-=")]
    MinusEqual,
    #[token("*=")]
    StarEqual,
    #[token("/=")]
    SlashEqual,
    #[token("%=")]
    PercentEqual,

    #[token("//", comment)]
    Comment,
    /// Any line break before `layout` runs, and afterwards only a break that separates two statements.
    #[regex(r"\r\n?|\n")]
    Newline,
    Indent,
    Dedent,

    // Words that are keywords only in some places, and otherwise names.
    As,
    By,
    Const,
    Enum,
    Export,
    Import,
    In,
    Input,
    Method,
    Once,
    Series,
    Simple,
    Switch,
    To,
    Type,
    While,

    /// An empty token in front of a declaration of variables.
    Declaration,
    /// An empty token in front of a function's definition.
    Definition,
    /// The `<` of `array.new<float>()`.
    OpenTypes,
    /// `author/name/version`
    LibraryPath,
    /// An empty token that `recover` puts in place of a value.
    Missing,

    /// A symbol that Pine does not have, such as `&&`.
    #[regex(r"&&|\|\||\*\*")]
    #[token("/*", block_comment)]
    Foreign,
    UnclosedString,
    UnclosedBracket,
}

impl TokenKind {
    pub fn block_change(self) -> i32 {
        i32::from(self == Self::Indent) - i32::from(self == Self::Dedent)
    }

    pub fn bracket_change(self) -> i32 {
        match self {
            Self::OpenParen | Self::OpenSquare => 1,
            Self::CloseParen | Self::CloseSquare => -1,
            _ => 0,
        }
    }

    pub fn is_layout(self) -> bool {
        matches!(self, Self::Newline | Self::Indent | Self::Dedent)
    }

    pub fn is_reserved_word(self) -> bool {
        use TokenKind::*;
        matches!(self, And | Break | Continue | Else | False | For | If | Not | Or | True | Var | Varip)
    }

    pub fn is_assignment(self) -> bool {
        use TokenKind::*;
        matches!(self, Equal | ColonEqual | PlusEqual | MinusEqual | StarEqual | SlashEqual | PercentEqual)
    }

    /// Whether this only ever stands between two operands.
    pub fn is_infix(self) -> bool {
        use TokenKind::*;
        let is_comparison = matches!(self, Less | LessEqual | Greater | GreaterEqual | EqualEqual | NotEqual);
        is_comparison
            || self.is_assignment()
            || matches!(self, And | Or | Question | Colon | Star | Slash | Percent)
    }

    /// Whether this token is a whole value by itself.
    pub fn is_atom(self) -> bool {
        use TokenKind::*;
        matches!(self, Name | Int | Float | String | Color | True | False)
    }

    pub fn ends_value(self) -> bool {
        self.is_atom() || self.bracket_change() < 0
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub span: ByteSpan,
}

impl Token {
    pub fn empty(kind: TokenKind, at: u32) -> Self {
        Self { kind, span: ByteSpan { start: at, end: at } }
    }

    pub fn is_empty(self) -> bool {
        self.span.start == self.span.end
    }

    pub fn text(self, source: &str) -> &str {
        &source[self.span.range()]
    }
}

pub struct Lexed {
    /// The tokens, without comments.
    pub tokens: Vec<Token>,
    pub version: Option<(u32, ByteSpan)>,
}

pub fn lex(source: &str) -> Lexed {
    let mut tokens: Vec<Token> = Vec::with_capacity(source.len() / 4);
    let mut version = None;
    for (kind, range) in TokenKind::lexer(source).spanned() {
        let span = ByteSpan { start: range.start as u32, end: range.end as u32 };
        let token = Token { kind: kind.unwrap_or(TokenKind::Foreign), span };
        if token.kind != TokenKind::Comment {
            tokens.push(token);
        } else if version.is_none() && tokens.last().is_none_or(|last| last.kind == TokenKind::Newline) {
            version = version_directive(token.text(source)).map(|number| (number, span));
        }
    }
    Lexed { tokens, version }
}

pub fn comments(source: &str) -> impl Iterator<Item = &str> {
    let tokens = TokenKind::lexer(source).spanned();
    tokens.filter(|(kind, _)| *kind == Ok(TokenKind::Comment)).map(|(_, range)| &source[range])
}

fn version_directive(comment: &str) -> Option<u32> {
    let setting = comment.strip_prefix("//")?.trim_start().strip_prefix("@version")?;
    setting.trim_start().strip_prefix('=')?.trim().parse().ok()
}

fn string(lexer: &mut Lexer<TokenKind>) -> TokenKind {
    let (length, closed) = literal::measure_string(&lexer.source()[lexer.span().start..]);
    lexer.bump(length - 1);
    if closed { TokenKind::String } else { TokenKind::UnclosedString }
}

fn comment(lexer: &mut Lexer<TokenKind>) {
    let rest = lexer.remainder();
    lexer.bump(rest.bytes().position(|byte| matches!(byte, b'\r' | b'\n')).unwrap_or(rest.len()));
}

/// Consumes a whole `/* */` comment, so that it is one error and not one for each of its lines.
fn block_comment(lexer: &mut Lexer<TokenKind>) {
    let rest = lexer.remainder();
    lexer.bump(rest.find("*/").map_or(rest.len(), |end| end + "*/".len()));
}
