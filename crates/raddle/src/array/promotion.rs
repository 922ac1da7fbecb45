//! NumPy 2's rules for the dtype of a result.

use raddle_core::{DType, Kind, MapOp, Promotion, Result, Scalar, ensure};

use super::Operand;

/// Returns the smallest dtype that can hold the values of both `a` and `b`.
#[inline]
pub fn promote_types(a: DType, b: DType) -> DType {
    if a == b { a } else { promote_different(a, b) }
}

fn promote_different(a: DType, b: DType) -> DType {
    let (low, high) = if (a.kind(), a.size()) <= (b.kind(), b.size()) { (a, b) } else { (b, a) };
    // The size that `high`'s kind needs to hold every value of `low`. For a complex kind, this is
    // the size of the real part.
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

/// Promotes several dtypes. Promotion is not associative, so this starts from a dtype of the
/// highest kind, as NumPy does.
#[inline]
pub(crate) fn promote_all(dtypes: impl Iterator<Item = DType> + Clone) -> DType {
    let highest = dtypes.clone().max_by_key(|dtype| dtype.kind());
    dtypes.fold(highest.unwrap_or(DType::Bool), promote_types)
}

/// Returns the dtype that `operands` are promoted to. For a number, only its kind counts, not its
/// value.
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

/// Returns the dtype that `op` computes in, given `common`, the promoted dtype of its operands.
#[inline]
pub(crate) fn computing_dtype(op: MapOp, common: DType) -> Result<DType> {
    use MapOp::*;
    let needs_sign = matches!(op, Subtract | Negative | Positive | Sign);
    ensure!(
        !needs_sign || common != DType::Bool,
        Type,
        "bool has no minus; use ^ or ~, or cast first"
    );
    Ok(match op.entry().promotion {
        Promotion::ToBool => DType::Bool,
        _ if common.is_inexact() => common,
        Promotion::BoolToInt8 if common == DType::Bool => DType::Int8,
        Promotion::Keep | Promotion::BoolToInt8 => common,
        Promotion::ToFloat => promote_types(common, DType::Float16),
        Promotion::ToFloat64 => DType::Float64,
    })
}

/// Returns the dtype of a sum or product of `dtype`: booleans and integers widen to 64 bits.
pub(crate) fn sum_dtype(dtype: DType) -> DType {
    match dtype.kind() {
        Kind::Unsigned => DType::UInt64,
        Kind::Bool | Kind::Signed => DType::Int64,
        Kind::Float | Kind::Complex => dtype,
    }
}

/// Returns the dtype of a mean or gradient of `dtype`: booleans and integers become `float64`.
pub(crate) fn inexact_dtype(dtype: DType) -> DType {
    if dtype.is_inexact() { dtype } else { DType::Float64 }
}
