//! Sums of products.

use raddle_core::{
    DType, During, Fold, Index, Kind, MapOp, Result, Shape, Term, Tuple, View, broadcast_shapes,
    ensure,
};

use super::fold::{fold, total_dtype};
use crate::array::{resolve_axes, resolve_axis};
use crate::{Array, Order, key, multiply, promote_types};

/// The product of matrices, or of stacks of them. A vector counts as a row on the left and a
/// column on the right.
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
        let product = stacked_product(&left, &right, &batch, [*m, *k, *n], total_dtype(dtype))?;
        let kept = [(a, m), (b, n)]
            .into_iter()
            .filter(|(operand, _)| operand.ndim() > 1)
            .map(|(_, &len)| len);
        let shape: Shape = batch.iter().copied().chain(kept).collect();
        Ok(Array::owning(product.packed_as(dtype)?.reshape_to(&shape, Order::C, None)?.view))
    };
    run().during("matmul")
}

fn stacked_product(
    a: &Array,
    b: &Array,
    batch: &[usize],
    [m, k, n]: [usize; 3],
    work: DType,
) -> Result<Array> {
    if let Some(axis) =
        batch.iter().position(|&len| len == 1).filter(|_| batch.len() + 3 > crate::MAX_AXES)
    {
        // The products below take one more axis than their operands have.
        let without = |array: &Array, lens: &[usize]| {
            array.broadcast_to(&[batch, lens].concat())?.get(&crate::array::along(axis, 0))
        };
        return stacked_product(
            &without(a, &[m, k])?,
            &without(b, &[k, n])?,
            &[&batch[..axis], &batch[axis + 1..]].concat(),
            [m, k, n],
            work,
        );
    }
    let with_batch = |array: &Array, lens: &[usize]| array.broadcast_to(&[batch, lens].concat());
    // Blocking pays only when each element is used several times over.
    if !work.is_inexact()
        || m.min(n) <= 1
        || m.saturating_mul(n).saturating_mul(k) <= 64
        || batch.contains(&0)
    {
        let left = with_batch(&a.get(key![Index::Ellipsis, Index::NewAxis])?, &[m, k, n])?;
        let right = with_batch(&b.get(key![Index::Ellipsis, Index::NewAxis, .., ..])?, &[m, k, n])?;
        return fold(&left, Some((Term::Scaled, &right)), &[batch.len() + 1], Fold::Sum, work);
    }
    let prepared = |array: &Array, lens: &[usize]| {
        let is_regular =
            array.strides().iter().all(|stride| stride.unsigned_abs().is_multiple_of(work.size()));
        with_batch(&*if is_regular { array.as_dtype(work)? } else { array.packed_as(work)? }, lens)
    };
    let (mut left, mut right, mut shape) =
        (prepared(a, &[m, k])?, prepared(b, &[k, n])?, [batch, &[m, n]].concat());
    // A stack of matrices times a single one is a single taller product.
    let rows = batch.iter().product::<usize>() * m;
    if b.size() == k * n
        && let Ok(tall) = left.reshape_to(&[rows, k], Order::C, Some(false))
    {
        (left, right, shape) = (tall, right.get(&vec![Index::At(0); batch.len()])?, vec![rows, n]);
    }
    let out = View::allocate(a.backend(), &shape, work)?;
    a.backend().matmul(&left.view, &right.view, &out).map(|()| Array::owning(out))
}

/// The sum of `conj(a) * b` along `axis` of each, with the other axes broadcast.
pub fn vecdot(a: &Array, b: &Array, axis: isize) -> Result<Array> {
    let run = || {
        a.check_same_device(b)?;
        let (dtype, lens) = (
            promote_types(a.dtype(), b.dtype()),
            [a, b].map(|array| Ok(array.shape()[resolve_axis(axis, array.ndim())?])),
        );
        let [ours, theirs]: [Result<usize>; 2] = lens;
        let (ours, theirs) = (ours?, theirs?);
        ensure!(
            ours == theirs,
            Value,
            "axis {axis} has length {ours} in one array and {theirs} in the other"
        );
        let a = if a.dtype().kind() == Kind::Complex { a.apply(MapOp::Conj)? } else { a.clone() };
        let (a, b) = (a.move_axes(&[axis], &[-1])?, b.move_axes(&[axis], &[-1])?);
        let shape = broadcast_shapes([a.shape(), b.shape()].into_iter())?;
        let (a, b) = (a.broadcast_to(&shape)?, b.broadcast_to(&shape)?);
        fold(&a, Some((Term::Scaled, &b)), &[shape.len() - 1], Fold::Sum, total_dtype(dtype))?
            .into_dtype(dtype)
    };
    run().during("vecdot")
}

/// The sum of products over pairs of axes. The result has `a`'s other axes, then `b`'s.
pub fn tensordot(a: &Array, b: &Array, axes: [&[isize]; 2]) -> Result<Array> {
    // An operand as a matrix with the summed axes as its columns, and the lengths of both kinds.
    let as_matrix = |array: &Array, axes: &[isize]| {
        let summed = resolve_axes(axes, array.ndim())?;
        let order =
            (0..array.ndim()).filter(|axis| !summed.contains(axis)).chain(summed.iter().copied());
        let moved = array.with_layout(array.layout().with_axes(order))?;
        let lens: [Shape; 2] = <[_; 2]>::from(moved.shape().split_at(array.ndim() - summed.len()))
            .map(Shape::from_slice);
        Ok::<_, raddle_core::Error>((
            moved.reshape_to(&lens.each_ref().map(|lens| lens.iter().product()), Order::C, None)?,
            lens,
        ))
    };
    let run = || {
        let ((left, [rows, ours]), (right, [columns, theirs])) =
            (as_matrix(a, axes[0])?, as_matrix(b, axes[1])?);
        ensure!(
            ours == theirs,
            Value,
            "the summed axes have lengths {} in one array and {} in the other",
            Tuple(&ours),
            Tuple(&theirs)
        );
        Ok(Array::owning(
            matmul(&left, &right.t())?
                .reshape_to(&[&rows[..], &columns].concat(), Order::C, None)?
                .view,
        ))
    };
    run().during("tensordot")
}

/// NumPy's `dot`: the sum over the last axis of `a` and the last but one of `b`.
pub fn dot(a: &Array, b: &Array) -> Result<Array> {
    let product = match (a.ndim(), b.ndim()) {
        (0, _) | (_, 0) => multiply(a, b),
        (_, 1 | 2) => matmul(a, b),
        _ => tensordot(a, b, [&[-1], &[-2]]),
    };
    product.during("dot")
}
