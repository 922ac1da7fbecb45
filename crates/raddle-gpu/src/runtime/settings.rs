//! The environment variables that configure GPUs.

use raddle_core::{During, Result, error};

/// Below about a million elements, the fixed cost of a launch exceeds the time that a specialized
/// kernel would save.
const SPECIALIZE_FROM: usize = 1 << 20;

const GROUP_SIZE: usize = 256;

/// The size of a GPU's large pages.
const SLAB_BYTES: usize = 2 << 20;

fn number(variable: &'static str, default: usize, unit: &str) -> Result<usize> {
    match std::env::var(variable).unwrap_or_default().trim() {
        "" => Ok(default),
        text => (text.parse())
            .map_err(|_| error!(Value, "{text:?} is not a number of {unit}").during(variable)),
    }
}

/// The fewest elements for which a kernel is specialized: compiled for its exact dtypes and rank.
pub fn specialize_from() -> Result<usize> {
    number("RADDLE_SPECIALIZE_FROM", SPECIALIZE_FROM, "elements")
}

/// The most work-items in a group of a built-in kernel.
pub fn group_size() -> Result<usize> {
    const VARIABLE: &str = "RADDLE_GROUP_SIZE";
    match number(VARIABLE, GROUP_SIZE, "work-items")? {
        size @ (64 | 128 | 256) => Ok(size),
        size => Err(error!(Value, "{size} is not 64, 128 or 256").during(VARIABLE)),
    }
}

/// Whether matrix products go through cuBLAS where it is installed.
pub fn uses_cublas() -> Result<bool> {
    const VARIABLE: &str = "RADDLE_CUBLAS";
    match std::env::var(VARIABLE).unwrap_or_default().trim() {
        "" | "1" => Ok(true),
        "0" => Ok(false),
        text => Err(error!(Value, "{text:?} is not 0 or 1").during(VARIABLE)),
    }
}

/// The size of the allocations that small blocks share, or 0 if each block is an allocation.
pub fn slab_bytes() -> Result<usize> {
    number("RADDLE_SLAB_BYTES", SLAB_BYTES, "bytes")
}

/// Fails if one of this module's environment variables has an invalid value.
pub fn check_environment() -> Result<()> {
    specialize_from().and(group_size()).and(uses_cublas()).and(slab_bytes()).map(drop)
}
