//! Makes the tree's nodes for the grammar, and refuses one that would be too deep.

use lalrpop_util::ParseError;

use crate::ast::{
    BinaryOp, ByteSpan, Expr, ExprKind, Field, Import, Name, Statement, StatementBlock, StatementKind,
    TypeName, UnaryOp,
};
use crate::token::Token;
use crate::{MAX_DEPTH, SyntaxError, literal};

pub type GrammarError = ParseError<u32, Token, SyntaxError>;

/// One arm of a `switch`: its `=>`, its condition unless it is the default, and its body.
pub type Arm = (ByteSpan, Option<Expr>, StatementBlock);

pub type EnumMember = (Name, Option<Expr>);

pub struct TreeBuilder<'s> {
    source: &'s str,
    /// The start and depth of each node that has no parent yet, in source order.
    roots: Vec<(u32, u32)>,
}

impl<'s> TreeBuilder<'s> {
    pub fn new(source: &'s str) -> Self {
        Self { source, roots: Vec::new() }
    }

    /// Records a new node and returns its span, or fails if it is too deep.
    ///
    /// Nodes are made bottom up, so a new node's children are the roots inside its span. Measuring here means
    /// that no tree ever exists that is too deep to drop or walk.
    fn node(&mut self, start: u32, end: u32) -> Result<ByteSpan, GrammarError> {
        let span = ByteSpan { start, end };
        let mut depth = 1;
        while let Some((_, child_depth)) = self.roots.pop_if(|root| root.0 >= start) {
            depth = depth.max(child_depth + 1);
        }
        if depth > MAX_DEPTH {
            let message = format!("this is nested deeper than the limit of {MAX_DEPTH} levels");
            let hint = "each operator of a chain is a level; move some parts into variables";
            return Err(SyntaxError::new(ByteSpan { start, end: start + 1 }, message).with_hint(hint).into());
        }
        self.roots.push((start, depth));
        Ok(span)
    }

    pub fn statement(
        &mut self,
        start: u32,
        kind: StatementKind,
        end: u32,
    ) -> Result<Statement, GrammarError> {
        Ok(Statement { kind, span: self.node(start, end)? })
    }

    pub fn expr(&mut self, start: u32, kind: ExprKind, end: u32) -> Result<Expr, GrammarError> {
        Ok(Expr { kind, span: self.node(start, end)? })
    }

    pub fn type_name(
        &mut self,
        start: u32,
        name: String,
        arguments: Vec<TypeName>,
        end: u32,
    ) -> Result<TypeName, GrammarError> {
        Ok(TypeName { name, arguments, span: self.node(start, end)? })
    }

    pub fn text(&self, token: Token) -> &'s str {
        token.text(self.source)
    }

    pub fn name(&self, token: Token) -> Name {
        Name { text: self.text(token).into(), span: token.span }
    }

    pub fn number(&self, token: Token) -> Result<f64, GrammarError> {
        let number = self.text(token).parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| SyntaxError::new(token.span, "this number is too large").into())
    }

    pub fn color(&self, token: Token) -> Result<u32, GrammarError> {
        literal::color(self.text(token)).ok_or_else(|| {
            let hint = "write `#RRGGBB` or `#RRGGBBAA` in hexadecimal digits; a comment starts with `//`";
            SyntaxError::new(token.span, "this is not a color").with_hint(hint).into()
        })
    }

    pub fn import(&self, path: Token, alias: Option<Name>) -> Result<Import, GrammarError> {
        let import = literal::library_path(self.text(path)).ok_or_else(|| {
            SyntaxError::new(path.span, "an import names an author, a library and a version")
                .with_hint("write it like `import TradingView/ta/7`")
        })?;
        Ok(Import { alias, ..import })
    }
}

pub fn binary(left: Expr, operator: BinaryOp, right: Expr) -> ExprKind {
    ExprKind::Binary { operator, left: Box::new(left), right: Box::new(right) }
}

pub fn switch(subject: Option<Expr>, written: Vec<Arm>) -> Result<ExprKind, GrammarError> {
    let mut arms = Vec::with_capacity(written.len());
    let mut default = None;
    for (arrow, condition, body) in written {
        if let Some((span, _)) = default {
            let error = SyntaxError::new(span, "the default arm of a `switch` must be its last");
            return Err(error.with_label("the arms below this one could never run").into());
        }
        match condition {
            Some(condition) => arms.push((condition, body)),
            None => default = Some((arrow, body)),
        }
    }
    Ok(ExprKind::Switch { subject: subject.map(Box::new), arms, otherwise: default.map(|(_, body)| body) })
}

/// Builds a field that has no written type, which is allowed if its default shows the type.
pub fn untyped_field(varip: bool, name: Name, default: Expr) -> Result<Field, GrammarError> {
    let Some(type_name) = evident_type(&default) else {
        let error = SyntaxError::new(name.span, format!("the field `{}` needs a type", name.text));
        return Err(error.with_hint(format!("put it before the name, as in `float {}`", name.text)).into());
    };
    let ty = TypeName { name: type_name.into(), arguments: Vec::new(), span: default.span };
    Ok(Field { varip, ty, name, default: Some(default) })
}

fn evident_type(value: &Expr) -> Option<&'static str> {
    match &value.kind {
        ExprKind::Int(_) => Some("int"),
        ExprKind::Float(_) => Some("float"),
        ExprKind::Bool(_) => Some("bool"),
        ExprKind::String(_) => Some("string"),
        ExprKind::Color(_) => Some("color"),
        ExprKind::Member { object, .. } if matches!(&object.kind, ExprKind::Name(name) if name == "color") => {
            Some("color")
        }
        ExprKind::Unary { operator: UnaryOp::Plus | UnaryOp::Minus, operand } => evident_type(operand),
        _ => None,
    }
}

pub fn pushed<T>(mut items: Vec<T>, item: T) -> Vec<T> {
    items.push(item);
    items
}
