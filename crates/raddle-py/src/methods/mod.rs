//! Every method, attribute and operator of `Array`, one file for each topic. The class itself is in
//! `crate::array`. A doc comment inside a `#[pymethods]` block is a Python docstring.

mod attributes;
mod copies;
pub mod flags;
mod function_forms;
mod in_python;
pub mod indexing;
mod interchange;
mod operators;
mod protocols;
mod reductions;
mod to_number;
mod views;
