//! Boolean masks.

pub mod compress_expand;
