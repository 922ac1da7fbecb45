//! The choices that ranks and quantiles offer.

use std::str::FromStr;

use crate::{Error, Result, error};

/// The rank that equal values get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ties {
    /// The mean of their places.
    Average,
    /// The first of their places.
    Min,
    /// The last of their places.
    Max,
    /// One more than the rank of the value before them.
    Dense,
    /// Each gets its own place in a stable sort.
    Ordinal,
}

impl FromStr for Ties {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "average" => Ok(Self::Average),
            "min" => Ok(Self::Min),
            "max" => Ok(Self::Max),
            "dense" => Ok(Self::Dense),
            "ordinal" => Ok(Self::Ordinal),
            _ => Err(error!(
                Value,
                "{name:?} is not a method; choose from average, min, max, dense, ordinal"
            )),
        }
    }
}

/// How a quantile that lies between two values is computed from them, as in NumPy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    /// The point on the line between them.
    Linear,
    /// The lesser.
    Lower,
    /// The greater.
    Higher,
    /// The nearer, or the one at an even place if both are as near.
    Nearest,
    /// Their mean.
    Midpoint,
}

impl FromStr for Interpolation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "linear" => Ok(Self::Linear),
            "lower" => Ok(Self::Lower),
            "higher" => Ok(Self::Higher),
            "nearest" => Ok(Self::Nearest),
            "midpoint" => Ok(Self::Midpoint),
            _ => Err(error!(
                Value,
                "{name:?} is not a method; choose from linear, lower, higher, nearest, midpoint"
            )),
        }
    }
}
