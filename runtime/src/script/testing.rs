//! Contexts for tests.

use std::sync::Arc;

use crate::base::market::Feed;
use crate::script::context::Context;

pub fn context(feed: Feed) -> Context {
    Context::standalone(Arc::new(feed))
}

/// Moves to each bar in turn, and collects the results of `read`.
pub fn each_bar<T>(cx: &mut Context, mut read: impl FnMut(&mut Context) -> T) -> Vec<T> {
    let count = cx.frame.feed.bars.len();
    let visit = |index| {
        cx.frame.move_to(index);
        read(cx)
    };
    (0..count).map(visit).collect()
}
