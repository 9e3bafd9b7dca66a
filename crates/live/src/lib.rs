//! Runs a script on live bars, keeps its journal, and delivers its signals.

pub mod delivery;
