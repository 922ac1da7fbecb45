//! Default strides, for the protocols that let a producer leave them out.

use raddle::DType;

use crate::arguments::Integers;

/// Returns the byte strides of C order. The products saturate, because the shape comes from another
/// library and has not been checked yet.
pub fn c_order_strides(shape: &[usize], dtype: DType) -> Integers {
    let after = |axis: usize| shape[axis + 1..].iter().map(|&len| len as isize);
    (0..shape.len())
        .map(|axis| after(axis).fold(dtype.size() as isize, isize::saturating_mul))
        .collect()
}
