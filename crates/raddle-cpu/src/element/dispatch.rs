//! Dispatch from a dtype to fewer Rust types than there are dtypes, so that fewer loops are compiled.

use raddle_core::DType;

/// Evaluates `$body` with `$alias` bound to the unsigned integer type of `$size` bytes.
macro_rules! with_word {
    ($size:expr, $alias:ident => $body:expr) => {
        with_word!($size, $alias => $body, else {
            type $alias = u128;
            $body
        })
    };
    ($size:expr, $alias:ident => $body:expr, else $other:expr) => {
        match $size {
            1 => { type $alias = u8; $body }
            2 => { type $alias = u16; $body }
            4 => { type $alias = u32; $body }
            8 => { type $alias = u64; $body }
            _ => $other,
        }
    };
}

/// Like `with_element!`, but maps each signed integer to the unsigned type of its size. Operations
/// that ignore the sign then share one compiled loop between the two.
macro_rules! with_signless {
    ($dtype:expr, $alias:ident => $body:expr) => {
        with_element!(
            $crate::element::dispatch::without_sign($dtype),
            [Bool, UInt8, UInt16, UInt32, UInt64, Float16, BFloat16, Float32, Float64, Complex64, Complex128],
            $alias => $body,
            else unreachable!("signed integers became unsigned")
        )
    };
}

pub(crate) use {with_signless, with_word};

/// Maps a signed integer dtype to the unsigned dtype of the same size, and leaves other dtypes
/// unchanged.
#[inline]
pub const fn without_sign(dtype: DType) -> DType {
    match dtype {
        DType::Int8 => DType::UInt8,
        DType::Int16 => DType::UInt16,
        DType::Int32 => DType::UInt32,
        DType::Int64 => DType::UInt64,
        other => other,
    }
}
