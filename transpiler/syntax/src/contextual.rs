//! Decides what the grammar cannot with one token of lookahead: which words are keywords here, which
//! statements declare or define something, and which `<` opens type arguments.
//!
//! A word becomes a keyword only where no name could stand, so older scripts keep theirs.

use crate::ast::ByteSpan;
use crate::token::{Token, TokenKind};

/// The most tokens searched for a type's `>`, far more than any real type has. The bound keeps this pass linear.
pub const MAX_TYPE_TOKENS: usize = 64;

pub fn mark(source: &str, tokens: &[Token]) -> Vec<Token> {
    let mut marked = Vec::with_capacity(tokens.len() + tokens.len() / 8);
    let mut depth = 0;
    let mut in_members = false;
    for tokens in tokens.split_inclusive(|token| token.kind.is_layout()) {
        let start = marked.len();
        let end = tokens[tokens.len() - 1].kind;
        let line =
            LogicalLine { source, tokens, top_level: depth == 0, opens_block: end == TokenKind::Indent };
        line.mark(!in_members, &mut marked);
        if depth == 0 {
            in_members =
                marked[start..].iter().any(|token| matches!(token.kind, TokenKind::Type | TokenKind::Enum));
        }
        depth += end.block_change();
        in_members &= depth > 0;
    }
    marked
}

/// Returns the index after the `>` that closes the `<` at `open`, if only types stand between them.
pub fn after_type_arguments(tokens: &[Token], open: usize) -> Option<usize> {
    use TokenKind::*;
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate().skip(open).take(MAX_TYPE_TOKENS) {
        match token.kind {
            Less | OpenTypes => depth += 1,
            Greater if depth == 1 => return Some(at + 1),
            Greater => depth -= 1,
            Name | Dot | Comma | OpenSquare | CloseSquare => {}
            _ => break,
        }
    }
    None
}

/// One logical line: wrapped lines joined, with the layout token that ends them.
struct LogicalLine<'a> {
    source: &'a str,
    tokens: &'a [Token],
    top_level: bool,
    opens_block: bool,
}

