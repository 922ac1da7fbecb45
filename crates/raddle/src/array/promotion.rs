//! NumPy 2's rules for the dtype of a result.

use raddle_core::{DType, Kind, Scalar};

use crate::Operand;

/// The smallest dtype that holds the values of both.
#[inline]
pub fn promote_types(a: DType, b: DType) -> DType {
    if a == b { a } else { promote_different(a, b) }
}

fn promote_different(a: DType, b: DType) -> DType {
    let (low, high) = if (a.kind(), a.size()) <= (b.kind(), b.size()) { (a, b) } else { (b, a) };
    // The bytes that a number of the higher kind needs, per part, to hold the lower one.
    let needed = match low.kind() {
        Kind::Bool => 1,
        Kind::Float if low.size() == high.size() && high.is_half() => 4,
        kind if kind == high.kind() || kind == Kind::Float => low.real_part().size(),
        _ => 2 * low.size(),
    };
    if needed <= high.real_part().size() {
        return high;
    }
    match high.kind() {
        Kind::Complex => DType::Complex128,
        kind => DType::of(kind, needed).unwrap_or(DType::Float64),
    }
}

/// Promotion is not associative: the highest kind must be met first.
#[inline]
pub(crate) fn promote_all(dtypes: impl Iterator<Item = DType> + Clone) -> DType {
    let highest = dtypes.clone().max_by_key(|dtype| dtype.kind());
    dtypes.fold(highest.unwrap_or(DType::Bool), promote_types)
}

/// The dtype that `operands` are promoted to. A plain number only counts by its kind.
#[inline]
pub fn result_type(operands: &[Operand<'_>]) -> DType {
    let arrays = operands.iter().filter_map(Operand::array).map(|array| array.dtype());
    let mut dtype = promote_all(arrays);
    for operand in operands {
        dtype = match operand {
            Operand::Scalar(Scalar::Complex(_)) if dtype.is_inexact() => {
                promote_types(dtype, DType::Complex64)
            }
            Operand::Scalar(Scalar::Int(_) | Scalar::HugeInt(_)) if dtype.is_integer() => dtype,
            Operand::Scalar(scalar) if scalar.default_dtype().kind() > dtype.kind() => {
                scalar.default_dtype()
            }
            _ => dtype,
        };
    }
    dtype
}
