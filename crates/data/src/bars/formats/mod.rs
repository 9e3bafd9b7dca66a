//! The formats in which rows come. Each hands them to the one `Reader`.

pub mod columns;
pub(super) mod feather;
mod json;
mod pandas;
pub(super) mod parquet;
mod plain;
pub(super) mod text;
pub mod workbook;

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// The libraries for binary formats can panic on a damaged file. That gives `None`, and prints nothing.
fn guarded<T>(read: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                print(info)
            }
        }));
    });
    IS_GUARDED.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(false);
    result.ok()
}

const DAMAGED: &str = "the file is damaged";
