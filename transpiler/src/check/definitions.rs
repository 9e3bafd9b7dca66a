//! Collects a module's functions, types and enums before any of its code is checked.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use pineforge_syntax::ast::{self, ByteSpan, ExprKind, StatementKind};

use super::Checker;
use super::names::dotted_path;
use super::prescan::Prescan;
use super::scope::{Binding, CheckScope};
use crate::builtins::{self, Builtin, BuiltinFlags, Lowering, TypePattern};
use crate::sources::{Location, Problem};
use crate::types::{BUILTIN_OBJECTS, NamedType, Type};

/// The top-level names of one module.
#[derive(Default)]
pub(super) struct ModuleNames<'a> {
    /// The global variables, each with the offset at which it is declared.
    pub globals: HashMap<&'a str, (u32, Binding)>,
    /// A library's top-level declarations, which are checked on first use.
    pub unchecked: HashMap<&'a str, &'a ast::Statement>,
    pub functions: HashMap<&'a str, Vec<usize>>,
    pub types: HashMap<&'a str, Type>,
    pub reassigned: HashSet<ByteSpan>,
    /// A copy of [`Prescan::read_early`] in v1 and v2, and empty in later versions.
    pub read_early: HashMap<ByteSpan, ByteSpan>,
}

pub(super) struct FunctionDefinition<'a> {
    pub module: usize,
    pub syntax: &'a ast::Function,
    pub start: u32,
    /// The types that each parameter accepts.
    pub patterns: Vec<TypePattern>,
    /// Whether each call needs its own copy of the body, since the body holds a request, an input or a risk rule.
    pub expanded: bool,
    /// Whether the function calls one of `WINDOW_FUNCTIONS`, directly or indirectly.
    pub calls_window: bool,
}

impl FunctionDefinition<'_> {
    pub fn name_location(&self) -> Location {
        Location { file: self.module, span: self.syntax.name.span }
    }
}

/// The built-ins that treat skipped bars in one way when their length is simple, and in another when it is a series.
const WINDOW_FUNCTIONS: [&str; 5] =
    ["ta.highest", "ta.lowest", "ta.highestbars", "ta.lowestbars", "ta.linreg"];

