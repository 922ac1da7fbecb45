//! `matmul`, `dot`, `vecdot` and `tensordot`.

use raddle_core::{
    DType, Device, During, Error, Fold, Index, Kind, MAX_AXES, MapOp, Result, Shape, Term, Tuple,
    View, broadcast_shapes, ensure,
};

use super::fold::{fold, sum_accumulator};
use crate::array::{Array, Order, key_for_axis, promote_types, resolve_axes, resolve_axis};
use crate::elementwise::multiply;
use crate::key;

/// Multiplies matrices, or stacks of matrices. A vector counts as a row on the left and as a column
/// on the right.
pub fn matmul(a: &Array, b: &Array) -> Result<Array> {
    let run = || {
        a.check_same_device(b)?;
        let shapes = || format!("shapes {} and {}", Tuple(a.shape()), Tuple(b.shape()));
        ensure!(
            a.ndim() > 0 && b.ndim() > 0,
            Value,
            "{} are not both at least 1-d; use * for a number",
            shapes()
        );
        let left = if a.ndim() == 1 { a.get(key![Index::NewAxis])? } else { a.clone() };
        let right = if b.ndim() == 1 { b.get(key![.., Index::NewAxis])? } else { b.clone() };
        let ([left_batch @ .., m, k], [right_batch @ .., depth, n]) = (left.shape(), right.shape())
        else {
            unreachable!("both have two axes by now")
        };
        ensure!(k == depth, Value, "{} do not fit, as {k} is not {depth}", shapes());
        let batch = broadcast_shapes([left_batch, right_batch].into_iter())?;
        let dtype = promote_types(a.dtype(), b.dtype());
        let product = batched_matmul(&left, &right, &batch, [*m, *k, *n], dtype)?;
        let kept = [(a, m), (b, n)]
            .into_iter()
            .filter(|(operand, _)| operand.ndim() > 1)
            .map(|(_, &len)| len);
        let shape: Shape = batch.iter().copied().chain(kept).collect();
        Ok(Array::owning(product.contiguous_as(dtype)?.reshape_to(&shape, Order::C, None)?.view))
    };
    run().during("matmul")
}

/// Multiplies `batch × m × k` by `batch × k × n`, after broadcasting. The caller reshapes the
/// result, and casts it to `dtype` if it has the accumulator's dtype.
fn batched_matmul(
    a: &Array,
    b: &Array,
    batch: &[usize],
    [m, k, n]: [usize; 3],
    dtype: DType,
) -> Result<Array> {
    if let Some(axis) =
        batch.iter().position(|&len| len == 1).filter(|_| batch.len() + 3 > MAX_AXES)
    {
        // The reduction below needs one more axis than the operands have, so drop a batch axis of
        // length one to stay within `MAX_AXES`.
        let without = |array: &Array, lens: &[usize]| {
            array.broadcast_to(&[batch, lens].concat())?.get(&key_for_axis(axis, 0))
        };
        return batched_matmul(
            &without(a, &[m, k])?,
            &without(b, &[k, n])?,
            &[&batch[..axis], &batch[axis + 1..]].concat(),
            [m, k, n],
            dtype,
        );
    }
    let accumulator = sum_accumulator(dtype);
    let with_batch = |array: &Array, lens: &[usize]| array.broadcast_to(&[batch, lens].concat());
    // The backend's blocked matmul takes only floats, and pays off only when each element is reused
    // several times. Other products run as a reduction of `a * b` over `k`.
    // A GPU's tiles would be mostly idle on a tiny matrix.
    let most_folded = if a.device() == Device::Cpu { 0 } else { 64 };
    if !accumulator.is_inexact()
        || m.min(n) <= 1
        || m.saturating_mul(n).saturating_mul(k) <= most_folded
        || batch.contains(&0)
    {
        let left = with_batch(&a.get(key![Index::Ellipsis, Index::NewAxis])?, &[m, k, n])?;
        let right = with_batch(&b.get(key![Index::Ellipsis, Index::NewAxis, .., ..])?, &[m, k, n])?;
        return fold(
            &left,
            Some((Term::Scaled, &right)),
            &[batch.len() + 1],
            Fold::Sum,
            accumulator,
        );
    }
    let prepared = |array: &Array, lens: &[usize], dtype: DType| {
        let has_whole_strides =
            array.strides().iter().all(|stride| stride.unsigned_abs().is_multiple_of(dtype.size()));
        with_batch(
            &*if has_whole_strides {
                array.as_dtype(dtype)?
            } else {
                array.contiguous_as(dtype)?
            },
            lens,
        )
    };
    let backend = a.backend();
    let operands_and_result = |dtype: DType| {
        let (mut left, mut right) = (prepared(a, &[m, k], dtype)?, prepared(b, &[k, n], dtype)?);
        let mut shape = [batch, &[m, n]].concat();
        // If `b` is a single matrix, stack the rows of `a` and compute one taller product.
        let rows = batch.iter().product::<usize>() * m;
        if b.size() == k * n
            && let Ok(tall) = left.reshape_to(&[rows, k], Order::C, Some(false))
        {
            (left, right) = (tall, right.get(&vec![Index::At(0); batch.len()])?);
            shape = vec![rows, n];
        }
        Ok::<_, Error>((left.view, right.view, View::allocate(backend, &shape, dtype)?))
    };
    // Only a library multiplies 16-bit floats without widening them first.
    if dtype.is_half() && backend.has_matmul_library()? {
        let (left, right, out) = operands_and_result(dtype)?;
        if backend.library_matmul(&left, &right, &out)? {
            return Ok(Array::owning(out));
        }
    }
    let (left, right, out) = operands_and_result(accumulator)?;
    if !backend.library_matmul(&left, &right, &out)? {
        backend.matmul(&left, &right, &out)?;
    }
    Ok(Array::owning(out))
}

