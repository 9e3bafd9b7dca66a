//! The typed, fully resolved program. It is the same language for every Pine version.

use pineforge_syntax::ast::Persistence;

use crate::builtins::{self, Row};
use crate::interface::Constant;
use crate::sources::Location;
use crate::types::{Qualifier, Type};

#[derive(Clone, Default)]
pub struct Program {
    /// The statements that run on every bar of the chart.
    pub main: Vec<Expr>,
    /// The programs that requests run over other bars. Each ends by giving its result.
    pub slices: Vec<Vec<Expr>>,
    /// One for each specialisation, each after those that it calls.
    pub functions: Vec<Function>,
    pub variables: Vec<Variable>,
    /// The field names of each object type.
    pub fields: Vec<Vec<String>>,
    /// The member names of each enum.
    pub members: Vec<Vec<String>>,
    /// Where `strategy()` or its kin stands.
    pub declared_at: Location,
}

impl Program {
    /// A new local variable.
    pub fn temporary(&mut self, name: &str, ty: &Type) -> VarId {
        let variable = Variable {
            name: name.to_owned(),
            ty: ty.clone(),
            persistence: Persistence::EachBar,
            global: false,
            early: false,
        };
        self.variables.push(variable);
        VarId(self.variables.len() - 1)
    }

    /// Every top-level statement, and every function's body.
    pub fn bodies(&self) -> impl Iterator<Item = &Expr> {
        let functions = self.functions.iter().map(|function| &function.body);
        self.main.iter().chain(self.slices.iter().flatten()).chain(functions)
    }

    pub fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let functions = self.functions.iter_mut().map(|function| &mut function.body);
        self.main.iter_mut().chain(self.slices.iter_mut().flatten()).chain(functions)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VarId(pub usize);

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub persistence: Persistence,
    /// Declared at the top level, so it is written on every bar and functions can read it.
    pub global: bool,
    /// Declared as na ahead of the script's own declaration, which is an assignment.
    pub early: bool,
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub parameters: Vec<VarId>,
    pub body: Expr,
    /// Called from a loop, so its built-ins may run several times on one bar.
    pub repeats: bool,
    /// Neither it nor anything that it calls uses a built-in that keeps state.
    pub stateless: bool,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: Kind,
    pub ty: Type,
    pub qualifier: Qualifier,
    pub at: Location,
}

