//! What can be computed: the table of elementwise operations, and the terms and folds that
//! reductions build from them.

#[macro_use]
mod table;

pub mod fold;
pub mod operation;
pub mod term;
