//! Long argument lists, and the conversions from them to the report's values.

use crate::base::ops::is_na;

/// Declares a struct of Pine values whose default is na throughout, as generated code expects.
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

pub(crate) fn known(number: f64) -> Option<f64> {
    (!is_na(number)).then_some(number)
}

pub(crate) fn whole(number: f64) -> Option<i64> {
    known(number).map(|number| number as i64)
}
