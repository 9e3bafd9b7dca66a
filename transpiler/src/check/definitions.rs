//! A module's functions, types and enums, gathered before any of its code is checked.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use pineforge_syntax::ast::{self, ExprKind, Span, StatementKind};

use super::Checker;
use super::names::dotted;
use super::scope::{Binding, Scope};
use super::prescan::Survey;
use crate::builtins::{self, Flags, Lowering, Pattern, Row};
use crate::sources::Problem;
use crate::types::{BUILTIN_OBJECTS, Named, Type};

#[derive(Default)]
pub(super) struct Names<'a> {
    /// Each with the offset at which it is declared.
    pub globals: HashMap<&'a str, (u32, Binding)>,
    /// A library's top-level declarations.
    pub unchecked: HashMap<&'a str, &'a ast::Statement>,
    pub functions: HashMap<&'a str, Vec<usize>>,
    pub types: HashMap<&'a str, Type>,
    pub reassigned: HashSet<Span>,
    /// [`Survey::read_early`], in the versions that allow it.
    pub read_early: HashMap<Span, Span>,
}

pub(super) struct Definition<'a> {
    pub module: usize,
    pub syntax: &'a ast::Function,
    pub start: u32,
    /// What each parameter accepts.
    pub patterns: Vec<Pattern>,
    /// Whether each call needs its own copy of the body, since it holds a request or an input.
    pub expanded: bool,
    /// Whether it calls one of `RING_WINDOWS`, directly or not.
    pub windowed: bool,
}

/// Across skipped bars, these keep one kind of window for a simple length and another for a series.
const RING_WINDOWS: [&str; 5] = ["ta.highest", "ta.lowest", "ta.highestbars", "ta.lowestbars", "ta.linreg"];

pub(super) struct ObjectType<'a> {
    pub module: usize,
    pub start: u32,
    pub fields: Vec<ObjectField<'a>>,
}

pub(super) struct ObjectField<'a> {
    pub name: &'a str,
    pub ty: Type,
    pub varip: bool,
    pub default: Option<&'a ast::Expr>,
}

impl<'a> Checker<'a> {
    pub(super) fn define_builtin_objects(&mut self) {
        let point = [("time", Type::Int), ("index", Type::Int), ("price", Type::Float)];
        for name in BUILTIN_OBJECTS {
            let fields = point.iter().filter(|_| name == "chart.point");
            let fields =
                fields.map(|(name, ty)| ObjectField { name, ty: ty.clone(), varip: false, default: None });
            self.add_object(0, fields.collect());
        }
    }

    fn add_object(&mut self, start: u32, fields: Vec<ObjectField<'a>>) {
        self.program.fields.push(fields.iter().map(|field| field.name.to_owned()).collect());
        self.objects.push(Rc::new(ObjectType { module: self.scope.module, start, fields }));
    }

    pub(super) fn define(&mut self, module: usize) {
        self.scope = Scope::top_level(module, 0);
        let statements = &self.modules[module].statements;
        self.name_types(statements);
        let mut survey = Survey::default();
        for statement in statements {
            survey.top_level(statement);
            let declared = match &statement.kind {
                StatementKind::Type(definition) => {
                    let fields = self.fields(definition);
                    self.add_object(statement.span.start, fields);
                    continue;
                }
                StatementKind::Function(function) => {
                    self.define_function(function, statement.span.start, &survey.callees);
                    continue;
                }
                StatementKind::Declare(declaration) if module != 0 => std::slice::from_ref(&declaration.name),
                StatementKind::Destructure { names, .. } if module != 0 => names,
                _ => continue,
            };
            self.names[module].unchecked.extend(declared.iter().map(|name| (name.text.as_str(), statement)));
        }
        self.names[module].reassigned = survey.reassigned;
        if self.version() < 3 {
            self.names[module].read_early = survey.read_early;
        }
    }

    /// Names come first, since a field may be of its own type or of a later one.
    fn name_types(&mut self, statements: &'a [ast::Statement]) {
        let mut objects = self.objects.len()..;
        for statement in statements {
            let named = |name: &ast::Name, index| Named { index, name: name.text.as_str().into() };
            let (name, ty) = match &statement.kind {
                StatementKind::Type(ast::TypeDefinition { name, .. }) => {
                    (name, Type::Object(named(name, objects.next().unwrap_or_default())))
                }
                StatementKind::Enum(definition) => {
                    (&definition.name, Type::Enum(named(&definition.name, self.define_enum(definition))))
                }
                _ => continue,
            };
            if self.names[self.scope.module].types.insert(&name.text, ty).is_some() {
                self.defined_twice("type", name);
            }
        }
    }

    fn define_enum(&mut self, definition: &'a ast::EnumDefinition) -> usize {
        let title = |(name, title): &(ast::Name, Option<ast::Expr>)| match title
            .as_ref()
            .map(|title| (&title.kind, title.span))
        {
            None => name.text.clone(),
            Some((ExprKind::String(title), _)) => title.clone(),
            Some((_, span)) => {
                self.problems.push(Problem::error(
                    "not_constant",
                    self.at(span),
                    "an enum member's title must be a string literal",
                ));
                String::new()
            }
        };
        let titles = definition.members.iter().map(title).collect();
        self.titles.push(titles);
        self.program.members.push(definition.members.iter().map(|(name, _)| name.text.clone()).collect());
        self.titles.len() - 1
    }