/// Statements are expressions of type void.
#[derive(Clone, Debug)]
pub enum Kind {
    Const(Constant),
    Input(usize),
    Var(VarId),
    /// A column of the bars, `offset` bars ago.
    Price {
        column: Column,
        offset: Box<Expr>,
    },
    History {
        var: VarId,
        offset: Box<Expr>,
    },
    /// A row of the built-in table, with one argument for each parameter. Operators are rows too.
    Builtin {
        row: &'static Row,
        args: Vec<Expr>,
    },
    Call {
        function: usize,
        args: Vec<Expr>,
    },
    Request(Box<Request>),
    Tuple(Vec<Expr>),
    New {
        fields: Vec<Expr>,
        varip_fields: u64,
    },
    Field {
        object: Box<Expr>,
        index: usize,
    },
    SetField {
        object: Box<Expr>,
        index: usize,
        value: Box<Expr>,
    },
    Declare {
        var: VarId,
        value: Box<Expr>,
    },
    Destructure {
        vars: Vec<VarId>,
        value: Box<Expr>,
    },
    Assign {
        var: VarId,
        value: Box<Expr>,
    },
    /// Unless it is void, its value is that of its last item.
    Block(Vec<Expr>),
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    /// `and`, or `or`, evaluating `right` only if it has to.
    Lazy {
        and: bool,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    Loop {
        header: Header,
        body: Box<Expr>,
    },
    Break,
    Continue,
    /// An expression with the same value on every bar, computed when first reached.
    Cached(Box<Expr>),
    /// A series that depends only on the bars and these inputs, which a sweep computes once.
    Shared {
        inputs: Vec<usize>,
        value: Box<Expr>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Named(&'static str),
    /// Whichever column this source input selects.
    Input(usize),
}

#[derive(Clone, Debug)]
pub enum Header {
    While(Box<Expr>),
    /// `for counter = from to end by step`. With `reread`, `end` is evaluated again for each pass.
    Range {
        counter: VarId,
        from: Box<Expr>,
        end: Box<Expr>,
        step: Box<Expr>,
        reread: bool,
    },
    /// Counts from 0 for as long as `index` is below `size`.
    Each {
        index: VarId,
        size: Box<Expr>,
    },
}

#[derive(Clone, Debug)]
pub struct Request {
    /// `request.security_lower_tf`, whose results are arrays.
    pub intrabars: bool,
    /// The fields of the runtime's `Query`.
    pub query: Vec<(&'static str, Expr)>,
    pub subject: Subject,
}

#[derive(Clone, Debug)]
pub enum Subject {
    /// As checked.
    Expr(Expr),
    /// Once it has been cut out into one of the program's slices.
    Slice(usize),
}

macro_rules! each_child {
    ($kind:expr, $visit:ident, $($borrow:tt)*) => {
        match $kind {
            Kind::Const(_) | Kind::Input(_) | Kind::Var(_) | Kind::Break | Kind::Continue => {}
            Kind::Price { offset: only, .. }
            | Kind::History { offset: only, .. }
            | Kind::Field { object: only, .. }
            | Kind::Declare { value: only, .. }
            | Kind::Destructure { value: only, .. }
            | Kind::Assign { value: only, .. }
            | Kind::Cached(only)
            | Kind::Shared { value: only, .. } => $visit(only),
            Kind::Builtin { args: items, .. }
            | Kind::Call { args: items, .. }
            | Kind::New { fields: items, .. }
            | Kind::Tuple(items)
            | Kind::Block(items) => {
                for item in items {
                    $visit(item);
                }
            }
            Kind::SetField { object: first, value: second, .. } | Kind::Lazy { left: first, right: second, .. } => {
                $visit(first);
                $visit(second);
            }
            Kind::If { condition, then, otherwise } => {
                $visit(condition);
                $visit(then);
                $visit(otherwise);
            }
            Kind::Loop { header, body } => {
                match header {
                    Header::While(only) | Header::Each { size: only, .. } => $visit(only),
                    Header::Range { from, end, step, .. } => {
                        $visit(from);
                        $visit(end);
                        $visit(step);
                    }
                }
                $visit(body);
            }
            Kind::Request(request) => {
                for (_, value) in $($borrow)* request.query {
                    $visit(value);
                }
                if let Subject::Expr(subject) = $($borrow)* request.subject {
                    $visit(subject);
                }
            }
        }
    };
}

impl Expr {
    /// An expression as strongly qualified as its strongest part.
    pub fn new(kind: Kind, ty: Type, at: Location) -> Self {
        let mut expr = Self { kind, ty, qualifier: Qualifier::Const, at };
        let mut qualifier = if expr.ty.is_reference() { Qualifier::Series } else { Qualifier::Const };
        match &expr.kind {
            Kind::Block(items) => {
                items.last().iter().for_each(|last| qualifier = qualifier.max(last.qualifier))
            }
            _ => expr.children(|child| qualifier = qualifier.max(child.qualifier)),
        }
        expr.qualifier = qualifier;
        expr
    }

    pub fn at_least(mut self, qualifier: Qualifier) -> Self {
        self.qualifier = self.qualifier.max(qualifier);
        self
    }

    pub fn constant(value: Constant, ty: Type, at: Location) -> Self {
        Self { kind: Kind::Const(value), ty, qualifier: Qualifier::Const, at }
    }

    pub fn series(var: VarId, ty: &Type, at: Location) -> Self {
        Self::new(Kind::Var(var), ty.clone(), at).at_least(Qualifier::Series)
    }

    pub fn int(value: f64, at: Location) -> Self {
        Self::constant(Constant::Number(value), Type::Int, at)
    }

    pub fn bool(value: bool, at: Location) -> Self {
        Self::constant(Constant::Bool(value), Type::Bool, at)
    }

    pub fn text(value: impl Into<String>, at: Location) -> Self {
        Self::constant(Constant::Text(value.into()), Type::String, at)
    }

    /// The missing value of a type.
    pub fn na(ty: &Type, at: Location) -> Self {
        match ty {
            Type::Void => Self::nothing(at),
            Type::Bool => Self::bool(false, at),
            Type::String => Self::text("", at),
            Type::Tuple(items) => Self::tuple(items.iter().map(|item| Self::na(item, at)).collect(), at),
            other => Self::constant(Constant::Na, other.clone(), at),
        }
    }

    pub fn nothing(at: Location) -> Self {
        Self::new(Kind::Block(Vec::new()), Type::Void, at)
    }

    pub fn tuple(items: Vec<Self>, at: Location) -> Self {
        let ty = Type::Tuple(items.iter().map(|item| item.ty.clone()).collect());
        Self::new(Kind::Tuple(items), ty, at)
    }

    /// `value`, after `statements` have run.
    pub fn after(mut statements: Vec<Self>, value: Self) -> Self {
        if statements.is_empty() {
            return value;
        }
        let (ty, at) = (value.ty.clone(), value.at);
        statements.push(value);
        Self::new(Kind::Block(statements), ty, at)
    }

    pub fn declare(var: VarId, value: Self) -> Self {
        let at = value.at;
        Self::new(Kind::Declare { var, value: Box::new(value) }, Type::Void, at)
    }

    pub fn assign(var: VarId, value: Self) -> Self {
        let at = value.at;
        Self::new(Kind::Assign { var, value: Box::new(value) }, Type::Void, at)
    }

    /// The branches must have one type.
    pub fn choice(condition: Self, then: Self, otherwise: Self) -> Self {
        let (ty, at) = (then.ty.clone(), condition.at);
        let kind = Kind::If { condition: condition.into(), then: then.into(), otherwise: otherwise.into() };
        Self::new(kind, ty, at)
    }

    /// A call of one of the table's internal rows, with arguments of the right types.
    pub fn operation(name: &str, args: Vec<Self>, ty: Type, at: Location) -> Self {
        let row = builtins::operation(name);
        Self::new(Kind::Builtin { row, args }, ty, at).at_least(row.qualifier)
    }

    /// The same effects, with no value.
    pub fn discarded(self) -> Self {
        let at = self.at;
        match self.kind {
            _ if self.ty == Type::Void => self,
            Kind::Const(_) | Kind::Var(_) => Self::nothing(at),
            Kind::If { condition, then, otherwise } => {
                Self::choice(*condition, then.discarded(), otherwise.discarded())
            }
            Kind::Block(mut items) => {
                let last = items.pop().map(Self::discarded);
                items.extend(last);
                Self::new(Kind::Block(items), Type::Void, at)
            }
            _ => Self::new(Kind::Block(vec![self]), Type::Void, at),
        }
    }

    /// Replaces the expression with one made from it.
    pub fn rewrite(&mut self, rewrite: impl FnOnce(Self) -> Self) {
        let old = std::mem::replace(self, Self::nothing(self.at));
        *self = rewrite(old);
    }

    pub fn is_nothing(&self) -> bool {
        matches!(&self.kind, Kind::Block(items) if items.is_empty())
    }

    /// Whether it is free to evaluate, any number of times.
    pub fn is_trivial(&self) -> bool {
        match &self.kind {
            Kind::Const(_) | Kind::Input(_) | Kind::Var(_) => true,
            Kind::Price { offset, .. } => offset.number().is_some_and(|offset| offset >= 0.0),
            _ => false,
        }
    }

    pub fn value(&self) -> Option<&Constant> {
        if let Kind::Const(value) = &self.kind { Some(value) } else { None }
    }

    pub fn number(&self) -> Option<f64> {
        if let Some(Constant::Number(number)) = self.value() { Some(*number) } else { None }
    }

    pub fn string(&self) -> Option<&str> {
        if let Some(Constant::Text(text)) = self.value() { Some(text) } else { None }
    }

    pub fn truth(&self) -> Option<bool> {
        if let Some(Constant::Bool(truth)) = self.value() { Some(*truth) } else { None }
    }

    /// The name and arguments, if this is a call of a built-in.
    pub fn builtin(&self) -> Option<(&'static str, &[Self])> {
        if let Kind::Builtin { row, args } = &self.kind { Some((row.name, args)) } else { None }
    }

    /// Visits the direct parts, in the order of evaluation.
    pub fn children<'a>(&'a self, mut visit: impl FnMut(&'a Self)) {
        each_child!(&self.kind, visit, &);
    }

    pub fn children_mut(&mut self, mut visit: impl FnMut(&mut Self)) {
        each_child!(&mut self.kind, visit, &mut);
    }

    /// Visits the expression and everything inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.children(|child| child.walk(visit));
    }

    pub fn any(&self, mut test: impl FnMut(&Self) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |part| found = found || test(part));
        found
    }

    /// The variables that this node itself introduces.
    pub fn declares(&self) -> &[VarId] {
        match &self.kind {
            Kind::Declare { var, .. }
            | Kind::Loop {
                header: Header::Range { counter: var, .. } | Header::Each { index: var, .. },
                ..
            } => std::slice::from_ref(var),
            Kind::Destructure { vars, .. } => vars,
            _ => &[],
        }
    }
}
