//! Converts all operands of a function to arrays on one device, and runs the function on them.

use pyo3::prelude::*;
use raddle::Array;
use smallvec::SmallVec;

use super::array_like::{ArrayLike, device_of};
use crate::arguments::Argument;
use crate::interpreter::exceptions::Result;
use crate::interpreter::gil::compute;

/// A function from arrays to an array. It is a trait object, so that [`with_arrays`] is compiled
/// once and not for each of its callers.
pub type ArrayFunction<'a> = &'a (dyn Fn(&[&Array]) -> raddle::Result<Array> + Sync);

/// Converts `objects` to arrays, and calls `function` with them.
///
/// Objects that are not raddle arrays go to the device of the first raddle array among `objects`
/// and `out`. `out` is used for nothing else here.
pub fn with_arrays(
    objects: &[&Bound<'_, PyAny>],
    out: Argument<'_, '_>,
    function: ArrayFunction<'_>,
) -> Result<Array> {
    let device = device_of(objects).or_else(|| device_of(out.as_slice()));
    let mut converted = SmallVec::<[_; 2]>::new();
    for object in objects {
        converted.push(ArrayLike::new(object, device)?);
    }
    let arrays: SmallVec<[&Array; 2]> = converted.iter().map(ArrayLike::get).collect();
    let Some(first) = objects.first() else { return Ok(function(&arrays)?) };
    // The work can grow with the product of the operands' sizes, as in an outer product.
    let cost = arrays.iter().map(|array| array.size().max(1)).fold(1, usize::saturating_mul);
    Ok(compute(first.py(), cost, || function(&arrays))?)
}