    fn fields(&mut self, definition: &'a ast::TypeDefinition) -> Vec<ObjectField<'a>> {
        let mut seen = HashSet::new();
        let field = |field: &'a ast::Field| {
            if !seen.insert(&field.name.text) {
                self.defined_twice("field", &field.name);
            }
            let ty = self.resolve_type(&field.ty).stored();
            ObjectField { name: &field.name.text, ty, varip: field.varip, default: field.default.as_ref() }
        };
        definition.fields.iter().map(field).collect()
    }

    fn defined_twice(&mut self, what: &str, name: &ast::Name) {
        let message = format!("the {what} `{}` is already defined", name.text);
        self.problems.push(Problem::error("already_defined", self.at(name.span), message));
    }

    fn define_function(&mut self, syntax: &'a ast::Function, start: u32, callees: &[&'a ast::Expr]) {
        let pattern = |parameter: &ast::Parameter| match &parameter.ty {
            Some(written) => Pattern::Exact(self.resolve_type(written)),
            None => Pattern::Any,
        };
        let patterns = syntax.parameters.iter().map(pattern).collect();
        let expanded = self.calls_any(callees, &self.expanded, needs_its_call_site);
        let windowed = self.calls_any(callees, &self.windowed, |row| RING_WINDOWS.contains(&row.name));
        let name = syntax.name.text.as_str();
        self.expanded.extend(expanded.then_some(name));
        self.windowed.extend(windowed.then_some(name));
        let module = self.scope.module;
        self.names[module].functions.entry(name).or_default().push(self.definitions.len());
        self.definitions.push(Rc::new(Definition { module, syntax, start, patterns, expanded, windowed }));
    }

    /// Whether a callee may be one of the user's `functions`, or a built-in that passes the test.
    fn calls_any(&self, callees: &[&ast::Expr], functions: &HashSet<&str>, test: fn(&Row) -> bool) -> bool {
        callees.iter().any(|callee| {
            let (ExprKind::Name(last) | ExprKind::Member { name: ast::Name { text: last, .. }, .. }) =
                &callee.kind
            else {
                return false;
            };
            let mut rows = dotted(callee).into_iter().flat_map(|path| builtins::named(&path, self.version()));
            functions.contains(last.as_str()) || rows.any(|row| row.is_function() && test(row))
        })
    }

    /// The modules that the current one imports under this alias.
    pub(super) fn imported(&self, alias: &str) -> impl Iterator<Item = usize> {
        let imports = self.modules[self.scope.module].imports.iter();
        let visible = self.scope.builtin_call.is_none();
        imports.filter(move |(name, _)| visible && name == alias).map(|&(_, module)| module)
    }

    /// The user-defined type or enum called `T` or `alias.T`.
    pub(super) fn user_type(&self, path: &str) -> Option<Type> {
        match path.split_once('.') {
            Some((alias, name)) => self.imported(alias).find_map(|module| self.names[module].types.get(name)),
            None => {
                self.names[self.scope.module].types.get(path).filter(|_| self.scope.builtin_call.is_none())
            }
        }
        .cloned()
    }

    pub(super) fn resolve_type(&mut self, written: &ast::TypeName) -> Type {
        let mut arguments =
            written.arguments.iter().map(|argument| self.item_type(argument)).collect::<Vec<_>>();
        let at = self.at(written.span);
        let problem = match (written.name.as_str(), arguments.len()) {
            ("array", 1) => return Type::Array(arguments.remove(0).into()),
            ("matrix", 1) => return Type::Matrix(arguments.remove(0).into()),
            ("map", 2) => return Type::Map(arguments.remove(0).into(), arguments.remove(0).into()),
            (name @ ("array" | "matrix" | "map"), _) => {
                let example = if name == "map" { "string, float" } else { "float" };
                Problem::error("unknown_type", at, format!("`{name}` needs the type of what it holds"))
                    .hint(format!("write `{name}<{example}>`"))
            }
            (name, count) => match self.user_type(name).or_else(|| Type::builtin(name)) {
                Some(ty) if count == 0 => return self.nullable(&ty),
                Some(_) => Problem::error("unknown_type", at, format!("`{name}` takes no type in `<>`")),
                None => {
                    let builtin =
                        ["int", "float", "bool", "string", "color", "line", "label", "box", "table"];
                    let known = self.names[self.scope.module].types.keys().copied().chain(builtin);
                    Problem::error("unknown_type", at, format!("there is no type called `{name}`"))
                        .suggest(name, known)
                }
            },
        };
        self.fail(problem).ty
    }

    /// The type of a collection's items.
    pub(super) fn item_type(&mut self, written: &ast::TypeName) -> Type {
        let ty = self.resolve_type(written).stored();
        if !ty.is_collection() {
            return ty;
        }
        let problem =
            Problem::error("type_mismatch", self.at(written.span), "a collection cannot hold collections");
        self.fail(problem.hint("wrap the inner one in a `type` of your own")).ty
    }
}

fn needs_its_call_site(row: &Row) -> bool {
    matches!(row.lowering, Lowering::Special) && row.name != "max_bars_back"
        || row.flags.contains(Flags::HOISTED)
}
