//! The second layer: indicators and the broker. They read bars and the heap, and never see a script.

pub mod broker;
pub mod ta;
