//! Structs for long argument lists, and conversions from Pine numbers to the report's values.

use crate::base::ops::is_na;

/// Declares a struct of Pine arguments. Every field defaults to na, as generated code expects.
macro_rules! arguments {
    ($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name {
            $(pub $field: $type),*
        }

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                Self { $($field: $crate::base::value::Value::NA.get()),* }
            }
        }

        impl $name {
            pub fn trace(&self, tracer: &mut $crate::base::heap::Tracer) {
                $(tracer.mark(self.$field.into());)*
            }
        }
    };
}
pub(crate) use arguments;

pub(crate) fn non_na(number: f64) -> Option<f64> {
    (!is_na(number)).then_some(number)
}

/// The number without its fraction, or `None` if it is na.
pub(crate) fn to_integer(number: f64) -> Option<i64> {
    non_na(number).map(|number| number as i64)
}
