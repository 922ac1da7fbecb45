//! Copies, casts, fills and elementwise functions.

pub mod map;
mod transpose;
