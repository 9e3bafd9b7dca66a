//! The file formats. Each passes its rows to `TableReader`.

pub mod columns;
pub(super) mod feather;
pub(super) mod json;
mod pandas;
pub(super) mod parquet;
pub(super) mod plain;
pub(super) mod text;
pub mod workbook;

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// Runs `read`, and returns `None` without printing anything if it panics. The libraries for binary formats can
/// panic on a damaged file.
fn catch_panic<T>(read: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static IS_CATCHING: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_CATCHING.get() {
                print(info)
            }
        }));
    });
    IS_CATCHING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    IS_CATCHING.set(false);
    result.ok()
}

const DAMAGED: &str = "the file is damaged";
