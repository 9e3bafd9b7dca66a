//! Emits calls of built-ins, by substituting the arguments into the Rust from the table.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;

use super::body::BodyEmitter;
use super::enums::RuntimeEnum;
use super::expr::unboxed;
use super::precedence::{Precedence, parenthesise};
use super::{logged_orders, names, rust_type};
use crate::builtins::{Builtin, BuiltinFlags, BuiltinParameter, Lowering, mentions, occurrences};
use crate::interface::Constant;
use crate::ir::{NodeKind, TypedExpr};
use crate::passes::effects::Effects;
use crate::types::Type;

impl<'p> BodyEmitter<'_, 'p> {
    pub(super) fn builtin(
        &mut self,
        builtin: &'static Builtin,
        args: &'p [TypedExpr],
        call: &TypedExpr,
    ) -> TokenStream {
        let Lowering::Rust { state, code } = builtin.lowering else {
            unreachable!("the checker lowers {}", builtin.name)
        };
        let logged = self.emitter.program.logs_orders.then(|| logged_orders::lowering(builtin));
        let code = logged.flatten().unwrap_or(code);
        let receiver = state.map(|state| self.state(builtin, state));
        let fails = self.emitter.analysis.can_fail(builtin, args);
        let template = self
            .emitter
            .templates
            .entry(builtin)
            .or_insert_with(|| LoweringTemplate::new(builtin, code).into())
            .clone();
        self.uses_bar_or_heap |= template.uses_context && builtin.name != "_begin_call";
        let is_slow = builtin.flags.contains(BuiltinFlags::SLOW);
        let mut words = vec![(
            "cx",
            if fails && template.uses_context && !is_slow { self.cx_at(call.at) } else { quote!(cx) },
        )];
        words.extend(template.uses_site.then(|| ("site", self.emitter.site_id(call.at))));
        let given = || builtin.parameters().iter().zip(args).zip(&template.uses);
        let carries_site =
            given().rfind(|(_, used)| used.is_named).filter(|_| fails && !template.uses_context);
        // A slow call runs in a closure, under its own site, so its arguments are evaluated first.
        let can_inline = given().all(|((parameter, arg), used)| {
            used.fits_inline(parameter, arg) && (!is_slow || arg.is_trivial())
        });
        let (mut before, mut unnamed) = (TokenStream::new(), Vec::new());
        for ((parameter, arg), used) in given() {
            if let Some(variant) = used.cast.and_then(|cast| cast.variant(arg)) {
                words.push((parameter.name, variant));
            } else if used.is_named {
                let mut value = self.argument(parameter, arg);
                if carries_site.is_some_and(|((last, _), _)| last.name == parameter.name) {
                    let site = self.emitter.site_id(call.at);
                    value = quote!(at_site(#value, #site, cx));
                }
                if !can_inline && !parameter.variadic {
                    let name = self.locals.snake(parameter.name, "value");
                    let ty = if parameter.pattern.is_boxed() { quote!(Value) } else { rust_type(&arg.ty) };
                    before.extend(quote!(let #name: #ty = #value;));
                    value = quote!(#name);
                }
                if let Some(cast) = used.cast {
                    value = cast.convert(value);
                }
                words.push((parameter.name, value));
            } else if template.has_struct {
                unnamed.push((parameter, arg));
            } else if self.emitter.analysis.effects(arg).intersects(Effects::OBSERVABLE) {
                before.extend(self.statement(arg));
            }
        }
        unnamed.retain(|(parameter, arg)| parameter.name != "when" && !is_struct_default(arg));
        let fields: Vec<_> = unnamed
            .into_iter()
            .map(|(parameter, arg)| (parameter.name, self.argument(parameter, arg)))
            .collect();
        words.extend(template.has_struct.then(|| ("..", struct_fields(fields))));

        let code = substitute(template.tokens.clone(), &words);
        let code = if let Some(receiver) = receiver { quote!(#receiver #code) } else { code };
        let code = if is_slow {
            let cx = self.cx_at(call.at);
            quote!(#cx.slow_call(|cx| #code))
        } else {
            code
        };
        let code = if builtin.result.is_boxed() { unboxed(code, &call.ty) } else { code };
        if before.is_empty() { code } else { quote!({ #before #code }) }
    }

    /// Adds the call site's state field, and returns the code that reaches it, up to the dot before the method.
    fn state(&mut self, builtin: &Builtin, ty: &str) -> TokenStream {
        let ty: TokenStream = ty.parse().expect("the table's Rust has balanced brackets");
        let name = builtin.name.rsplit('.').next().unwrap_or(builtin.name);
        let restarts = self.repeats && !builtin.flags.contains(BuiltinFlags::EACHCALL);
        let site = self.add_state_field(name, if restarts { quote!(InLoop<#ty>) } else { ty });
        if builtin.flags.contains(BuiltinFlags::TRACED) {
            let copies = if restarts {
                vec![quote!(#site.current), quote!(#site.at_bar_start)]
            } else {
                vec![quote!(#site)]
            };
            copies.into_iter().for_each(|copy| self.fields.trace(copy));
        }
        if restarts { quote!(self.#site.restart(&cx.frame).) } else { quote!(self.#site.) }
    }

    fn argument(&mut self, parameter: &BuiltinParameter, arg: &'p TypedExpr) -> TokenStream {
        let mut item = |item| if parameter.pattern.is_boxed() { self.boxed(item) } else { self.expr(item) };
        match &arg.kind {
            NodeKind::Tuple(items) if parameter.variadic => {
                let items = items.iter().map(item);
                quote!(&[#(#items),*])
            }
            _ => item(arg),
        }
    }

    /// Emits the fields of a runtime struct, leaving out those that equal its default.
    pub(super) fn struct_fields(
        &mut self,
        given: impl Iterator<Item = (&'static str, &'p TypedExpr)>,
    ) -> TokenStream {
        struct_fields(
            given
                .filter(|(_, value)| !is_struct_default(value))
                .map(|(name, value)| (name, self.expr(value)))
                .collect(),
        )
    }
}

fn struct_fields(fields: Vec<(&str, TokenStream)>) -> TokenStream {
    let fields = fields.into_iter().map(|(name, value)| {
        let name = names::ident(name);
        quote!(#name: #value)
    });
    quote!(#(#fields,)* ..Default::default())
}

fn is_struct_default(value: &TypedExpr) -> bool {
    matches!(value.value(), Some(Constant::Na))
        || value.string() == Some("")
        || value.as_bool() == Some(false) && value.ty == Type::Bool
}

/// A built-in's Rust, analysed once for all its calls.
pub(super) struct LoweringTemplate {
    tokens: TokenStream,
    /// One entry for each parameter.
    uses: Vec<ParameterUse>,
    uses_context: bool,
    uses_site: bool,
    has_struct: bool,
}

impl LoweringTemplate {
    fn new(builtin: &Builtin, code: &str) -> Self {
        let context = occurrences(code, "cx").next();
        let used = |parameter: &BuiltinParameter| {
            let places: Vec<_> = occurrences(code, parameter.name).collect();
            let follows =
                |words| places.iter().any(|at| code[at + parameter.name.len()..].starts_with(words));
            ParameterUse {
                cast: RuntimeEnum::CASTS.into_iter().find(|(words, _)| follows(*words)).map(|(_, cast)| cast),
                is_named: !places.is_empty(),
                is_receiver: follows("."),
                once: places.len() <= 1 && places.iter().all(|&at| at < context.unwrap_or(code.len())),
            }
        };
        let uncast =
            RuntimeEnum::CASTS.iter().fold(code.to_owned(), |code, (words, _)| code.replace(words, ""));
        Self {
            tokens: uncast.parse().expect("the table's Rust has balanced brackets"),
            uses: builtin.parameters().iter().map(used).collect(),
            uses_context: context.is_some(),
            uses_site: mentions(code, "site"),
            has_struct: code.contains("{..}"),
        }
    }
}

/// How a lowering uses a parameter.
struct ParameterUse {
    cast: Option<RuntimeEnum>,
    is_named: bool,
    is_receiver: bool,
    /// Whether the parameter is named at most once, and only before the context is borrowed.
    once: bool,
}

impl ParameterUse {
    /// Whether the argument can be substituted where the lowering names it, with no `let`. A number literal
    /// cannot be a receiver, since Rust would not know its type.
    fn fits_inline(&self, parameter: &BuiltinParameter, arg: &TypedExpr) -> bool {
        let free = matches!(
            arg.kind,
            NodeKind::Const(_) | NodeKind::Input(_) | NodeKind::Var(_) | NodeKind::Column { .. }
        );
        let is_bare_number =
            arg.ty.is_number() && !parameter.pattern.is_boxed() && !matches!(arg.kind, NodeKind::Var(_));
        (free || self.once) && !(self.is_receiver && is_bare_number)
    }
}

/// Replaces each of `words` where it is a whole name, adding parentheses as needed. The word `..` fills `{..}`.
fn substitute(template: TokenStream, words: &[(&str, TokenStream)]) -> TokenStream {
    let tokens: Vec<_> = template.into_iter().collect();
    let punctuation = |index: usize| match tokens.get(index) {
        Some(TokenTree::Punct(punct)) => Some(punct.as_char()),
        Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Parenthesis => Some('('),
        Some(_) => Some(' '),
        None => None,
    };
    let replaced = |word: &str| words.iter().rfind(|(name, _)| *name == word).map(|(_, code)| code.clone());
    let each = tokens.iter().enumerate().map(|(index, token)| {
        let (before, after) = (punctuation(index.wrapping_sub(1)), punctuation(index + 1));
        let in_path = before == Some('.')
            || before == Some(':') && punctuation(index.wrapping_sub(2)) == Some(':')
            || matches!(after, Some(':' | '('));
        let infix = matches!(punctuation(index.wrapping_sub(2)), Some(' ' | '('));
        let as_right =
            before.filter(|c| !",:".contains(*c)).map(|operator| Precedence::right_of(operator, infix));
        let needed =
            as_right.max(after.filter(|&c| c != ',').map(Precedence::left_of)).unwrap_or(Precedence::None);
        match token {
            TokenTree::Ident(word) if !in_path => match replaced(word.to_string().trim_start_matches("r#")) {
                Some(code) => parenthesise(code, needed),
                None => token.clone().into(),
            },
            TokenTree::Group(group) => {
                let fields = replaced("..")
                    .filter(|_| group.delimiter() == Delimiter::Brace && group.stream().to_string() == "..");
                let inner = fields.unwrap_or_else(|| substitute(group.stream(), words));
                TokenTree::from(Group::new(group.delimiter(), inner)).into()
            }
            _ => TokenStream::from(token.clone()),
        }
    });
    each.collect()
}
