//! Prints a syntax tree as text, with every grouping made explicit.

use crate::ast::*;

pub fn statements(statements: &[Statement]) -> String {
    join(statements, statement, "\n")
}

fn join<T>(items: &[T], show: impl Fn(&T) -> String, separator: &str) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(separator)
}

fn words<const N: usize>(words: [Option<String>; N]) -> String {
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn flag(set: bool, word: &str) -> Option<String> {
    set.then(|| word.into())
}

fn block(body: &StatementBlock) -> String {
    format!("{{ {} }}", join(body, statement, "; "))
}

fn variable(
    qualifier: Option<Qualifier>,
    ty: Option<&TypeName>,
    name: &Name,
    value: Option<&Expr>,
) -> String {
    words([
        qualifier.map(|qualifier| format!("{qualifier:?}")),
        Some(name.text.clone()),
        ty.map(|ty| format!(": {}", type_name(ty))),
        value.map(|value| format!("= {}", expr(value))),
    ])
}

fn type_name(ty: &TypeName) -> String {
    format!("{}{}", ty.name, type_arguments(&ty.arguments))
}

fn type_arguments(types: &[TypeName]) -> String {
    if types.is_empty() { String::new() } else { format!("<{}>", join(types, type_name, ", ")) }
}

fn statement(statement: &Statement) -> String {
    match &statement.kind {
        StatementKind::Expr(value) => expr(value),
        StatementKind::Declare(node) => words([
            flag(node.exported, "Export"),
            Some(format!("{:?}", node.persistence)),
            Some(variable(node.qualifier, node.ty.as_ref(), &node.name, Some(&node.value))),
        ]),
        StatementKind::Destructure { names, value } => {
            format!("Destructure [{}] = {}", join(names, |name| name.text.clone(), ", "), expr(value))
        }
        StatementKind::Assign { target, operator, value } => words([
            Some(format!("Assign {}", expr(target))),
            operator.map(|operator| format!("{operator:?}")),
            Some(expr(value)),
        ]),
        StatementKind::Break => "Break".into(),
        StatementKind::Continue => "Continue".into(),
        StatementKind::Once { condition, body } => {
            words([Some("Once".into()), condition.as_ref().map(expr), Some(block(body))])
        }
        StatementKind::Function(node) => {
            let parameter = |node: &Parameter| {
                variable(node.qualifier, node.ty.as_ref(), &node.name, node.default.as_ref())
            };
            words([
                flag(node.exported, "Export"),
                Some(if node.method { "Method" } else { "Function" }.into()),
                Some(format!("{}({})", node.name.text, join(&node.parameters, parameter, ", "))),
                Some(block(&node.body)),
            ])
        }
        StatementKind::Type(node) => {
            let field = |node: &Field| {
                words([
                    flag(node.varip, "Varip"),
                    Some(variable(None, Some(&node.ty), &node.name, node.default.as_ref())),
                ])
            };
            let fields = join(&node.fields, field, "; ");
            words([flag(node.exported, "Export"), Some(format!("Type {} {{ {fields} }}", node.name.text))])
        }
        StatementKind::Enum(node) => {
            let members =
                join(&node.members, |(name, title)| variable(None, None, name, title.as_ref()), "; ");
            words([flag(node.exported, "Export"), Some(format!("Enum {} {{ {members} }}", node.name.text))])
        }
        StatementKind::Import(node) => words([
            Some(format!("Import {} {} {}", node.author, node.name, node.version)),
            node.alias.as_ref().map(|alias| format!("as {}", alias.text)),
        ]),
    }
}

fn branches(branches: &[(Expr, StatementBlock)], otherwise: Option<&StatementBlock>) -> String {
    words([
        Some(join(branches, |(condition, body)| format!("{} {}", expr(condition), block(body)), " | ")),
        otherwise.map(|body| format!("| otherwise {}", block(body))),
    ])
}

fn expr(value: &Expr) -> String {
    match &value.kind {
        ExprKind::Int(number) => format!("{number}"),
        ExprKind::Float(number) => format!("{number:?}"),
        ExprKind::Bool(truth) => format!("{truth}"),
        ExprKind::String(text) => format!("{text:?}"),
        ExprKind::Color(color) => format!("#{color:08X}"),
        ExprKind::Name(name) => name.clone(),
        ExprKind::Member { object, name } => format!("{}.{}", expr(object), name.text),
        ExprKind::Call { callee, type_arguments: types, arguments } => {
            let argument = |node: &Argument| {
                words([node.name.as_ref().map(|name| format!("{} =", name.text)), Some(expr(&node.value))])
            };
            format!("{}{}({})", expr(callee), type_arguments(types), join(arguments, argument, ", "))
        }
        ExprKind::History { series, offset } => format!("(History {} {})", expr(series), expr(offset)),
        ExprKind::Unary { operator, operand } => format!("({operator:?} {})", expr(operand)),
        ExprKind::Binary { operator, left, right } => {
            format!("({operator:?} {} {})", expr(left), expr(right))
        }
        ExprKind::Ternary { condition, then, otherwise } => {
            format!("({} ? {} : {})", expr(condition), expr(then), expr(otherwise))
        }
        ExprKind::Tuple(items) => format!("[{}]", join(items, expr, ", ")),
        ExprKind::If { branches: arms, otherwise } => format!("(If {})", branches(arms, otherwise.as_ref())),
        ExprKind::Switch { subject, arms, otherwise } => {
            let subject = subject.as_deref().map(|subject| format!("on {}:", expr(subject)));
            format!("(Switch {})", words([subject, Some(branches(arms, otherwise.as_ref()))]))
        }
        ExprKind::For { counter, from, to, step, body } => {
            let range = format!("{} {}..{}", counter.text, expr(from), expr(to));
            let step = step.as_deref().map(|step| format!("by {}", expr(step)));
            format!("(For {})", words([Some(range), step, Some(block(body))]))
        }
        ExprKind::ForIn { index, item, collection, body } => {
            let names = words([index.as_ref().map(|index| index.text.clone()), Some(item.text.clone())]);
            format!("(ForIn [{names}] {} {})", expr(collection), block(body))
        }
        ExprKind::Missing => "Missing".into(),
        ExprKind::While { condition, body } => format!("(While {} {})", expr(condition), block(body)),
    }
}
