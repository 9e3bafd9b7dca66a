//! The emitter, which turns the IR into Rust. It applies no Pine rules, and decides only where values are stored.

mod body;
mod builtin;
mod enums;
mod expr;
mod functions;
mod logged_orders;
mod names;
mod precedence;
mod scripts;
mod statement;
mod usage;
mod variables;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use crate::builtins::Builtin;
use crate::interface::{InputKind, Interface};
use crate::ir::{TypedProgram, VarId};
use crate::passes::effects::EffectAnalysis;
use crate::sources::Location;
use crate::types::Type;
use body::StateFields;
use names::IdentAllocator;
use usage::VariableUsage;

/// A script's `main.rs`. It holds no line or offset, so that the layout of the Pine cannot change it.
pub struct GeneratedRust {
    pub rust: String,
    /// Where the script's own items begin in `rust`, after the crate's attributes and its `main`.
    items_start: usize,
    /// The location of each `SiteId`, in order, starting with `SiteId(1)`.
    pub sites: Vec<Location>,
}

pub fn generate(program: &TypedProgram, interface: &Interface) -> GeneratedRust {
    let (code, sites) = tokens(program, interface);
    let [head, items] = code.map(|code| code.to_string());
    GeneratedRust { items_start: head.len(), rust: format!("{head} {items}"), sites }
}

