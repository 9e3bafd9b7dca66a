//! Adds parentheses to generated code. Floating-point arithmetic is not associative, so Pine's grouping must
//! survive exactly.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use quote::quote;

/// How tightly Rust's operators bind, loosest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    /// A block or an `if`, which would end a statement that began with it.
    None,
    Or,
    And,
    Comparison,
    BitOr,
    BitAnd,
    Sum,
    Product,
    Prefix,
    Postfix,
}

impl Precedence {
    /// Returns the precedence needed by the left operand of the operator that starts with this character.
    pub fn left_of(operator: char) -> Self {
        match operator {
            '*' | '/' | '%' => Self::Product,
            '+' | '-' => Self::Sum,
            '&' => Self::BitAnd,
            // Comparisons do not chain.
            '|' | '=' | '!' | '<' | '>' => Self::BitOr,
            _ => Self::Postfix,
        }
    }

    /// Returns the precedence needed by the right operand of the operator that ends with this character.
    pub fn right_of(operator: char, infix: bool) -> Self {
        match operator {
            '+' | '-' if infix => Self::Product,
            '=' | '<' | '>' => Self::BitOr,
            '|' => Self::BitAnd,
            _ => Self::Prefix,
        }
    }

    /// Returns the precedence of the loosest operator outside any brackets.
    fn of(code: &TokenStream) -> Self {
        let (mut loosest, mut after_operand, mut angles) = (Self::Postfix, false, 0);
        for (index, token) in code.clone().into_iter().enumerate() {
            let binding = match &token {
                TokenTree::Ident(word) if word == "if" || word == "as" => Self::None,
                TokenTree::Group(group) if index == 0 && group.delimiter() == Delimiter::Brace => Self::None,
                TokenTree::Punct(punct) => match (punct.as_char(), punct.spacing()) {
                    ('<', _) if !after_operand || angles > 0 => {
                        angles += 1;
                        Self::Postfix
                    }
                    ('>', _) if angles > 0 => {
                        angles -= 1;
                        Self::Postfix
                    }
                    ('.' | ':' | ',', _) => Self::Postfix,
                    _ if !after_operand => Self::Prefix,
                    ('|', Spacing::Joint) => Self::Or,
                    ('&', Spacing::Joint) => Self::And,
                    ('=' | '!' | '<' | '>', _) => Self::Comparison,
                    (operator, _) => Self::left_of(operator),
                },
                _ => Self::Postfix,
            };
            loosest = loosest.min(binding);
            after_operand = !matches!(token, TokenTree::Punct(_));
        }
        loosest
    }
}

/// Wraps the code in parentheses, unless it binds at least as tightly as `needed`.
pub(super) fn parenthesise(code: TokenStream, needed: Precedence) -> TokenStream {
    if needed == Precedence::None || Precedence::of(&code) >= needed { code } else { quote!((#code)) }
}
