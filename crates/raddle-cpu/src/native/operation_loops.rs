//! The table of function pointers through which compiled kernels call elementwise operations on
//! floats. Operation `op` has its `float32` loop at `2 * op`, and its `float64` loop just after.

use raddle_core::{DType, Element, Kind, MapOp};
use raddle_math::Loop;

use crate::map::functions::for_op;
use crate::runtime::Ptr;

/// Whether the table has loops for `op`. A [`Loop`] takes at most two operands.
pub const fn has_float_loop(op: MapOp) -> bool {
    op.arity() <= 2 && op.has_kernel(Kind::Float)
}

/// The `float32` and `float64` loops of one entry. The functions of `raddle-math` already have the
/// form of a [`Loop`], so compiled code calls them with no adapter.
macro_rules! float_loops {
    ($op:ident [simd_math($function:ident) $($others:tt)*]) => {
        [4, 8].map(|bytes| {
            raddle_math::functions::$function.for_format(bytes, crate::simd_level().for_math())
        })
    };
    ($op:ident [$family:ident $code:tt $($others:tt)*]) => { float_loops!($op [$($others)*]) };
    ($op:ident []) => {
        [eager_loop::<f32, { MapOp::$op as usize }> as Loop, eager_loop::<f64, { MapOp::$op as usize }>]
    };
}

macro_rules! define_table {
    ($($op:ident $name:literal $operands:tt $summary:literal [$($family:ident $code:tt),*] $fields:tt)*) => {
        /// Builds the table for the SIMD level in use.
        pub fn table() -> Vec<Option<Loop>> {
            let entries = [$(float_loops!($op [$($family $code)*])),*];
            let entries = MapOp::ALL.iter().zip(entries);
            entries.flat_map(|(&op, loops)| loops.map(|f| has_float_loop(op).then_some(f))).collect()
        }
    };
}

raddle_core::operation_table!(define_table);

/// Adapts the loop that eager calls use for operation number `OP`.
///
/// # Safety
/// As for a [`Loop`], except that `out` holds `bool`s if the operation returns them.
unsafe extern "C" fn eager_loop<T: Element, const OP: usize>(
    out: *mut u8,
    a: *const u8,
    b: *const u8,
    len: usize,
) {
    // SAFETY: the caller guarantees `len` elements at each pointer that the operation uses.
    unsafe { run_eager_loop(MapOp::ALL[OP], T::DTYPE, out, [a, b], len) }
}

/// # Safety
/// As for [`eager_loop`].
#[inline(never)]
unsafe fn run_eager_loop(
    op: MapOp,
    dtype: DType,
    out: *mut u8,
    inputs: [*const u8; 2],
    len: usize,
) {
    let function = for_op(op, dtype);
    let [a, b] = [0, op.arity() - 1].map(|nth| Ptr::from_raw(inputs[nth], len * dtype.size()));
    let inputs = if function.swaps_inputs { [b, a, a] } else { [a, b, b] };
    let out = Ptr::from_raw(out, len * op.output_dtype(dtype).size());
    // SAFETY: the caller guarantees `len` elements at each pointer that the operation uses.
    unsafe { (function.kernel)(out, &inputs, len) }
}