/// The fields of a `chart.point`.
pub const POINT_FIELDS: [(&str, Type); 3] =
    [("time", Type::Int), ("index", Type::Int), ("price", Type::Float)];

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
        for name in BUILTIN_OBJECTS {
            let fields = POINT_FIELDS.into_iter().filter(|_| name == "chart.point");
            let fields = fields.map(|(name, ty)| ObjectField { name, ty, varip: false, default: None });
            self.add_object(0, fields.collect());
        }
    }

    fn add_object(&mut self, start: u32, fields: Vec<ObjectField<'a>>) {
        self.program.fields.push(fields.iter().map(|field| field.name.to_owned()).collect());
        self.objects.push(Rc::new(ObjectType { module: self.scope.module, start, fields }));
    }

    pub(super) fn define_module(&mut self, module: usize) {
        self.scope = CheckScope::top_level(module, 0);
        let statements = &self.modules[module].statements;
        self.register_type_names(statements);
        let mut prescan = Prescan::default();
        for statement in statements {
            prescan.top_level(statement);
            let declared = match &statement.kind {
                StatementKind::Type(definition) => {
                    let fields = self.resolve_fields(definition);
                    self.add_object(statement.span.start, fields);
                    continue;
                }
                StatementKind::Function(function) => {
                    self.define_function(function, statement.span.start, &prescan.callees);
                    continue;
                }
                StatementKind::Declare(declaration) if module != 0 => std::slice::from_ref(&declaration.name),
                StatementKind::Destructure { names, .. } if module != 0 => names,
                _ => continue,
            };
            self.names[module].unchecked.extend(declared.iter().map(|name| (name.text.as_str(), statement)));
        }
        self.names[module].reassigned = prescan.reassigned;
        if self.version() < 3 {
            self.names[module].read_early = prescan.read_early;
        }
    }

    /// Registers type names before fields are resolved, since a field may be of its own type or of a later one.
    fn register_type_names(&mut self, statements: &'a [ast::Statement]) {
        let mut objects = self.objects.len()..;
        for statement in statements {
            let named = |name: &ast::Name, index| NamedType { index, name: name.text.as_str().into() };
            let (name, ty) = match &statement.kind {
                StatementKind::Type(ast::TypeDefinition { name, .. }) => {
                    (name, Type::Object(named(name, objects.next().unwrap_or_default())))
                }
                StatementKind::Enum(definition) => {
                    (&definition.name, Type::Enum(named(&definition.name, self.define_enum(definition))))
                }
                _ => continue,
            };
            self.note(name.span, |notes, at| notes.type_names.extend([(ty.clone(), at)]));
            if self.names[self.scope.module].types.insert(&name.text, ty).is_some() {
                self.report_duplicate("type", name);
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
                    self.location(span),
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

    fn resolve_fields(&mut self, definition: &'a ast::TypeDefinition) -> Vec<ObjectField<'a>> {
        // An object has one bit of a word for each `varip` field, and the last bit stands for all later fields.
        if let Some(late) = definition.fields.iter().skip(63).find(|field| field.varip) {
            let message = "a `varip` field must be among the first 63 of its type";
            self.problems.push(Problem::error("limit", self.location(late.name.span), message));
        }
        let mut field_names = HashSet::new();
        let field = |field: &'a ast::Field| {
            if !field_names.insert(&field.name.text) {
                self.report_duplicate("field", &field.name);
            }
            let ty = self.resolve_type(&field.ty).stored();
            self.note_declared_type(field.name.span, &ty);
            ObjectField { name: &field.name.text, ty, varip: field.varip, default: field.default.as_ref() }
        };
        definition.fields.iter().map(field).collect()
    }

    fn report_duplicate(&mut self, what: &str, name: &ast::Name) {
        let message = format!("the {what} `{}` is already defined", name.text);
        self.problems.push(Problem::error("already_defined", self.location(name.span), message));
    }

    fn define_function(&mut self, syntax: &'a ast::Function, start: u32, callees: &[&'a ast::Expr]) {
        let pattern = |parameter: &ast::Parameter| match &parameter.ty {
            Some(written) => {
                let ty = self.resolve_type(written);
                self.note_declared_type(parameter.name.span, &ty);
                TypePattern::Exact(ty)
            }
            None => TypePattern::Any,
        };
        let patterns = syntax.parameters.iter().map(pattern).collect();
        let expanded = self.calls_any(callees, &self.expanded, needs_its_call_site);
        let calls_window =
            self.calls_any(callees, &self.window_callers, |builtin| WINDOW_FUNCTIONS.contains(&builtin.name));
        let name = syntax.name.text.as_str();
        self.expanded.extend(expanded.then_some(name));
        self.window_callers.extend(calls_window.then_some(name));
        let module = self.scope.module;
        self.names[module].functions.entry(name).or_default().push(self.definitions.len());
        self.definitions.push(Rc::new(FunctionDefinition {
            module,
            syntax,
            start,
            patterns,
            expanded,
            calls_window,
        }));
    }

    /// Whether any of `callees` may be one of the user's `functions`, or a built-in that passes `test`.
    fn calls_any(
        &self,
        callees: &[&ast::Expr],
        functions: &HashSet<&str>,
        test: fn(&Builtin) -> bool,
    ) -> bool {
        callees.iter().any(|callee| {
            let (ExprKind::Name(last) | ExprKind::Member { name: ast::Name { text: last, .. }, .. }) =
                &callee.kind
            else {
                return false;
            };
            let mut rows =
                dotted_path(callee).into_iter().flat_map(|path| builtins::named(&path, self.version()));
            functions.contains(last.as_str()) || rows.any(|builtin| builtin.is_function() && test(builtin))
        })
    }

    /// The modules that the current one imports under this alias.
    pub(super) fn imported_modules(&self, alias: &str) -> impl Iterator<Item = usize> {
        let imports = self.modules[self.scope.module].imports.iter();
        let visible = self.scope.builtin_call.is_none();
        imports.filter(move |(name, _)| visible && name == alias).map(|&(_, module)| module)
    }

    /// The user-defined type or enum called `T` or `alias.T`.
    pub(super) fn user_type(&self, path: &str) -> Option<Type> {
        match path.split_once('.') {
            Some((alias, name)) => {
                self.imported_modules(alias).find_map(|module| self.names[module].types.get(name))
            }
            None => {
                self.names[self.scope.module].types.get(path).filter(|_| self.scope.builtin_call.is_none())
            }
        }
        .cloned()
    }

    pub(super) fn resolve_type(&mut self, written: &ast::TypeName) -> Type {
        let mut arguments =
            written.arguments.iter().map(|argument| self.item_type(argument)).collect::<Vec<_>>();
        let at = self.location(written.span);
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
                    let problem =
                        Problem::error("unknown_type", at, format!("there is no type called `{name}`"));
                    let suggest = |checker: &Self, problem: Problem| {
                        problem.suggest(
                            name,
                            checker.names[checker.scope.module].types.keys().copied().chain(builtin),
                        )
                    };
                    return self.fail_with_suggestion(problem, suggest).ty;
                }
            },
        };
        self.fail(problem).ty
    }

    /// Resolves the type of a collection's items, which cannot itself be a collection.
    pub(super) fn item_type(&mut self, written: &ast::TypeName) -> Type {
        let ty = self.resolve_type(written).stored();
        if !ty.is_collection() {
            return ty;
        }
        let problem = Problem::error(
            "type_mismatch",
            self.location(written.span),
            "a collection cannot hold collections",
        );
        self.fail(problem.hint("wrap the inner one in a `type` of your own")).ty
    }
}

fn needs_its_call_site(builtin: &Builtin) -> bool {
    matches!(builtin.lowering, Lowering::Special) && builtin.name != "max_bars_back"
        || builtin.flags.contains(BuiltinFlags::HOISTED)
}
