//! Memory order: which axis of an array varies fastest.

use std::cmp::Reverse;
use std::str::FromStr;

use raddle_core::{Error, Result, Shape, error};

use super::Array;

/// The order in which the elements of an array are stored or read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Row-major: the last axis varies fastest.
    C,
    /// Column-major: the first axis varies fastest.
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
    /// Whether the array's layout already satisfies `order`.
    pub fn has_order(&self, order: Order) -> bool {
        match order {
            Order::C => self.is_c_contiguous(),
            Order::F => self.is_f_contiguous(),
            Order::Auto => self.is_c_contiguous() || self.is_f_contiguous(),
            Order::Keep => true,
        }
    }

    /// Lists the axes from the slowest-varying to the fastest, for a copy made with `order`.
    pub(crate) fn axes_slowest_first(&self, order: Order) -> Shape {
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

/// Chooses the memory order for a result computed from `arrays`, once they are broadcast to `ndim`
/// axes, and lists the axes from the slowest-varying to the fastest. As in NumPy, two axes stay in
/// C order unless every array with nonzero strides on both has them the other way round.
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
        let mut insert_at = 0;
        for (nth, &other) in axes.iter().enumerate() {
            match is_faster(axis, other) {
                Some(true) => insert_at = nth + 1,
                Some(false) => break,
                None => {}
            }
        }
        axes.insert(insert_at, axis);
    }
    axes
}
