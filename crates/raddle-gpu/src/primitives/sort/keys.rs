//! Adds the arguments of `keys.h`, which turns elements into unsigned keys.

use raddle_core::DType;

use crate::runtime::launch::LaunchBuilder;

impl LaunchBuilder<'_> {
    /// Adds a `KeyOrder`.
    pub(super) fn key_order(
        &mut self,
        name: &'static str,
        dtype: DType,
        descending: bool,
        merges_equal: bool,
    ) -> &mut Self {
        self.nested("KeyOrder", name, |order| {
            order
                .dtype("", Some(dtype))
                .specialize("", descending)
                .specialize("", merges_equal && dtype.is_inexact())
        })
    }
}
