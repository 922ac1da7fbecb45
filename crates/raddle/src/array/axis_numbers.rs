//! Checks the axis numbers that users pass, where a negative number counts from the last axis.

use raddle_core::{Index, Result, Shape, Tuple, ensure};

/// Checks an axis number, and returns it counted from the first axis.
pub(crate) fn resolve_axis(axis: isize, ndim: usize) -> Result<usize> {
    let resolved = if axis < 0 { axis + ndim as isize } else { axis } as usize;
    ensure!(resolved < ndim, Axis, "axis {axis} is out of bounds for an array with {ndim} axes");
    Ok(resolved)
}

/// Applies [`resolve_axis`] to each number, and rejects duplicates.
pub(crate) fn resolve_axes(axes: &[isize], ndim: usize) -> Result<Shape> {
    let mut resolved = Shape::new();
    for &axis in axes {
        let axis = resolve_axis(axis, ndim)?;
        ensure!(!resolved.contains(&axis), Value, "axis {axis} is repeated in {}", Tuple(axes));
        resolved.push(axis);
    }
    Ok(resolved)
}

/// Returns the key `[:, :, ..., index]`, which applies `index` to `axis` only.
pub(crate) fn key_for_axis<'a>(axis: usize, index: impl Into<Index<'a>>) -> Vec<Index<'a>> {
    std::iter::repeat_n(Index::from(..), axis).chain([index.into()]).collect()
}
