//! Run-time errors.
//!
//! A Pine error ends the whole run and no script can catch it, so it unwinds straight to the
//! engine, which adds the call site and the bar. Generated code therefore has no error paths.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};

/// Ends the run with a formatted message, worded in Pine's terms.
#[macro_export]
macro_rules! fail {
    ($($message:tt)*) => { $crate::base::failure::raise(format_args!($($message)*)) };
}

/// The unwinding payload of a Pine error, which tells it apart from a panic.
struct PineError(String);

#[cold]
#[inline(never)]
pub fn raise(message: fmt::Arguments) -> ! {
    // Unlike `panic!`, this runs no hook and prints nothing.
    panic::resume_unwind(Box::new(PineError(message.to_string())))
}

/// Runs `body`, and returns the message of the Pine error that ended it, if one did.
pub fn catch<T>(body: impl FnOnce() -> T) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(body)).map_err(|payload| match payload.downcast() {
        Ok::<Box<PineError>, _>(raised) => raised.0,
        Err(bug) => panic::resume_unwind(bug),
    })
}
