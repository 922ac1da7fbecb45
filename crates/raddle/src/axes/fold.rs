//! Reduces any set of axes with [`Backend::reduce`](raddle_core::Backend::reduce). That primitive only
//! cuts the first axis into pieces and reduces each piece, so this file reorders axes and repeats it.

use raddle_core::{
    Complex64, DType, Fold, IndexMode, Item, Kind, Layout, Partials, Reduce, Result, Shape, Term,
    View,
};

use crate::array::{Array, Blank, Order, common_axis_order};
use crate::key;

/// Returns the dtype in which sums and products of `dtype` are accumulated.
pub fn sum_accumulator(dtype: DType) -> DType {
    match dtype.kind() {
        Kind::Unsigned => DType::UInt64,
        Kind::Signed => DType::Int64,
        _ => widen_half(dtype),
    }
}

/// Replaces a 16-bit float with `float32`. Backends never accumulate in 16-bit floats.
pub fn widen_half(dtype: DType) -> DType {
    if dtype.is_half() { DType::Float32 } else { dtype }
}

fn identity(fold: Fold, dtype: DType) -> Item {
    // A cast saturates, so ±infinity becomes the highest or lowest value of any dtype but `bool`.
    let bound = |sign: f64| {
        Item::new(Complex64::new(sign * f64::INFINITY, sign * f64::INFINITY)).cast(dtype)
    };
    match fold {
        Fold::Max if dtype == DType::Bool => Item::zero(dtype),
        Fold::Sum => Item::zero(dtype),
        Fold::Product => Item::new(true).cast(dtype),
        Fold::Min => bound(1.0),
        Fold::Max => bound(-1.0),
    }
}

/// Reduces `axes` of `values`, accumulating in `dtype`. With `other`, it reduces that term of
/// `values` and a second array of the same shape. The result keeps the operands' memory order.
pub fn fold(
    values: &Array,
    other: Option<(Term, &Array)>,
    axes: &[usize],
    fold: Fold,
    dtype: DType,
) -> Result<Array> {
    let fold = match fold {
        Fold::Sum if dtype == DType::Bool => Fold::Max,
        Fold::Product if dtype == DType::Bool => Fold::Min,
        fold => fold,
    };
    let (identity, second_operand) =
        (identity(fold, dtype), other.map_or(values, |(_, other)| other));
    let order = common_axis_order(&[values, second_operand], values.ndim());
    if values.size() == 0 {
        let shape: Shape = (0..values.ndim())
            .filter(|axis| !axes.contains(axis))
            .map(|axis| values.shape()[axis])
            .collect();
        return Blank::new(&shape, dtype).device(values.device()).full(identity.to_scalar());
    }

    // Merge the fastest-varying reduced axis with the reduced axes that continue its stride in both
    // operands. This step reduces the merged axis, and the recursive call below reduces the others.
    let (mut len, mut strides, mut merged) = (1, [0; 2], Shape::new());
    for &axis in order.iter().rev().filter(|axis| axes.contains(axis)) {
        let (own_len, own_strides) =
            (values.shape()[axis], [values, second_operand].map(|array| array.strides()[axis]));
        if len == 1 {
            strides = own_strides;
        }
        if len == 1
            || own_len == 1
            || own_strides == strides.map(|stride| stride.wrapping_mul(len as isize))
        {
            len *= own_len;
            merged.push(axis);
        }
    }
    let rest: Shape = order.into_iter().filter(|axis| !merged.contains(axis)).collect();
    let nontrivial_rest = || rest.iter().filter(|&&axis| values.shape()[axis] > 1);
    let reduced_axis_first = |array: &Array, stride| {
        let others = nontrivial_rest().map(|&axis| (array.shape()[axis], array.strides()[axis]));
        array.view.with_layout(Layout::from_axes(
            [(len, stride)].into_iter().chain(others),
            array.layout().offset(),
        ))
    };
    let (first, second) = (
        reduced_axis_first(values, strides[0])?,
        other.map(|(_, other)| reduced_axis_first(other, strides[1])).transpose()?,
    );
    let mut plan = Reduce {
        values: &first,
        other: other.map(|(term, _)| term).zip(second.as_ref()),
        fold,
        identity,
        finds_position: false,
    };
    let mut folded = values.backend().reduce(&plan)?.values;
    plan.other = None;
    while folded.shape()[0] > 1 {
        folded = values.backend().reduce(&Reduce { values: &folded, ..plan })?.values;
    }

    let kept: Shape = (0..values.ndim()).filter(|axis| !merged.contains(axis)).collect();
    let result = Array::owning(folded.with_layout(result_layout(values, &kept, &rest, dtype))?);
    let remaining: Shape = (0..kept.len()).filter(|&nth| axes.contains(&kept[nth])).collect();
    if remaining.is_empty() {
        Ok(result)
    } else {
        self::fold(&result, None, &remaining, fold, dtype)
    }
}

/// Returns a contiguous layout with the lengths of `model`'s `axes`. `stored` lists the same axes
/// in memory order, from the slowest-varying.
fn result_layout(model: &Array, axes: &[usize], stored: &[usize], dtype: DType) -> Layout {
    let shape: Shape = axes.iter().map(|&axis| model.shape()[axis]).collect();
    Layout::packed(
        &shape,
        dtype.size(),
        stored.iter().rev().filter_map(|axis| axes.iter().position(|own| own == axis)),
    )
}

/// Returns the index of the first minimum or maximum along `axis`, which must not be empty.
pub fn arg_extreme(values: &Array, axis: usize, fold: Fold) -> Result<Array> {
    if values.ndim() == 1 {
        let position = first_extreme(&values.view, fold)?.view;
        return position.with_layout(Layout::c_order(&[], 8)).map(Array::owning);
    }
    let kept: Shape = (0..values.ndim()).filter(|&own| own != axis).collect();
    let stored: Shape = common_axis_order(&[values], values.ndim())
        .into_iter()
        .filter(|&own| own != axis)
        .collect();
    let layout = result_layout(values, &kept, &stored, DType::Int64);
    if values.size() == 0 {
        return View::allocate(values.backend(), layout.shape(), DType::Int64).map(Array::owning);
    }
    let reduced_axis_first =
        values.view.with_layout(values.layout().with_axes([axis].into_iter().chain(stored)))?;
    let found = first_extreme(&reduced_axis_first, fold)?;
    let positions = Array::owning(found.view.with_layout(layout)?);
    if positions.is_c_contiguous() { Ok(positions) } else { positions.copy(Order::C) }
}

/// Returns the indices of the first extremes along the first axis, as a contiguous array.
fn first_extreme(values: &View, fold: Fold) -> Result<Array> {
    let plan = Reduce {
        values,
        other: None,
        fold,
        identity: identity(fold, widen_half(values.dtype())),
        finds_position: true,
    };
    let Partials { values: extremes, positions } = values.backend().reduce(&plan)?;
    let (pieces, positions) =
        (extremes.shape()[0], Array::owning(positions.expect("finds_position was set")));
    if pieces == 1 {
        return Ok(positions);
    }
    // Find the piece that holds each extreme, then look up the position that the piece reported.
    let best = first_extreme(&extremes, fold)?.reshape(&[1, -1])?;
    if best.size() == 1 {
        return positions.take(&best.get(key![0])?, None, IndexMode::Clip);
    }
    positions.reshape(&[pieces as isize, -1])?.take_along_axis_in_bounds(&best, 0)
}
