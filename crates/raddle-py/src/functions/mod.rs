//! The module's functions on dense arrays, one file for each topic. Each function parses its
//! arguments, calls the `raddle` crate, and wraps the result.
//!
//! The doc comment of a public function is its Python docstring. A function whose name starts with
//! an underscore is private, and a wrapper in `python/raddle` gives it a public signature.

pub mod conversion;
pub mod creation;
pub mod cumulative;
pub mod elementwise;
pub mod elementwise_options;
pub mod manipulation;
pub mod merge_axes;
pub mod operation_table;
pub mod options;
pub mod products;
pub mod promotion;
pub mod raw_memory;
pub mod reductions;
pub mod sorting;
pub mod take;
