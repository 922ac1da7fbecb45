//! `concat` and `stack`.

use raddle_core::{During, Result, Shape, Tuple, ensure, error};

use crate::array::{Array, Blank, Order, key_for_axis, promote_all, resolve_axis};

/// Joins arrays along an existing axis. Without an axis, it joins the flattened arrays.
pub fn concat(arrays: &[&Array], axis: Option<isize>) -> Result<Array> {
    let run = || {
        let Some(axis) = axis else {
            let flat = arrays.iter().map(|array| array.flat()).collect::<Result<Vec<_>>>()?;
            return concat(&flat.iter().map(AsRef::as_ref).collect::<Vec<_>>(), Some(0));
        };
        let first = *arrays.first().ok_or_else(|| error!(Value, "there are no arrays to join"))?;
        ensure!(first.ndim() > 0, Value, "0-d arrays have no axis to join along; use stack");
        let axis = resolve_axis(axis, first.ndim())?;
        let (mut shape, dtype) = (
            Shape::from_slice(first.shape()),
            promote_all(arrays.iter().map(|array| array.dtype())),
        );
        shape[axis] = 0;
        for (nth, array) in arrays.iter().enumerate() {
            let agrees = |own: usize| own == axis || array.shape()[own] == shape[own];
            ensure!(
                array.ndim() == first.ndim() && (0..first.ndim()).all(agrees),
                Value,
                "array {nth} has shape {} and the first {}, but they may differ only along axis {axis}",
                Tuple(array.shape()),
                Tuple(first.shape())
            );
            shape[axis] = shape[axis].saturating_add(array.shape()[axis]);
        }
        let (joined, mut start) =
            (Blank::like(first, Order::C).shape(&shape).dtype(dtype).uninitialized()?, 0);
        for array in arrays {
            let end = start + array.shape()[axis] as isize;
            joined.set(&key_for_axis(axis, start..end), *array)?;
            start = end;
        }
        Ok(joined)
    };
    run().during("concat")
}

/// Joins arrays of one shape along a new axis.
pub fn stack(arrays: &[&Array], axis: isize) -> Result<Array> {
    let run = || {
        if let Some(nth) = arrays.iter().position(|array| array.shape() != arrays[0].shape()) {
            return Err(error!(
                Value,
                "array {nth} has shape {}, but the first has {}",
                Tuple(arrays[nth].shape()),
                Tuple(arrays[0].shape())
            ));
        }
        let slices =
            arrays.iter().map(|array| array.expand_dims(&[axis])).collect::<Result<Vec<_>>>()?;
        concat(&slices.iter().collect::<Vec<_>>(), Some(axis))
    };
    run().during("stack")
}
