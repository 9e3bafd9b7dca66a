//! Pine's arrays, maps, matrices and objects, which live in the heap.

pub mod array;
mod index;
pub mod map;
pub mod matrix;
pub mod object;
mod ordering;
mod summary;
#[cfg(test)]
mod tests;

pub use ordering::SortOrder;
