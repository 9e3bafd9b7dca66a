//! The intermediate representation (IR): a typed, fully resolved program, the same for every Pine version.

use pineforge_syntax::ast::Persistence;

use crate::builtins::{self, Builtin};
use crate::interface::Constant;
use crate::sources::Location;
use crate::types::{Qualifier, Type};

#[derive(Clone, Default)]
pub struct TypedProgram {
    /// The statements that run on every bar of the chart.
    pub main: Vec<TypedExpr>,
    /// The statements that run once, to describe the signals that `main` reads as columns.
    pub signals: Vec<TypedExpr>,
    /// One word of flags, for the bars on which `main` might act. Without it, every bar runs.
    pub active_bars: Option<TypedExpr>,
    /// The programs that requests run over other bars, and then the signals' loops. Each ends by giving its results.
    pub slices: Vec<Vec<TypedExpr>>,
    /// One entry for each specialisation of a user function. A function comes after the functions that it calls.
    pub functions: Vec<TypedFunction>,
    pub variables: Vec<TypedVariable>,
    /// The field names of each object type.
    pub fields: Vec<Vec<String>>,
    /// The member names of each enum.
    pub members: Vec<Vec<String>>,
    /// The location of the `strategy()`, `indicator()` or `library()` call.
    pub declared_at: Location,
    /// Whether the emitter may take short cuts of its own.
    pub is_optimised: bool,
    /// Whether each call that places or cancels an order is reported to the order log.
    pub logs_orders: bool,
}

impl TypedProgram {
    /// Adds a local variable that does not persist between bars.
    pub fn add_local(&mut self, name: &str, ty: &Type) -> VarId {
        let variable = TypedVariable {
            name: name.to_owned(),
            ty: ty.clone(),
            persistence: Persistence::EachBar,
            global: false,
            early: false,
        };
        self.variables.push(variable);
        VarId(self.variables.len() - 1)
    }

    /// Returns every top-level statement of the script and its slices, and every function's body.
    pub fn bodies(&self) -> impl Iterator<Item = &TypedExpr> {
        let functions = self.functions.iter().map(|function| &function.body);
        self.main.iter().chain(self.slices.iter().flatten()).chain(functions)
    }

