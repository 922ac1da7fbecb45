//! Lets the last step of an operation write straight into the caller's `out` array.

use raddle_core::{Backend, DType, Result, Tuple, View, ensure};

use crate::array::{Array, Order};

/// The alignment of every array that a backend allocates. Primitives may rely on it for their
/// output.
const ALIGNMENT: usize = 16;

/// The caller's `out` array, if there is one.
#[derive(Clone, Copy)]
pub(super) struct Destination<'a>(pub Option<&'a Array>);

impl Destination<'_> {
    /// No destination: the step allocates its result.
    pub const NONE: Self = Self(None);

    /// Returns C-contiguous memory for the result: the destination if a primitive can write it
    /// directly, and otherwise a new array.
    pub fn memory(
        self,
        backend: &'static dyn Backend,
        shape: &[usize],
        dtype: DType,
    ) -> Result<Array> {
        let is_suitable = |out: &&Array| {
            (out.device(), out.dtype(), out.size())
                == (backend.device(), dtype, shape.iter().product())
                && out.is_writeable()
                && out.is_c_contiguous()
                && out.view.address().is_multiple_of(ALIGNMENT)
        };
        match self.0.filter(is_suitable) {
            Some(out) => out.reshape_to(shape, Order::C, Some(false)),
            None => View::allocate(backend, shape, dtype).map(Array::owning),
        }
    }
}

/// Copies `result` into `out`, unless the result was computed there.
pub(super) fn store(result: &Array, out: &Array) -> Result<()> {
    ensure!(
        (out.shape(), out.dtype()) == (result.shape(), result.dtype()),
        Value,
        "out is {} of shape {}, but the result is {} of shape {}",
        out.dtype(),
        Tuple(out.shape()),
        result.dtype(),
        Tuple(result.shape())
    );
    if result.may_share_memory(out) { Ok(()) } else { out.fill(result) }
}
