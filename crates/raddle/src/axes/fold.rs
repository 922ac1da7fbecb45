//! Reduces any axes through the backends' one primitive, which reduces pieces of the first.

use raddle_core::{
    Complex64, DType, Fold, Item, Kind, Layout, Partials, Reduce, Result, Shape, Term, View,
};

use crate::array::common_axis_order;
use crate::{Array, Blank, IndexMode, Order, key};

/// The dtype that sums and products of `dtype` are worked out in.
pub fn total_dtype(dtype: DType) -> DType {
    match dtype.kind() {
        Kind::Unsigned => DType::UInt64,
        Kind::Signed => DType::Int64,
        _ => extreme_dtype(dtype),
    }
}

/// The same for extremes.
pub fn extreme_dtype(dtype: DType) -> DType {
    if dtype.is_half() { DType::Float32 } else { dtype }
}

fn identity(fold: Fold, dtype: DType) -> Item {
    // A cast saturates, so infinity is the greatest of any dtype but `bool`.
    let end = |sign: f64| {
        Item::new(Complex64::new(sign * f64::INFINITY, sign * f64::INFINITY)).cast(dtype)
    };
    match fold {
        Fold::Max if dtype == DType::Bool => Item::zero(dtype),
        Fold::Sum => Item::zero(dtype),
        Fold::Product => Item::new(true).cast(dtype),
        Fold::Min => end(1.0),
        Fold::Max => end(-1.0),
    }
}

/// Folds `axes` away, in `dtype`. The result's axes are stored in the order of the operand's.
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
    let (identity, partner) = (identity(fold, dtype), other.map_or(values, |(_, other)| other));
    let order = common_axis_order(&[values, partner], values.ndim());
    if values.size() == 0 {
        let shape: Shape = (0..values.ndim())
            .filter(|axis| !axes.contains(axis))
            .map(|axis| values.shape()[axis])
            .collect();
        return Blank::new(&shape, dtype).device(values.device()).full(identity.to_scalar());
    }

    // This step takes the fastest of the axes, and those that continue it in both operands.
    let (mut len, mut strides, mut taken) = (1, [0; 2], Shape::new());
    for &axis in order.iter().rev().filter(|axis| axes.contains(axis)) {
        let (own_len, own_strides) =
            (values.shape()[axis], [values, partner].map(|array| array.strides()[axis]));
        if len == 1 {
            strides = own_strides;
        }
        if len == 1
            || own_len == 1
            || own_strides == strides.map(|stride| stride.wrapping_mul(len as isize))
        {
            len *= own_len;
            taken.push(axis);
        }
    }
    let rest: Shape = order.into_iter().filter(|axis| !taken.contains(axis)).collect();
    let long_rest = || rest.iter().filter(|&&axis| values.shape()[axis] > 1);
    let lined_up = |array: &Array, stride| {
        let others = long_rest().map(|&axis| (array.shape()[axis], array.strides()[axis]));
        array.view.with_layout(Layout::from_axes(
            [(len, stride)].into_iter().chain(others),
            array.layout().offset(),
        ))
    };
    let (first, second) = (
        lined_up(values, strides[0])?,
        other.map(|(_, other)| lined_up(other, strides[1])).transpose()?,
    );
    let mut job = Reduce {
        values: &first,
        other: other.map(|(term, _)| term).zip(second.as_ref()),
        fold,
        identity,
        finds_position: false,
    };
    let mut folded = values.backend().reduce(&job)?.values;
    job.other = None;
    while folded.shape()[0] > 1 {
        folded = values.backend().reduce(&Reduce { values: &folded, ..job })?.values;
    }

    let left: Shape = (0..values.ndim()).filter(|axis| !taken.contains(axis)).collect();
    let result = Array::owning(folded.with_layout(restored(values, &left, &rest, dtype))?);
    let remaining: Shape = (0..left.len()).filter(|&nth| axes.contains(&left[nth])).collect();
    if remaining.is_empty() {
        Ok(result)
    } else {
        self::fold(&result, None, &remaining, fold, dtype)
    }
}

/// The layout of `axes` of `model`, packed with the slowest first as in `stored`.
fn restored(model: &Array, axes: &[usize], stored: &[usize], dtype: DType) -> Layout {
    let shape: Shape = axes.iter().map(|&axis| model.shape()[axis]).collect();
    Layout::packed(
        &shape,
        dtype.size(),
        stored.iter().rev().filter_map(|axis| axes.iter().position(|own| own == axis)),
    )
}

/// Where the first extreme is along an axis that is not empty.
pub fn position_of(values: &Array, axis: usize, fold: Fold) -> Result<Array> {
    let kept: Shape = (0..values.ndim()).filter(|&own| own != axis).collect();
    let stored: Shape = common_axis_order(&[values], values.ndim())
        .into_iter()
        .filter(|&own| own != axis)
        .collect();
    let layout = restored(values, &kept, &stored, DType::Int64);
    if values.size() == 0 {
        return View::allocate(values.backend(), layout.shape(), DType::Int64).map(Array::owning);
    }
    let lined_up =
        values.view.with_layout(values.layout().with_axes([axis].into_iter().chain(stored)))?;
    let found = first_extreme(&lined_up, fold)?;
    let positions = Array::owning(found.view.with_layout(layout)?);
    if positions.is_c_contiguous() { Ok(positions) } else { positions.copy(Order::C) }
}

/// Contiguous positions along the first axis.
fn first_extreme(values: &View, fold: Fold) -> Result<Array> {
    let job = Reduce {
        values,
        other: None,
        fold,
        identity: identity(fold, extreme_dtype(values.dtype())),
        finds_position: true,
    };
    let Partials { values: extremes, positions } = values.backend().reduce(&job)?;
    let (pieces, positions) =
        (extremes.shape()[0], Array::owning(positions.expect("they were asked for")));
    if pieces == 1 {
        return Ok(positions);
    }
    let best = first_extreme(&extremes, fold)?.reshape(&[1, -1])?;
    if best.size() == 1 {
        return positions.take(&best.get(key![0])?, None, IndexMode::Clip);
    }
    positions.reshape(&[pieces as isize, -1])?.take_along_axis(&best, Some(0))
}