/// Returns the `main.rs` of a crate with a module for each of `scripts`.
pub fn link(scripts: &[&GeneratedRust]) -> String {
    let names: Vec<_> = (0..scripts.len()).map(|index| format_ident!("script{index}")).collect();
    let head = quote! {
        #![forbid(unsafe_code)]
        #![allow(unused)]
        #![recursion_limit = "8192"]

        fn main() {
            pineforge_runtime::engine::serve_scripts(env!("CARGO_PKG_NAME"), &[#(#names::entry::SCRIPT),*])
        }
    };
    // No generated item is a module, so this name cannot clash with one.
    let entry = quote! {
        use pineforge_runtime::prelude::*;

        pub mod entry {
            use super::{Main, STATE_SIZES, TEXTS, engine::CompiledScript};

            pub const SCRIPT: CompiledScript = CompiledScript { texts: TEXTS, state_sizes: STATE_SIZES, new_script: Main::new };
        }
    };
    let module = |(name, script): (&Ident, &&GeneratedRust)| {
        format!(" mod {name} {{ {entry} {} }}", &script.rust[script.items_start..])
    };
    head.to_string() + &names.iter().zip(scripts).map(module).collect::<String>()
}

/// Lays out generated Rust for people to read.
pub fn format(rust: &str) -> String {
    // Only a bug in the emitter fails to parse, and rustc will say what is wrong.
    syn::parse_file(rust).map_or_else(|_| rust.into(), |file| add_blank_lines(&prettyplease::unparse(&file)))
}

fn tokens(program: &TypedProgram, interface: &Interface) -> ([TokenStream; 2], Vec<Location>) {
    let mut emitter = Emitter {
        program,
        interface,
        sites: Vec::new(),
        site_numbers: HashMap::new(),
        analysis: EffectAnalysis::new(program, interface),
        usage: VariableUsage::of(program),
        names: IdentAllocator::of_items(program),
        texts: HashMap::new(),
        text_list: Vec::new(),
        constants: HashMap::new(),
        constant_items: TokenStream::new(),
        inputs: BTreeMap::new(),
        input_names: IdentAllocator::default(),
        globals: HashMap::new(),
        global_fields: StateFields::default(),
        functions: HashMap::new(),
        templates: HashMap::new(),
        slices: HashMap::new(),
        slice_code: HashMap::new(),
        items: TokenStream::new(),
        state_structs: Vec::new(),
    };
    emitter.declare_globals();
    emitter.file()
}

struct Emitter<'p> {
    program: &'p TypedProgram,
    interface: &'p Interface,
    sites: Vec<Location>,
    /// Each site's number, by the file and the offset at which it starts.
    site_numbers: HashMap<(usize, u32), usize>,
    analysis: EffectAnalysis,
    usage: VariableUsage,
    /// The names of top-level items. Locals avoid the reserved names and the functions' names too.
    names: IdentAllocator,
    texts: HashMap<&'p str, Ident>,
    text_list: Vec<&'p str>,
    /// The constants for fields and enum members, by their type and position.
    constants: HashMap<(Type, usize), Ident>,
    constant_items: TokenStream,
    /// The fields of `Inputs`: only those that the code reads.
    inputs: BTreeMap<usize, Ident>,
    input_names: IdentAllocator,
    /// The variables that functions read, which live in `Globals`.
    globals: HashMap<VarId, variables::VariableStorage>,
    global_fields: StateFields,
    functions: HashMap<usize, functions::EmittedFunction>,
    templates: HashMap<*const Builtin, Rc<builtin::LoweringTemplate>>,
    slices: HashMap<usize, Ident>,
    /// The struct name for each distinct slice, by its code, so that equal slices are emitted once.
    slice_code: HashMap<String, Ident>,
    items: TokenStream,
    /// The state structs of slices and functions. The engine sizes its stacks from their sizes.
    state_structs: Vec<Ident>,
}

impl<'p> Emitter<'p> {
    /// Returns the head of the crate and the script's items.
    fn file(mut self) -> ([TokenStream; 2], Vec<Location>) {
        let script = self.main();
        let (inputs, globals) = (self.inputs_struct(), self.globals_struct());
        let Self { text_list, constant_items, items, sites, state_structs, .. } = self;
        // rustc's own limit is 128, and the state of one function may hold that of the next.
        let recursion_limit = (state_structs.len() > 100).then(|| quote!(#![recursion_limit = "8192"]));
        let head = quote! {
            #![forbid(unsafe_code)]
            #![allow(unused)]
            #recursion_limit

            use pineforge_runtime::prelude::*;

            fn main() {
                engine::serve(env!("CARGO_PKG_NAME"), TEXTS, STATE_SIZES, Main::new)
            }
        };
        let items = quote! {
            const STATE_SIZES: &[usize] = &[size_of::<Main>() #(, size_of::<#state_structs>())*];
            const TEXTS: &[&str] = &[#(#text_list),*];
            #constant_items
            #inputs
            #globals
            #script
            #items
        };
        ([head, items], sites)
    }

    fn inputs_struct(&self) -> TokenStream {
        let names: Vec<_> = self.inputs.values().collect();
        let slots = self.inputs.keys().map(|&index| Literal::usize_unsuffixed(index));
        let types = self.inputs.keys().map(|&index| match self.interface.inputs[index].kind {
            InputKind::Int | InputKind::Float | InputKind::Price | InputKind::Time | InputKind::Enum(_) => {
                quote!(f64)
            }
            InputKind::Bool => quote!(bool),
            InputKind::Color => quote!(Color),
            InputKind::Source => quote!(Source),
            InputKind::String
            | InputKind::TextArea
            | InputKind::Symbol
            | InputKind::Timeframe
            | InputKind::Session => quote!(Str),
        });
        if names.is_empty() {
            return TokenStream::new();
        }
        quote! {
            #[derive(Clone, Default)]
            struct Inputs { #(#names: #types),* }

            impl Inputs {
                fn read(cx: &Context) -> Self {
                    Self { #(#names: cx.input(#slots).get()),* }
                }
            }
        }
    }

    fn globals_struct(&self) -> TokenStream {
        if self.globals.is_empty() {
            return TokenStream::new();
        }
        let (fields, trace) = (&self.global_fields.declarations, self.global_fields.trace_method());
        let methods = trace.map(|trace| quote!(impl Globals { #trace }));
        quote! {
            /// The top-level variables that functions read.
            #[derive(Clone, Default)]
            struct Globals { #(#fields),* }
            #methods
        }
    }

    fn input(&mut self, index: usize) -> &Ident {
        let input = &self.interface.inputs[index];
        self.inputs.entry(index).or_insert_with(|| {
            self.input_names.snake(input.variable.as_ref().unwrap_or(&input.title), "input")
        })
    }

    /// Returns the `SiteId` of a location. All copies of one place in the source share an id, as when a
    /// function is specialised.
    fn site_id(&mut self, at: Location) -> TokenStream {
        let number = *self.site_numbers.entry((at.file, at.span.start)).or_insert_with(|| {
            self.sites.push(at);
            self.sites.len()
        });
        let number = Literal::usize_unsuffixed(number);
        quote!(SiteId(#number))
    }

    fn text(&mut self, text: &'p str) -> &Ident {
        self.texts.entry(text).or_insert_with(|| {
            let (name, index) =
                (self.names.constant(text, "TEXT"), Literal::usize_unsuffixed(self.text_list.len()));
            self.text_list.push(text);
            self.constant_items.extend(quote!(const #name: Str = Str::literal(#index);));
            name
        })
    }

    /// Returns the constant for the field or member at `position` of an object type or an enum.
    fn position_constant(&mut self, owner: &Type, position: usize) -> &Ident {
        self.constants.entry((owner.clone(), position)).or_insert_with(|| {
            let (part, ty, value) = match owner {
                Type::Enum(named) => (
                    &self.program.members[named.index][position],
                    quote!(f64),
                    Literal::f64_unsuffixed(position as f64),
                ),
                Type::Object(named) => (
                    &self.program.fields[named.index][position],
                    quote!(usize),
                    Literal::usize_unsuffixed(position),
                ),
                other => unreachable!("{other} has neither fields nor members"),
            };
            let name = self.names.constant(&format!("{owner} {part}"), "PART");
            self.constant_items.extend(quote!(const #name: #ty = #value;));
            name
        })
    }
}

fn rust_type(ty: &Type) -> TokenStream {
    match ty {
        Type::Int | Type::Float | Type::Enum(_) | Type::Plot | Type::Hline | Type::Na | Type::Error => {
            quote!(f64)
        }
        Type::Bool => quote!(bool),
        Type::NaBool => quote!(NaBool),
        Type::String => quote!(Str),
        Type::Color => quote!(Color),
        Type::Drawing(_) => quote!(Drawing),
        Type::Object(_) => quote!(Object),
        Type::Array(_) => quote!(Array),
        Type::Matrix(_) => quote!(Matrix),
        Type::Map(..) => quote!(Map),
        Type::Void => quote!(()),
        Type::Runtime(name) => name.parse().expect("a path"),
        Type::Tuple(items) => tuple(items.iter().map(rust_type).collect()),
    }
}

fn tuple(items: Vec<TokenStream>) -> TokenStream {
    if let [only] = &items[..] { quote!((#only,)) } else { quote!((#(#items),*)) }
}

/// Puts a blank line between items and between methods, which prettyplease does not.
fn add_blank_lines(code: &str) -> String {
    let mut result = String::with_capacity(code.len());
    let mut previous = "";
    for line in code.lines() {
        let starts_item = !line.starts_with([' ', '}', ']', ')'])
            || line.starts_with("    fn ")
            || line.starts_with("    #[");
        let after_item = previous.ends_with('}') || previous.ends_with(';') && !line.starts_with("const ");
        if starts_item && after_item || line.starts_with("use ") {
            result.push('\n');
        }
        result.extend([line, "\n"]);
        previous = line;
    }
    result
}
