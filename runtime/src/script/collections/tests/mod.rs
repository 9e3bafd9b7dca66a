//! Tests of collections, and the helpers that they share.

mod arrays;
mod lifetimes;
mod maps;
mod matrices;
mod models;

use std::sync::Arc;

use super::array;
use crate::base::failure;
use crate::base::market::Feed;
use crate::base::value::{Array, Value};
use crate::script::context::Context;

fn context() -> Context {
    let feed = Feed { instrument: Default::default(), timeframe: "1".parse().unwrap(), bars: Vec::new() };
    Context::standalone(Arc::new(feed))
}

fn value(number: f64) -> Value {
    number.into()
}

fn text(text: &str, cx: &mut Context) -> Value {
    cx.heap.intern(text).into()
}

fn list(numbers: &[f64], cx: &mut Context) -> Array {
    array::from_numbers(numbers, cx)
}

fn read(array: Array, cx: &Context) -> Vec<f64> {
    cx.heap.items(array, "test").iter().map(|item| item.get()).collect()
}

#[track_caller]
fn error<T>(body: impl FnOnce() -> T) -> String {
    failure::catch(body).err().expect("the call should fail")
}

fn collect(roots: &[Value], cx: &mut Context) {
    cx.heap.collect(|tracer| roots.iter().for_each(|&root| tracer.mark(root)));
}
