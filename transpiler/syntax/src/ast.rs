//! The syntax tree, for every version of Pine.

/// A range of bytes in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ByteSpan {
    pub start: u32,
    pub end: u32,
}

impl ByteSpan {
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Whether a cursor at `offset` is inside the span, or at either end of it.
    pub fn touches(self, offset: u32) -> bool {
        (self.start..=self.end).contains(&offset)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Name {
    pub text: String,
    pub span: ByteSpan,
}

#[derive(Debug, Default)]
pub struct ParsedScript {
    /// The `//@version=N` directive, if there is one.
    pub version: Option<(u32, ByteSpan)>,
    pub statements: Vec<Statement>,
}

/// The statements of a block, which is never empty. Statements joined by commas are separate items.
pub type StatementBlock = Vec<Statement>;

#[derive(Debug)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: ByteSpan,
}

#[derive(Debug)]
pub enum StatementKind {
    Expr(Expr),
    Declare(Declaration),
    /// `[a, b] = value`
    Destructure {
        names: Vec<Name>,
        value: Expr,
    },
    /// `target := value`, or a compound assignment such as `+=`. The target is any postfix expression.
    Assign {
        target: Expr,
        operator: Option<BinaryOp>,
        value: Expr,
    },
    Break,
    Continue,
    Once {
        condition: Option<Expr>,
        body: StatementBlock,
    },
    Function(Function),
    Type(TypeDefinition),
    Enum(EnumDefinition),
    Import(Import),
}

#[derive(Debug)]
pub struct Declaration {
    pub exported: bool,
    pub persistence: Persistence,
    pub qualifier: Option<Qualifier>,
    pub ty: Option<TypeName>,
    pub name: Name,
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Persistence {
    EachBar,
    Var,
    Varip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Qualifier {
    Const,
    Input,
    Simple,
    Series,
}

/// A type as written, such as `float`, `chart.point` or `map<string, lib.T>`. `T[]` is read as `array<T>`.
#[derive(Clone, Debug)]
pub struct TypeName {
    /// The name with its dots.
    pub name: String,
    pub arguments: Vec<TypeName>,
    pub span: ByteSpan,
}

#[derive(Debug)]
pub struct Function {
    pub exported: bool,
    pub method: bool,
    pub name: Name,
    pub parameters: Vec<Parameter>,
    pub body: StatementBlock,
}

#[derive(Debug)]
pub struct Parameter {
    pub qualifier: Option<Qualifier>,
    pub ty: Option<TypeName>,
    pub name: Name,
    pub default: Option<Expr>,
}

#[derive(Debug)]
pub struct TypeDefinition {
    pub exported: bool,
    pub name: Name,
    pub fields: Vec<Field>,
}

#[derive(Debug)]
pub struct Field {
    pub varip: bool,
    pub ty: TypeName,
    pub name: Name,
    pub default: Option<Expr>,
}

#[derive(Debug)]
pub struct EnumDefinition {
    pub exported: bool,
    pub name: Name,
    /// Each member with its title, if it has one.
    pub members: Vec<(Name, Option<Expr>)>,
}

/// `import author/name/version as alias`
#[derive(Debug)]
pub struct Import {
    pub author: String,
    pub name: String,
    pub version: u32,
    pub alias: Option<Name>,
}

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: ByteSpan,
}

/// The kinds of expression. Parentheses leave no node, and `na` is a name.
#[derive(Debug)]
pub enum ExprKind {
    Int(f64),
    Float(f64),
    Bool(bool),
    /// A string's value, with escapes and line breaks resolved.
    String(String),
    /// `0xRRGGBBAA`
    Color(u32),
    Name(String),
    /// `object.name`, which is also how `ta.sma` is read.
    Member {
        object: Box<Expr>,
        name: Name,
    },
    Call {
        callee: Box<Expr>,
        type_arguments: Vec<TypeName>,
        arguments: Vec<Argument>,
    },
    /// `series[offset]`
    History {
        series: Box<Expr>,
        offset: Box<Expr>,
    },
    Unary {
        operator: UnaryOp,
        operand: Box<Expr>,
    },
    Binary {
        operator: BinaryOp,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    Ternary {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    Tuple(Vec<Expr>),
    /// An `if` and each of its `else if`s.
    If {
        branches: Vec<(Expr, StatementBlock)>,
        otherwise: Option<StatementBlock>,
    },
    Switch {
        subject: Option<Box<Expr>>,
        arms: Vec<(Expr, StatementBlock)>,
        otherwise: Option<StatementBlock>,
    },
    For {
        counter: Name,
        from: Box<Expr>,
        to: Box<Expr>,
        step: Option<Box<Expr>>,
        body: StatementBlock,
    },
    /// `for item in collection` or `for [index, item] in collection`
    ForIn {
        index: Option<Name>,
        item: Name,
        collection: Box<Expr>,
        body: StatementBlock,
    },
    While {
        condition: Box<Expr>,
        body: StatementBlock,
    },
    /// A value that is absent or does not parse. Only a script with syntax errors has one.
    Missing,
}

#[derive(Debug)]
pub struct Argument {
    pub name: Option<Name>,
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Plus,
    Minus,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
    And,
    Or,
}
