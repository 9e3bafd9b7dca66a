//! Everything that exists only to imitate the C++ PineForge, so that its users can switch.

pub mod container;
pub mod fingerprint;
pub mod image;
pub mod params;