/// Sums `conj(a) * b` along `axis` of each array. The other axes are broadcast.
pub fn vecdot(a: &Array, b: &Array, axis: isize) -> Result<Array> {
    let run = || {
        a.check_same_device(b)?;
        let dtype = promote_types(a.dtype(), b.dtype());
        let axis_len =
            |array: &Array| resolve_axis(axis, array.ndim()).map(|axis| array.shape()[axis]);
        let (a_len, b_len) = (axis_len(a)?, axis_len(b)?);
        ensure!(
            a_len == b_len,
            Value,
            "axis {axis} has length {a_len} in one array and {b_len} in the other"
        );
        let a = if a.dtype().kind() == Kind::Complex { a.apply(MapOp::Conj)? } else { a.clone() };
        let (a, b) = (a.move_axes(&[axis], &[-1])?, b.move_axes(&[axis], &[-1])?);
        let shape = broadcast_shapes([a.shape(), b.shape()].into_iter())?;
        let (a, b) = (a.broadcast_to(&shape)?, b.broadcast_to(&shape)?);
        fold(&a, Some((Term::Scaled, &b)), &[shape.len() - 1], Fold::Sum, sum_accumulator(dtype))?
            .into_dtype(dtype)
    };
    run().during("vecdot")
}

/// Sums products over the axes `axes[0]` of `a` and `axes[1]` of `b`. The result has the other axes
/// of `a`, then those of `b`.
pub fn tensordot(a: &Array, b: &Array, axes: [&[isize]; 2]) -> Result<Array> {
    // Reshapes an operand to a matrix whose columns are the summed axes. Also returns the lengths
    // of the kept axes and of the summed axes.
    let as_matrix = |array: &Array, axes: &[isize]| {
        let summed = resolve_axes(axes, array.ndim())?;
        let order =
            (0..array.ndim()).filter(|axis| !summed.contains(axis)).chain(summed.iter().copied());
        let moved = array.with_layout(array.layout().with_axes(order))?;
        let lens: [Shape; 2] = <[_; 2]>::from(moved.shape().split_at(array.ndim() - summed.len()))
            .map(Shape::from_slice);
        Ok::<_, Error>((
            moved.reshape_to(&lens.each_ref().map(|lens| lens.iter().product()), Order::C, None)?,
            lens,
        ))
    };
    let run = || {
        let ((left, [rows, a_summed]), (right, [columns, b_summed])) =
            (as_matrix(a, axes[0])?, as_matrix(b, axes[1])?);
        ensure!(
            a_summed == b_summed,
            Value,
            "the summed axes have lengths {} in one array and {} in the other",
            Tuple(&a_summed),
            Tuple(&b_summed)
        );
        Ok(Array::owning(
            matmul(&left, &right.t())?
                .reshape_to(&[&rows[..], &columns].concat(), Order::C, None)?
                .view,
        ))
    };
    run().during("tensordot")
}

/// NumPy's `dot`: sums products over the last axis of `a` and the second-to-last axis of `b`.
pub fn dot(a: &Array, b: &Array) -> Result<Array> {
    let product = match (a.ndim(), b.ndim()) {
        (0, _) | (_, 0) => multiply(a, b),
        (_, 1 | 2) => matmul(a, b),
        _ => tensordot(a, b, [&[-1], &[-2]]),
    };
    product.during("dot")
}
