//! Parses the options that are strings or flags.

use pyo3::prelude::*;
use raddle::{IndexMode, Order, error};

use crate::interpreter::exceptions::Result;

/// Parses the `mode` of `take`, which says what an out-of-range index does.
pub fn index_mode(name: &str) -> Result<IndexMode> {
    match name {
        "raise" => Ok(IndexMode::Raise),
        "wrap" => Ok(IndexMode::Wrap),
        "clip" => Ok(IndexMode::Clip),
        _ => {
            Err(error!(Value, "mode must be \"raise\", \"wrap\" or \"clip\", not {name:?}").into())
        }
    }
}

/// Parses a memory order ("C", "F", "A" or "K"). `None` gives `default`.
pub fn order(letter: Option<&str>, default: Order) -> Result<Order> {
    Ok(letter.map_or(Ok(default), str::parse)?)
}

/// Parses a flag that accepts any object by its truth value, such as `keepdims=1`.
pub fn truthy(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    object.is_truthy()
}
