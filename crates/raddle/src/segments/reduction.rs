//! The table of segment reductions, and the rules for each: its dtypes, identity and gradient.

use std::str::FromStr;

use raddle_core::{DType, Error, Fold, Kind, Result, ensure, error};

use crate::array::{inexact_dtype, sum_dtype};

macro_rules! reductions {
    ($($variant:ident $name:literal $doc:literal,)*) => {
        /// A reduction of each group's rows, applied column by column. NaN propagates.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Reduction {
            $(#[doc = $doc] $variant,)*
        }

        impl Reduction {
            /// Every reduction.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The reduction's name in Python.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

reductions! {
    Sum "sum" "The sum. Integers widen to 64 bits.",
    Mean "mean" "The sum divided by the length, or by the sum of the weights.",
    Prod "prod" "The product. Integers widen to 64 bits.",
    Max "max" "The greatest value.",
    Min "min" "The least value.",
    First "first" "The first row.",
    Last "last" "The last row.",
    ArgMax "argmax" "The position within the group of the first greatest value.",
    ArgMin "argmin" "The position within the group of the first least value.",
    LogSumExp "logsumexp" "The logarithm of the sum of exponentials, without overflow.",
    Var "var" "The mean squared deviation from the mean.",
    Std "std" "The square root of the variance.",
    Any "any" "Whether some value is not zero.",
    All "all" "Whether no value is zero.",
    Median "median" "The middle value, or the mean of the two middle values.",
    NUnique "nunique" "The number of distinct values. All NaNs count as one.",
    Count "count" "The number of rows.",
}

impl Reduction {
    pub(super) fn result_dtype(self, values: DType) -> DType {
        use Reduction::*;
        match self {
            Max | Min | First | Last => values,
            ArgMax | ArgMin | NUnique | Count => DType::Int64,
            Any | All => DType::Bool,
            Sum | Prod => sum_dtype(values),
            _ => inexact_dtype(values),
        }
    }

    pub(super) fn is_extreme(self) -> bool {
        matches!(self, Self::Max | Self::Min)
    }

    /// The fold of a reduction that seeks an extreme, its position, or the greatest or least truth
    /// value.
    pub(super) fn extreme_fold(self) -> Fold {
        if matches!(self, Self::Max | Self::ArgMax | Self::Any) { Fold::Max } else { Fold::Min }
    }

    pub(super) fn check_has_gradient(self) -> Result<()> {
        use Reduction::*;
        ensure!(
            !matches!(self, ArgMax | ArgMin | Any | All | Median | NUnique | Count),
            Value,
            "{} has no gradient",
            self.name()
        );
        Ok(())
    }

    /// Whether an empty group has a result even without `empty=`.
    pub(super) fn has_identity(self) -> bool {
        use Reduction::*;
        matches!(self, Sum | Prod | LogSumExp | Any | All | NUnique | Count)
    }

    /// Checks that the reduction takes values of `dtype`, and a `ddof` that is not zero.
    #[inline]
    pub(super) fn check_operands(self, dtype: DType, ddof: f64) -> Result<()> {
        use Reduction::*;
        let takes_complex = matches!(self, Sum | Mean | Prod | First | Last | Count);
        let name = self.name();
        ensure!(
            dtype.kind() != Kind::Complex || takes_complex,
            Type,
            "{name} needs real values, not {dtype}"
        );
        ensure!(
            ddof == 0.0 || matches!(self, Var | Std),
            Value,
            "{name} takes no ddof; var and std do"
        );
        ensure!(ddof.is_finite(), Value, "ddof is {ddof}, but must be finite");
        Ok(())
    }
}

impl FromStr for Reduction {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|op| op.name() == name).ok_or_else(|| {
            let names: Vec<&str> = Self::ALL.iter().map(|op| op.name()).collect();
            error!(Value, "{name:?} is not a reduction; choose from {}", names.join(", "))
        })
    }
}

/// Returns the real dtype in which results of `dtype` are accumulated. Integers of up to 32 bits
/// use a float that represents them exactly, because floats have better SIMD instructions.
pub(super) fn accumulator(dtype: DType) -> DType {
    match dtype.real_part() {
        wide @ (DType::Float64 | DType::Int64 | DType::UInt64) => wide,
        DType::Int32 | DType::UInt32 => DType::Float64,
        _ => DType::Float32,
    }
}
