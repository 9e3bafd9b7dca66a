//! The runtime's enums that stand for Pine's named constants, which are plain bools and strings.

use proc_macro2::TokenStream;
use quote::quote;

use crate::ir::TypedExpr;

/// The enum that a lowering asks for by writing, say, `direction as Side`.
#[derive(Clone, Copy)]
pub(super) enum RuntimeEnum {
    Side,
    OcaType,
    SortOrder,
}

impl RuntimeEnum {
    /// Each enum, with the text that follows a parameter's name to ask for it.
    pub const CASTS: [(&str, Self); 3] =
        [(" as Side", Self::Side), (" as OcaType", Self::OcaType), (" as SortOrder", Self::SortOrder)];

    /// The variant that `arg` names, if it is a constant.
    pub fn variant(self, arg: &TypedExpr) -> Option<TokenStream> {
        Some(match self {
            Self::Side if arg.as_bool()? => quote!(Side::Long),
            Self::Side => quote!(Side::Short),
            Self::OcaType => match arg.string()? {
                "cancel" => quote!(OcaType::Cancel),
                "reduce" => quote!(OcaType::Reduce),
                _ => quote!(OcaType::None),
            },
            Self::SortOrder if arg.as_bool()? => quote!(SortOrder::Ascending),
            Self::SortOrder => quote!(SortOrder::Descending),
        })
    }

    /// Returns the code that converts a computed `value` to the enum at run time.
    pub fn convert(self, value: TokenStream) -> TokenStream {
        match self {
            Self::Side => quote!(strategy::side(#value)),
            Self::OcaType => quote!(strategy::oca_type(#value, cx)),
            Self::SortOrder => quote!(SortOrder::ascending_if(#value)),
        }
    }
}
