//! The operands of copies and elementwise operations.

use crate::{DType, Item, View};

/// An operand that a kernel reads. It is broadcast to the shape of the output.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// Elements on the device.
    View(&'a View),
    /// One value from the host, which a GPU can take as a kernel argument.
    Item(Item),
}

impl Input<'_> {
    /// The dtype that the operand is stored in.
    #[inline]
    pub fn dtype(&self) -> DType {
        match self {
            Self::View(view) => view.dtype(),
            Self::Item(item) => item.dtype(),
        }
    }
}
