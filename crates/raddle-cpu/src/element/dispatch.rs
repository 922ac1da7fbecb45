//! Dispatch from a dtype to fewer Rust types than there are dtypes, so that fewer loops are compiled.

use raddle_core::DType;

/// Evaluates an expression with a type alias for the unsigned integer of `$size` bytes.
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

/// For operations that ignore an integer's sign, so that half of the copies are never compiled.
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

#[inline]
pub fn without_sign(dtype: DType) -> DType {
    match dtype {
        DType::Int8 => DType::UInt8,
        DType::Int16 => DType::UInt16,
        DType::Int32 => DType::UInt32,
        DType::Int64 => DType::UInt64,
        other => other,
    }
}
