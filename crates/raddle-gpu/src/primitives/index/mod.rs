//! Gathers and scatters through index arrays.

pub mod gather;
pub mod scatter;
