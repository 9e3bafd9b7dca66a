//! Pine's static types and qualifiers.

use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Int,
    Float,
    Bool,
    /// The bool of v4 and v5, which can be na. Collections and fields are declared with `Bool`.
    NaBool,
    String,
    Color,
    Plot,
    Hline,
    Drawing(&'static str),
    Enum(NamedType),
    Object(NamedType),
    Array(Arc<Type>),
    Matrix(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    Tuple(Arc<[Type]>),
    Void,
    /// A type of the runtime that only the passes' own code has, by its name in Rust.
    Runtime(&'static str),
    /// A bare `na`, which takes its type from where it is used.
    Na,
    /// The type of an expression whose error has been reported. It fits anywhere, so that it causes no more errors.
    Error,
}

/// An object type or an enum: its index in the program's list of that kind, and its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NamedType {
    pub index: usize,
    pub name: Arc<str>,
}

const DRAWINGS: [&str; 6] = ["line", "label", "box", "table", "linefill", "polyline"];

/// Pine's own object types, which come first in every program's list of object types.
pub const BUILTIN_OBJECTS: [&str; 3] = ["chart.point", "footprint", "volume_row"];

impl Type {
    /// The built-in type of this name, if it takes no type arguments.
    pub fn builtin(name: &str) -> Option<Self> {
        Some(match name {
            "int" => Self::Int,
            "float" => Self::Float,
            "bool" => Self::Bool,
            "string" => Self::String,
            "color" => Self::Color,
            "plot" => Self::Plot,
            "hline" => Self::Hline,
            _ => match BUILTIN_OBJECTS.iter().position(|&object| object == name) {
                Some(index) => Self::Object(NamedType { index, name: name.into() }),
                None => Self::Drawing(DRAWINGS.into_iter().find(|&drawing| drawing == name)?),
            },
        })
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Float)
    }

    pub fn is_bool(&self) -> bool {
        matches!(self, Self::Bool | Self::NaBool)
    }

    pub fn is_collection(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Matrix(_) | Self::Map(..))
    }

    /// Whether a value of this type can share mutable contents with another.
    pub fn is_reference(&self) -> bool {
        match self {
            Self::Tuple(items) => items.iter().any(Self::is_reference),
            other => other.is_collection() || matches!(other, Self::Object(_)),
        }
    }

    /// Whether a value of this type points into the collected heap.
    pub fn is_traced(&self) -> bool {
        self.is_reference() || *self == Self::String
    }

    /// Returns the type as a collection or a field declares it, which turns `NaBool` into `Bool`.
    pub fn stored(&self) -> Self {
        if *self == Self::NaBool { Self::Bool } else { self.clone() }
    }

    /// The namespace whose functions are this type's methods.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Array(_) => Some("array"),
            Self::Matrix(_) => Some("matrix"),
            Self::Map(..) => Some("map"),
            Self::Drawing(name) => Some(name),
            Self::Object(named) if named.index < BUILTIN_OBJECTS.len() => Some(&named.name),
            _ => None,
        }
    }

    /// Returns the type that can hold values of both types, as the branches of an `if` need.
    pub fn join(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            (a, b) if a == b => a.clone(),
            (Self::Error, _) | (_, Self::Error) => Self::Error,
            (Self::Na, known) | (known, Self::Na) => known.clone(),
            (a, b) if a.is_number() && b.is_number() => Self::Float,
            (a, b) if a.is_bool() && b.is_bool() => Self::NaBool,
            (Self::Array(a), Self::Array(b)) if a.is_number() && b.is_number() => {
                Self::Array(Self::Float.into())
            }
            (Self::Tuple(a), Self::Tuple(b)) if a.len() == b.len() => {
                Self::Tuple(a.iter().zip(b.iter()).map(|(a, b)| a.join(b)).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int => f.write_str("int"),
            Self::Float => f.write_str("float"),
            Self::Bool | Self::NaBool => f.write_str("bool"),
            Self::String => f.write_str("string"),
            Self::Color => f.write_str("color"),
            Self::Plot => f.write_str("plot"),
            Self::Hline => f.write_str("hline"),
            Self::Drawing(name) | Self::Runtime(name) => f.write_str(name),
            Self::Enum(named) | Self::Object(named) => f.write_str(&named.name),
            Self::Array(item) => write!(f, "array<{item}>"),
            Self::Matrix(item) => write!(f, "matrix<{item}>"),
            Self::Map(key, value) => write!(f, "map<{key}, {value}>"),
            Self::Tuple(items) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Void => f.write_str("void"),
            Self::Na | Self::Error => f.write_str("na"),
        }
    }
}

/// When a value becomes known. Up to `Simple`, an expression has the same value on every bar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Qualifier {
    Const,
    Input,
    Simple,
    /// The value may vary, but only because a variable is reassigned. TradingView often accepts it as simple.
    Reassigned,
    Series,
}

impl Qualifier {
    pub fn named(word: &str) -> Option<Self> {
        match word {
            "const" => Some(Self::Const),
            "input" => Some(Self::Input),
            "simple" => Some(Self::Simple),
            "series" => Some(Self::Series),
            _ => None,
        }
    }
}

impl From<pineforge_syntax::ast::Qualifier> for Qualifier {
    fn from(written: pineforge_syntax::ast::Qualifier) -> Self {
        use pineforge_syntax::ast::Qualifier as Written;
        match written {
            Written::Const => Self::Const,
            Written::Input => Self::Input,
            Written::Simple => Self::Simple,
            Written::Series => Self::Series,
        }
    }
}

impl fmt::Display for Qualifier {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Const => "const",
            Self::Input => "input",
            Self::Simple => "simple",
            Self::Reassigned | Self::Series => "series",
        })
    }
}
