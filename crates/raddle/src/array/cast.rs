//! Copies and casts, and the order in which a new array stores its axes.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::str::FromStr;

use raddle_core::{DType, During, Error, Input, Kind, Result, Shape, View, ensure, error};

use crate::{Array, Blank, Operand};

/// Which axis varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The last.
    C,
    /// The first.
    F,
    /// `F` for an array that is contiguous only in that order, otherwise `C`: NumPy's `"A"`.
    Auto,
    /// As close to the source as possible: NumPy's `"K"`.
    Keep,
}

impl FromStr for Order {
    type Err = Error;

    fn from_str(letter: &str) -> Result<Self> {
        match letter {
            "C" | "c" => Ok(Self::C),
            "F" | "f" => Ok(Self::F),
            "A" | "a" => Ok(Self::Auto),
            "K" | "k" => Ok(Self::Keep),
            _ => Err(error!(Value, "order must be \"C\", \"F\", \"A\" or \"K\", not {letter:?}")),
        }
    }
}

impl Array {
    /// A copy of the elements in new memory.
    pub fn copy(&self, order: Order) -> Result<Self> {
        self.astype(self.dtype(), order).during("copy")
    }

    /// A copy cast to `dtype`. A float cast to an integer saturates, and NaN gives 0.
    pub fn astype(&self, dtype: DType, order: Order) -> Result<Self> {
        let copy = if order == Order::C || self.ndim() <= 1 {
            View::allocate(self.backend(), self.shape(), dtype).map(Self::owning)
        } else {
            Blank::like(self, order).dtype(dtype).uncleared()
        };
        let copy = copy.during("astype")?;
        self.backend().copy(Input::View(&self.view), &copy.view).during("astype")?;
        Ok(copy)
    }

    /// Sets every element to `value`, which is broadcast.
    pub fn fill<'a>(&self, value: impl Into<Operand<'a>>) -> Result<()> {
        self.set(&[crate::Index::Ellipsis], value).during("fill")
    }

    /// Whether its layout already is what `order` asks for.
    pub fn has_order(&self, order: Order) -> bool {
        match order {
            Order::C => self.is_c_contiguous(),
            Order::F => self.is_f_contiguous(),
            Order::Auto => self.is_c_contiguous() || self.is_f_contiguous(),
            Order::Keep => true,
        }
    }

    /// Itself if it has this dtype, otherwise a cast copy.
    #[inline]
    pub(crate) fn as_dtype(&self, dtype: DType) -> Result<Cow<'_, Self>> {
        if self.dtype() == dtype {
            Ok(Cow::Borrowed(self))
        } else {
            self.astype(dtype, Order::Keep).map(Cow::Owned)
        }
    }

    /// As [`as_dtype`](Self::as_dtype), for a result that nothing else has.
    pub(crate) fn into_dtype(self, dtype: DType) -> Result<Self> {
        if self.dtype() == dtype { Ok(self) } else { self.astype(dtype, Order::Keep) }
    }

    /// Fails if storing it as `dtype` would drop imaginary parts.
    #[inline]
    pub fn check_can_store_as(&self, dtype: DType) -> Result<()> {
        ensure!(
            self.dtype().kind() != Kind::Complex
                || matches!(dtype.kind(), Kind::Complex | Kind::Bool),
            Type,
            "{} values cannot be stored as {dtype}, which has no imaginary part; take their .real",
            self.dtype()
        );
        Ok(())
    }

    /// Itself if it holds integers, otherwise a copy as bytes: NumPy counts with booleans too.
    pub(crate) fn as_integers(&self) -> Result<Cow<'_, Self>> {
        self.as_dtype(if self.dtype().is_integer() { self.dtype() } else { DType::UInt8 })
    }

    /// Itself if it has this dtype and is C-contiguous, otherwise such a copy.
    pub(crate) fn packed_as(&self, dtype: DType) -> Result<Cow<'_, Self>> {
        if self.dtype() == dtype && self.is_c_contiguous() {
            Ok(Cow::Borrowed(self))
        } else {
            self.astype(dtype, Order::C).map(Cow::Owned)
        }
    }

    /// The axes from the slowest to the fastest, in a copy made with `order`.
    pub(crate) fn axes_in(&self, order: Order) -> Shape {
        let mut axes: Shape = (0..self.ndim()).collect();
        match order {
            Order::C => {}
            Order::Auto | Order::Keep if self.is_c_contiguous() => {}
            Order::F => axes.reverse(),
            _ if self.is_f_contiguous() => axes.reverse(),
            Order::Auto => {}
            Order::Keep => axes.sort_by_key(|&axis| Reverse(self.strides()[axis].unsigned_abs())),
        }
        axes
    }
}

impl Operand<'_> {
    /// Fails unless every element fits `dtype`, with the error that the same plain number gets.
    pub(crate) fn check_fits(&self, dtype: DType) -> Result<()> {
        match self {
            Self::Scalar(scalar) => scalar.to_item(dtype).map(drop),
            Self::Array(array) => {
                array.check_can_store_as(dtype)?;
                if dtype.is_integer() && array.dtype() != dtype && array.size() > 0 {
                    for extreme in [array.whole().min()?, array.whole().max()?] {
                        extreme.item()?.to_scalar().to_item(dtype)?;
                    }
                }
                Ok(())
            }
        }
    }
}

/// The axes from the slowest to the fastest, in the order that suits all of `arrays` once they are
/// broadcast to `ndim` axes. Where they disagree or have no say, C order wins, as in NumPy.
pub(crate) fn common_axis_order(arrays: &[&Array], ndim: usize) -> Shape {
    let is_faster = |axis: usize, other: usize| {
        let strides = arrays.iter().map(|array| {
            [axis, other].map(|axis| array.layout().broadcast_stride(axis, ndim).unsigned_abs())
        });
        let votes = strides.filter(|pair| !pair.contains(&0)).map(|[own, others]| own < others);
        votes.reduce(|all, vote| all && vote)
    };
    let mut axes = Shape::new();
    for axis in (0..ndim).rev() {
        let mut place = 0;
        for (nth, &other) in axes.iter().enumerate() {
            match is_faster(axis, other) {
                Some(true) => place = nth + 1,
                Some(false) => break,
                None => {}
            }
        }
        axes.insert(place, axis);
    }
    axes
}