    pub fn bodies_mut(&mut self) -> impl Iterator<Item = &mut TypedExpr> {
        let functions = self.functions.iter_mut().map(|function| &mut function.body);
        self.main.iter_mut().chain(self.slices.iter_mut().flatten()).chain(functions)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VarId(pub usize);

#[derive(Clone)]
pub struct TypedVariable {
    pub name: String,
    pub ty: Type,
    pub persistence: Persistence,
    /// Whether it is declared at the top level, so that it is written on every bar and functions can read it.
    pub global: bool,
    /// Whether it is declared as na at the start of its block, because its history is read early (v1 and v2).
    /// The script's own declaration then becomes an assignment.
    pub early: bool,
}

#[derive(Clone)]
pub struct TypedFunction {
    pub name: String,
    pub parameters: Vec<VarId>,
    pub body: TypedExpr,
    /// Whether the function is called from a loop, so that its built-ins may run several times on one bar.
    pub repeats: bool,
    /// Whether the function and everything that it calls use no built-in that keeps state.
    pub stateless: bool,
}

#[derive(Clone, Debug)]
pub struct TypedExpr {
    pub kind: NodeKind,
    pub ty: Type,
    pub qualifier: Qualifier,
    pub at: Location,
}

/// The kinds of IR node. A statement is an expression of type void.
#[derive(Clone, Debug)]
pub enum NodeKind {
    Const(Constant),
    Input(usize),
    Var(VarId),
    /// A column of the bars, `offset` bars ago.
    Price {
        column: PriceColumn,
        offset: Box<TypedExpr>,
    },
    History {
        var: VarId,
        offset: Box<TypedExpr>,
    },
    /// A call of a built-in, with one argument for each parameter. Operators are built-ins too.
    Builtin {
        builtin: &'static Builtin,
        args: Vec<TypedExpr>,
    },
    Call {
        function: usize,
        args: Vec<TypedExpr>,
    },
    Request(Box<RequestCall>),
    Tuple(Vec<TypedExpr>),
    New {
        fields: Vec<TypedExpr>,
        /// A bit for each field that is `varip`. Fields from position 63 on share the last bit.
        varip_fields: u64,
    },
    Field {
        object: Box<TypedExpr>,
        index: usize,
    },
    SetField {
        object: Box<TypedExpr>,
        index: usize,
        value: Box<TypedExpr>,
    },
    Declare {
        var: VarId,
        value: Box<TypedExpr>,
    },
    Destructure {
        vars: Vec<VarId>,
        value: Box<TypedExpr>,
    },
    Assign {
        var: VarId,
        value: Box<TypedExpr>,
    },
    /// A sequence of statements. Unless the block is void, its value is that of its last item.
    Block(Vec<TypedExpr>),
    If {
        condition: Box<TypedExpr>,
        then: Box<TypedExpr>,
        otherwise: Box<TypedExpr>,
    },
    /// A short-circuit `and`, or an `or` if `and` is false.
    Lazy {
        and: bool,
        left: Box<TypedExpr>,
        right: Box<TypedExpr>,
    },
    Loop {
        header: LoopHeader,
        body: Box<TypedExpr>,
    },
    Break,
    Continue,
    /// An expression with the same value on every bar, computed when first reached.
    Cached(Box<TypedExpr>),
    /// The current bar's value in one of the script's columns.
    Column {
        kind: ColumnKind,
        position: usize,
    },
    /// A column of the bars itself, and not a value in it.
    Source(PriceColumn),
    /// The function that starts the slice at this index.
    Slice(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    Numbers,
    Flags,
    /// A value that was worked out before the first bar.
    Fixed,
    /// The flags of many bars at once, as `TypedProgram::active_bars` reads them.
    FlagWord,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PriceColumn {
    Named(&'static str),
    /// The column that the source input at this position selects.
    Input(usize),
}

#[derive(Clone, Debug)]
pub enum LoopHeader {
    While(Box<TypedExpr>),
    /// `for counter = from to end by step`. With `reread`, `end` is evaluated again for each iteration.
    Range {
        counter: VarId,
        from: Box<TypedExpr>,
        end: Box<TypedExpr>,
        step: Box<TypedExpr>,
        reread: bool,
    },
    /// Counts from 0 for as long as `index` is below `size`.
    Each {
        index: VarId,
        size: Box<TypedExpr>,
    },
}

#[derive(Clone, Debug)]
pub struct RequestCall {
    /// Whether this is `request.security_lower_tf`, whose results are arrays.
    pub intrabars: bool,
    /// The fields of the runtime's `Query`.
    pub query: Vec<(&'static str, TypedExpr)>,
    pub subject: RequestSubject,
}

/// The expression that a request evaluates over other bars.
#[derive(Clone, Debug)]
pub enum RequestSubject {
    /// The expression as the checker left it.
    Expr(TypedExpr),
    /// The index of the slice that the `slices` pass moved the expression into.
    Slice(usize),
}

macro_rules! each_child {
    ($kind:expr, $visit:ident, $($borrow:tt)*) => {
        match $kind {
            NodeKind::Const(_) | NodeKind::Input(_) | NodeKind::Var(_) => {}
            NodeKind::Break | NodeKind::Continue => {}
            NodeKind::Column { .. } | NodeKind::Source(_) | NodeKind::Slice(_) => {}
            NodeKind::Price { offset: only, .. }
            | NodeKind::History { offset: only, .. }
            | NodeKind::Field { object: only, .. }
            | NodeKind::Declare { value: only, .. }
            | NodeKind::Destructure { value: only, .. }
            | NodeKind::Assign { value: only, .. }
            | NodeKind::Cached(only) => $visit(only),
            NodeKind::Builtin { args: items, .. }
            | NodeKind::Call { args: items, .. }
            | NodeKind::New { fields: items, .. }
            | NodeKind::Tuple(items)
            | NodeKind::Block(items) => {
                for item in items {
                    $visit(item);
                }
            }
            NodeKind::SetField { object: first, value: second, .. }
            | NodeKind::Lazy { left: first, right: second, .. } => {
                $visit(first);
                $visit(second);
            }
            NodeKind::If { condition, then, otherwise } => {
                $visit(condition);
                $visit(then);
                $visit(otherwise);
            }
            NodeKind::Loop { header, body } => {
                match header {
                    LoopHeader::While(only) | LoopHeader::Each { size: only, .. } => $visit(only),
                    LoopHeader::Range { from, end, step, .. } => {
                        $visit(from);
                        $visit(end);
                        $visit(step);
                    }
                }
                $visit(body);
            }
            NodeKind::Request(request) => {
                for (_, value) in $($borrow)* request.query {
                    $visit(value);
                }
                if let RequestSubject::Expr(subject) = $($borrow)* request.subject {
                    $visit(subject);
                }
            }
        }
    };
}

impl TypedExpr {
    /// Builds a node with the strongest qualifier of its children, or of the last item if it is a block. A
    /// collection or an object is always a series.
    pub fn new(kind: NodeKind, ty: Type, at: Location) -> Self {
        let mut expr = Self { kind, ty, qualifier: Qualifier::Const, at };
        let mut qualifier = if expr.ty.is_reference() { Qualifier::Series } else { Qualifier::Const };
        match &expr.kind {
            NodeKind::Block(items) => {
                items.last().iter().for_each(|last| qualifier = qualifier.max(last.qualifier))
            }
            _ => expr.children(|child| qualifier = qualifier.max(child.qualifier)),
        }
        expr.qualifier = qualifier;
        expr
    }

    /// Raises the qualifier to `qualifier` if it is weaker.
    pub fn at_least(mut self, qualifier: Qualifier) -> Self {
        self.qualifier = self.qualifier.max(qualifier);
        self
    }

    pub fn constant(value: Constant, ty: Type, at: Location) -> Self {
        Self { kind: NodeKind::Const(value), ty, qualifier: Qualifier::Const, at }
    }

    pub fn series(var: VarId, ty: &Type, at: Location) -> Self {
        Self::new(NodeKind::Var(var), ty.clone(), at).at_least(Qualifier::Series)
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

    /// Returns the missing value of a type: false for a bool that cannot be na, and "" for a string.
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
        Self::new(NodeKind::Block(Vec::new()), Type::Void, at)
    }

    pub fn tuple(items: Vec<Self>, at: Location) -> Self {
        let ty = Type::Tuple(items.iter().map(|item| item.ty.clone()).collect());
        Self::new(NodeKind::Tuple(items), ty, at)
    }

    /// Builds a block that runs `statements` and then evaluates to `value`.
    pub fn after(mut statements: Vec<Self>, value: Self) -> Self {
        if statements.is_empty() {
            return value;
        }
        let (ty, at) = (value.ty.clone(), value.at);
        statements.push(value);
        Self::new(NodeKind::Block(statements), ty, at)
    }

    pub fn declare(var: VarId, value: Self) -> Self {
        let at = value.at;
        Self::new(NodeKind::Declare { var, value: Box::new(value) }, Type::Void, at)
    }

    /// Declares one variable for a value, or one for each item of a tuple.
    pub fn unpack(vars: Vec<VarId>, value: Self) -> Self {
        let at = value.at;
        match value.ty {
            Type::Tuple(_) => Self::new(NodeKind::Destructure { vars, value: value.into() }, Type::Void, at),
            _ => Self::declare(vars[0], value),
        }
    }

    pub fn assign(var: VarId, value: Self) -> Self {
        let at = value.at;
        Self::new(NodeKind::Assign { var, value: Box::new(value) }, Type::Void, at)
    }

    /// Builds an `if`. Both branches must have the same type.
    pub fn choice(condition: Self, then: Self, otherwise: Self) -> Self {
        let (ty, at) = (then.ty.clone(), condition.at);
        let kind =
            NodeKind::If { condition: condition.into(), then: then.into(), otherwise: otherwise.into() };
        Self::new(kind, ty, at)
    }

    /// Builds a call of an internal built-in from `table/operations.txt`. The arguments must already have the
    /// right types.
    pub fn operation(name: &str, args: Vec<Self>, ty: Type, at: Location) -> Self {
        let builtin = builtins::operation(name);
        Self::new(NodeKind::Builtin { builtin, args }, ty, at).at_least(builtin.qualifier)
    }

    /// Returns a void expression that has the same effects as this one.
    pub fn discarded(self) -> Self {
        let at = self.at;
        match self.kind {
            _ if self.ty == Type::Void => self,
            NodeKind::Const(_) | NodeKind::Var(_) => Self::nothing(at),
            NodeKind::If { condition, then, otherwise } => {
                Self::choice(*condition, then.discarded(), otherwise.discarded())
            }
            NodeKind::Block(mut items) => {
                let last = items.pop().map(Self::discarded);
                items.extend(last);
                Self::new(NodeKind::Block(items), Type::Void, at)
            }
            _ => Self::new(NodeKind::Block(vec![self]), Type::Void, at),
        }
    }

    /// Replaces the expression with one made from it.
    pub fn rewrite(&mut self, rewrite: impl FnOnce(Self) -> Self) {
        let old = std::mem::replace(self, Self::nothing(self.at));
        *self = rewrite(old);
    }

    pub fn is_nothing(&self) -> bool {
        matches!(&self.kind, NodeKind::Block(items) if items.is_empty())
    }

    /// Whether the expression costs nothing to evaluate, cannot fail, and so may be repeated.
    pub fn is_trivial(&self) -> bool {
        match &self.kind {
            NodeKind::Const(_) | NodeKind::Input(_) | NodeKind::Var(_) | NodeKind::Column { .. } => true,
            NodeKind::Price { offset, .. } => offset.number().is_some_and(|offset| offset >= 0.0),
            _ => false,
        }
    }

    pub fn value(&self) -> Option<&Constant> {
        if let NodeKind::Const(value) = &self.kind { Some(value) } else { None }
    }

    pub fn number(&self) -> Option<f64> {
        if let Some(Constant::Number(number)) = self.value() { Some(*number) } else { None }
    }

    /// Whether this is a constant that is within every limit on an offset or a count.
    pub fn is_small_count(&self) -> bool {
        self.number().is_some_and(|number| (0.0..1_000.0).contains(&number))
    }

    pub fn string(&self) -> Option<&str> {
        if let Some(Constant::Text(text)) = self.value() { Some(text) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Some(Constant::Bool(truth)) = self.value() { Some(*truth) } else { None }
    }

    /// Returns the name and arguments, if this is a call of a built-in.
    pub fn builtin(&self) -> Option<(&'static str, &[Self])> {
        if let NodeKind::Builtin { builtin, args } = &self.kind { Some((builtin.name, args)) } else { None }
    }

    /// Visits the direct children, in the order of evaluation.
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
    pub fn declared_variables(&self) -> &[VarId] {
        match &self.kind {
            NodeKind::Declare { var, .. }
            | NodeKind::Loop {
                header: LoopHeader::Range { counter: var, .. } | LoopHeader::Each { index: var, .. },
                ..
            } => std::slice::from_ref(var),
            NodeKind::Destructure { vars, .. } => vars,
            _ => &[],
        }
    }
}
