//! The arguments of a kernel launch.

use raddle_core::Item;

use crate::array::Array;

/// An argument of a [`RawKernel`](crate::RawKernel) or a [`Program`](super::Program).
#[derive(Clone, Copy, Debug)]
pub enum KernelArgument<'a> {
    /// An array. A raw kernel needs it to be C-contiguous, and receives a pointer to its first
    /// element.
    Array(&'a Array),
    /// A number, passed by value.
    Item(Item),
}