impl LogicalLine<'_> {
    /// Appends the line's tokens to `marked`. A line has statements unless it lists fields or enum members.
    fn mark(&self, has_statements: bool, marked: &mut Vec<Token>) {
        let mut at = 0;
        let mut brackets = 0;
        let mut in_for = false;
        // The start of a line is the start of a statement, as is the place after a comma.
        let mut previous = TokenKind::Comma;
        while at < self.tokens.len() {
            let outermost = has_statements && brackets == 0;
            let starts_statement = outermost && matches!(previous, TokenKind::Comma | TokenKind::Arrow);
            let head = if starts_statement { self.mark_head(at, marked) } else { 0 };
            if head > 0 {
                at += head;
                previous = marked[marked.len() - 1].kind;
                continue;
            }
            let kind = match self.kind(at) {
                TokenKind::Name if in_for => self.for_word(at, previous),
                TokenKind::Name if starts_statement || outermost && previous.is_assignment() => {
                    self.structure_word(at, starts_statement)
                }
                TokenKind::Name => self.qualifier(at).unwrap_or(TokenKind::Name),
                TokenKind::Less if self.opens_type_arguments(at) => TokenKind::OpenTypes,
                kind if kind.is_reserved_word() && previous == TokenKind::Dot => TokenKind::Name,
                kind if kind.is_reserved_word() && brackets > 0 && self.kind(at + 1) == TokenKind::Equal => {
                    TokenKind::Name
                }
                kind => kind,
            };
            marked.push(self.retagged(at, kind));
            brackets += kind.bracket_change();
            in_for |= kind == TokenKind::For;
            previous = kind;
            at += 1;
        }
    }

    /// Marks the opening words of a definition, declaration or import, and returns how many tokens it consumed.
    fn mark_head(&self, start: usize, marked: &mut Vec<Token>) -> usize {
        let introduces =
            |at, word| self.top_level && self.word(at) == word && self.kind(at + 1) == TokenKind::Name;
        if self.top_level
            && self.word(start) == "import"
            && matches!(self.kind(start + 1), TokenKind::Name | TokenKind::Int)
        {
            return self.mark_import(start, marked);
        }
        let exported = introduces(start, "export");
        let at = start + usize::from(exported);
        let ends_after_name = self.kind(at + 2).is_layout();
        let method = introduces(at, "method");
        let (marker, first) = if introduces(at, "type") && ends_after_name {
            (None, TokenKind::Type)
        } else if introduces(at, "enum") && ends_after_name {
            (None, TokenKind::Enum)
        } else if self.top_level && self.is_definition(at + usize::from(method)) {
            (Some(TokenKind::Definition), if method { TokenKind::Method } else { TokenKind::Name })
        } else if self.is_declaration(at) {
            (Some(TokenKind::Declaration), self.qualifier(at).unwrap_or(self.kind(at)))
        } else {
            return 0;
        };
        marked.extend(marker.map(|kind| Token::empty(kind, self.tokens[start].span.start)));
        marked.extend(exported.then(|| self.retagged(start, TokenKind::Export)));
        // A bracket is left for the caller, which counts brackets.
        if first == TokenKind::OpenSquare {
            return 0;
        }
        marked.push(self.retagged(at, first));
        at + 1 - start
    }

    fn mark_import(&self, start: usize, marked: &mut Vec<Token>) -> usize {
        let is_as = |at| self.word(at) == "as" && self.kind(at - 1) != TokenKind::Slash;
        let mut end = start + 2;
        while !(self.kind(end).is_layout() || self.kind(end) == TokenKind::Comma || is_as(end)) {
            end += 1;
        }
        let span = ByteSpan { start: self.tokens[start + 1].span.start, end: self.tokens[end - 1].span.end };
        marked
            .extend([self.retagged(start, TokenKind::Import), Token { kind: TokenKind::LibraryPath, span }]);
        marked.extend(is_as(end).then(|| self.retagged(end, TokenKind::As)));
        end + usize::from(is_as(end)) - start
    }

    /// Whether a function definition, `name(..) =>`, starts here.
    fn is_definition(&self, at: usize) -> bool {
        self.kind(at) == TokenKind::Name
            && self.kind(at + 1) == TokenKind::OpenParen
            && self.kind(self.after_brackets(at + 1)) == TokenKind::Arrow
    }

    /// Whether a declaration starts here: `var ..`, `[..] =`, or `name =` after an optional qualifier and type.
    fn is_declaration(&self, at: usize) -> bool {
        let is_target = |at| self.kind(at) == TokenKind::Name && self.kind(at + 1) == TokenKind::Equal;
        match self.kind(at) {
            TokenKind::Var | TokenKind::Varip => true,
            TokenKind::OpenSquare => self.kind(self.after_brackets(at)) == TokenKind::Equal,
            TokenKind::Name if matches!(self.word(at), "switch" | "while" | "once") => is_target(at),
            TokenKind::Name => {
                let at = at + usize::from(self.qualifier(at).is_some());
                // After a type, a name is being declared even if its `=` is wrong or missing.
                let is_declared = |at| {
                    self.kind(at) == TokenKind::Name
                        && matches!(
                            self.kind(at + 1),
                            TokenKind::Equal | TokenKind::ColonEqual | TokenKind::Newline | TokenKind::Dedent
                        )
                };
                is_target(at) || self.after_type(at).is_some_and(is_declared)
            }
            _ => false,
        }
    }

    /// Classifies a name at the start of a statement or an assigned value, where it may be `switch`, `while` or `once`.
    fn structure_word(&self, at: usize, starts_statement: bool) -> TokenKind {
        let keyword = match self.word(at) {
            "switch" => TokenKind::Switch,
            "while" => TokenKind::While,
            "once" if starts_statement => TokenKind::Once,
            _ => return self.qualifier(at).unwrap_or(TokenKind::Name),
        };
        let next = self.kind(at + 1);
        let may_be_header = matches!(
            next,
            TokenKind::Indent | TokenKind::OpenParen | TokenKind::Plus | TokenKind::Minus | TokenKind::Not
        );
        if next.is_atom() || self.opens_block && may_be_header { keyword } else { TokenKind::Name }
    }

    /// Classifies a name in the header of a `for`, where it may be `to`, `by` or `in`.
    fn for_word(&self, at: usize, previous: TokenKind) -> TokenKind {
        match self.word(at) {
            _ if !previous.ends_value() => TokenKind::Name,
            "to" => TokenKind::To,
            "by" => TokenKind::By,
            "in" => TokenKind::In,
            _ => TokenKind::Name,
        }
    }

    fn qualifier(&self, at: usize) -> Option<TokenKind> {
        if self.kind(at + 1) != TokenKind::Name {
            return None;
        }
        match self.word(at) {
            "const" => Some(TokenKind::Const),
            "input" => Some(TokenKind::Input),
            "simple" => Some(TokenKind::Simple),
            "series" => Some(TokenKind::Series),
            _ => None,
        }
    }

    /// Whether the `<` here opens type arguments, as in `array.new<float>()`.
    fn opens_type_arguments(&self, at: usize) -> bool {
        at >= 3
            && self.kind(at - 2) == TokenKind::Dot
            && matches!(self.word(at - 3), "array" | "matrix" | "map")
            && after_type_arguments(self.tokens, at)
                .is_some_and(|after| self.kind(after) == TokenKind::OpenParen)
    }

    fn after_type(&self, mut at: usize) -> Option<usize> {
        while self.kind(at + 1) == TokenKind::Dot && self.kind(at + 2) == TokenKind::Name {
            at += 2;
        }
        at += 1;
        if self.kind(at) == TokenKind::Less {
            at = after_type_arguments(self.tokens, at)?;
        }
        while self.kind(at) == TokenKind::OpenSquare && self.kind(at + 1) == TokenKind::CloseSquare {
            at += 2;
        }
        Some(at)
    }

    fn after_brackets(&self, open: usize) -> usize {
        let mut depth = 0;
        let closes = |token: &Token| {
            depth += token.kind.bracket_change();
            depth == 0
        };
        self.tokens[open..].iter().position(closes).map_or(self.tokens.len(), |length| open + length + 1)
    }

    fn kind(&self, at: usize) -> TokenKind {
        self.tokens.get(at).map_or(TokenKind::Newline, |token| token.kind)
    }

    /// Returns the text of a name, or "" for any other token.
    fn word(&self, at: usize) -> &str {
        if self.kind(at) == TokenKind::Name { self.tokens[at].text(self.source) } else { "" }
    }

    fn retagged(&self, at: usize, kind: TokenKind) -> Token {
        Token { kind, ..self.tokens[at] }
    }
}
