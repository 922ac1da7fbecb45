//! `sum`, `max`, `argmax`, `mean`, `var`, norms and the other reductions along axes.

use std::borrow::Cow;

use raddle_core::{DType, During, Fold, Kind, MapOp, Result, Shape, Term, Tuple, ensure, error};

use super::fold::{arg_extreme, fold, sum_accumulator, widen_half};
use crate::array::{Array, Blank, Order, inexact_dtype, promote_types, resolve_axes, sum_dtype};
use crate::elementwise::{add, divide, map, map_into, not_equal};

/// A builder for a reduction: an array and the axes to reduce. NaN propagates, and long sums are
/// added in blocks.
///
/// ```
/// use raddle::Array;
///
/// let x = Array::from_iter(0..6_i32).reshape(&[2, 3])?;
/// assert_eq!(x.along(&[1]).sum()?.to_vec::<i64>()?, [3, 12]);
/// assert_eq!(x.whole().mean()?.item()?.get::<f64>(), 2.5);
/// # Ok::<(), raddle::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Along<'a> {
    array: &'a Array,
    axes: Option<&'a [isize]>,
    keeps_axes: bool,
    dtype: Option<DType>,
}

impl Array {
    /// Starts a reduction along `axes`.
    pub fn along<'a>(&'a self, axes: &'a [isize]) -> Along<'a> {
        Along { axes: Some(axes), ..self.whole() }
    }

    /// Starts a reduction of all elements.
    pub fn whole(&self) -> Along<'_> {
        Along { array: self, axes: None, keeps_axes: false, dtype: None }
    }

    /// Casts the array to `dtype` before a sum or product in that dtype, unless the cast cannot
    /// change the result. Integers need no cast, because wrapping before or after gives the same
    /// bits.
    pub(super) fn cast_for_accumulation(&self, dtype: DType) -> Result<Cow<'_, Self>> {
        let is_lossless = promote_types(self.dtype(), dtype) == dtype;
        if is_lossless || self.dtype().is_integer() && dtype.is_integer() {
            Ok(Cow::Borrowed(self))
        } else {
            self.as_dtype(dtype)
        }
    }
}

impl Along<'_> {
    /// Sets whether the reduced axes stay in the result, with length one.
    pub fn keep_axes(self, keeps_axes: bool) -> Self {
        Self { keeps_axes, ..self }
    }

    /// Overrides the dtype of a sum, product, mean or variance.
    pub fn dtype(self, dtype: Option<DType>) -> Self {
        Self { dtype, ..self }
    }

    /// The sum. Integers widen to 64 bits.
    pub fn sum(&self) -> Result<Array> {
        self.run("sum", &|axes| self.total(axes, Fold::Sum))
    }

    /// The product. Integers widen to 64 bits.
    pub fn prod(&self) -> Result<Array> {
        self.run("prod", &|axes| self.total(axes, Fold::Product))
    }

    /// The greatest element.
    pub fn max(&self) -> Result<Array> {
        self.run("max", &|axes| self.extreme(axes, Fold::Max))
    }

    /// The least element.
    pub fn min(&self) -> Result<Array> {
        self.run("min", &|axes| self.extreme(axes, Fold::Min))
    }

    /// The position of the first greatest element, along one axis or in the flattened array.
    pub fn argmax(&self) -> Result<Array> {
        self.run("argmax", &|axes| self.position(axes, Fold::Max))
    }

    /// The position of the first least element, along one axis or in the flattened array.
    pub fn argmin(&self) -> Result<Array> {
        self.run("argmin", &|axes| self.position(axes, Fold::Min))
    }

    /// Whether some element is not zero.
    pub fn any(&self) -> Result<Array> {
        self.run("any", &|axes| fold(self.array, None, axes, Fold::Max, DType::Bool))
    }

    /// Whether no element is zero.
    pub fn all(&self) -> Result<Array> {
        self.run("all", &|axes| fold(self.array, None, axes, Fold::Min, DType::Bool))
    }

    /// How many elements are not zero.
    pub fn count_nonzero(&self) -> Result<Array> {
        self.run("count_nonzero", &|axes| {
            let truths = self.array.as_dtype(DType::Bool)?;
            if axes.len() < truths.ndim() {
                return fold(&truths, None, axes, Fold::Sum, DType::Int64);
            }
            let count = truths.backend().plan_mask(&truths.view)?.count();
            Blank::new(&[], DType::Int64).device(truths.device()).full(count as u64)
        })
    }

    /// The mean, which is `float64` for integers.
    pub fn mean(&self) -> Result<Array> {
        self.run("mean", &|axes| self.unrounded_mean(axes)?.into_dtype(self.mean_dtype()))
    }

    /// The variance: the sum of squared deviations from the mean, divided by `count - correction`.
    pub fn var(&self, correction: f64) -> Result<Array> {
        self.run("var", &|axes| {
            self.unrounded_variance(axes, correction)?.into_dtype(self.mean_dtype().real_part())
        })
    }

    /// The square root of [`var`](Self::var).
    pub fn std(&self, correction: f64) -> Result<Array> {
        self.run("std", &|axes| {
            self.unrounded_variance(axes, correction)?
                .apply(MapOp::Sqrt)?
                .into_dtype(self.mean_dtype().real_part())
        })
    }

    /// `sum(abs(x) ** order) ** (1 / order)`, or its limit for an order of 0 or an infinite one.
    pub fn norm(&self, order: f64) -> Result<Array> {
        self.run("vector_norm", &|axes| {
            let dtype = self.mean_dtype().real_part();
            let (x, accumulator) =
                (self.array.as_dtype(self.mean_dtype())?, sum_accumulator(dtype));
            let magnitudes = || x.apply(MapOp::Abs);
            let sum = |terms: &Array| fold(terms, None, axes, Fold::Sum, accumulator);
            let norm = match order {
                0.0 => sum(&not_equal(&*x, 0)?)?,
                1.0 => sum(&magnitudes()?)?,
                2.0 => sum_of_parts(&x, &x, Term::Scaled, axes, accumulator)?.apply(MapOp::Sqrt)?,
                f64::INFINITY => map(
                    MapOp::Maximum,
                    &[
                        (&fold(&magnitudes()?, None, axes, Fold::Max, accumulator)?).into(),
                        0.into(),
                    ],
                )?,
                f64::NEG_INFINITY => {
                    fold(&magnitudes()?, None, self.check_not_empty(axes)?, Fold::Min, accumulator)?
                }
                _ => {
                    let powers = map(
                        MapOp::Power,
                        &[(&*magnitudes()?.as_dtype(accumulator)?).into(), order.into()],
                    )?;
                    map(MapOp::Power, &[(&sum(&powers)?).into(), (1.0 / order).into()])?
                }
            };
            norm.into_dtype(dtype)
        })
    }

    /// Checks the axes, calls `reduce` with them, and applies `keep_axes`. `reduce` is not generic,
    /// so that this body is compiled once.
    fn run(&self, name: &'static str, reduce: &dyn Fn(&[usize]) -> Result<Array>) -> Result<Array> {
        let run = || {
            let ndim = self.array.ndim();
            let axes = match self.axes {
                // NumPy accepts axis 0 or -1 for a 0-d array.
                Some([0 | -1]) if ndim == 0 => Shape::new(),
                Some(axes) => resolve_axes(axes, ndim)?,
                None => (0..ndim).collect(),
            };
            let result = reduce(&axes)?;
            if self.keeps_axes {
                Ok(Array::owning(self.with_reduced_axes(&result, &axes)?.view))
            } else {
                Ok(result)
            }
        };
        run().during(name)
    }

    /// Puts the reduced axes back into `result`, with length one.
    fn with_reduced_axes(&self, result: &Array, axes: &[usize]) -> Result<Array> {
        let len = |(axis, &len): (usize, &usize)| if axes.contains(&axis) { 1 } else { len };
        result.reshape_to(
            &self.array.shape().iter().enumerate().map(len).collect::<Shape>(),
            Order::C,
            None,
        )
    }

    fn count(&self, axes: &[usize]) -> f64 {
        axes.iter().map(|&axis| self.array.shape()[axis] as f64).product()
    }

    fn check_not_empty<'s>(&self, axes: &'s [usize]) -> Result<&'s [usize]> {
        let shape = Tuple(self.array.shape());
        ensure!(
            self.count(axes) > 0.0,
            Value,
            "axes {} of shape {shape} are empty, and the reduction needs an element",
            Tuple(axes)
        );
        Ok(axes)
    }

    fn total(&self, axes: &[usize], how: Fold) -> Result<Array> {
        let dtype = self.dtype.unwrap_or(sum_dtype(self.array.dtype()));
        fold(&*self.array.cast_for_accumulation(dtype)?, None, axes, how, sum_accumulator(dtype))?
            .into_dtype(dtype)
    }

    fn extreme(&self, axes: &[usize], how: Fold) -> Result<Array> {
        let dtype = self.array.dtype();
        fold(self.array, None, self.check_not_empty(axes)?, how, widen_half(dtype))?
            .into_dtype(dtype)
    }

    fn position(&self, axes: &[usize], how: Fold) -> Result<Array> {
        match self.check_not_empty(axes)? {
            &[axis] => arg_extreme(self.array, axis, how),
            _ if axes.len() == self.array.ndim() => {
                arg_extreme(&self.array.reshape(&[-1])?, 0, how)
            }
            _ => Err(error!(Type, "the function takes one axis or all, not {}", Tuple(axes))),
        }
    }

    fn mean_dtype(&self) -> DType {
        self.dtype.unwrap_or(inexact_dtype(self.array.dtype()))
    }

    /// Returns the mean in the accumulator's dtype, before the cast to the result's dtype.
    fn unrounded_mean(&self, axes: &[usize]) -> Result<Array> {
        let accumulator = sum_accumulator(inexact_dtype(self.mean_dtype()));
        let sum = fold(self.array, None, axes, Fold::Sum, accumulator)?;
        map_into(MapOp::Divide, &[(&sum).into(), self.count(axes).into()], &sum).map(|()| sum)
    }

    fn unrounded_variance(&self, axes: &[usize], correction: f64) -> Result<Array> {
        let mean = self
            .with_reduced_axes(&self.unrounded_mean(axes)?, axes)?
            .broadcast_to(self.array.shape())?;
        let squares = sum_of_parts(
            self.array,
            &mean,
            Term::SquaredDeviation,
            axes,
            mean.dtype().real_part(),
        )?;
        divide(&squares, (self.count(axes) - correction).max(0.0))
    }
}

/// Sums `term` over the real parts of `x` and `y`, plus their imaginary parts if `x` is complex.
fn sum_of_parts(
    x: &Array,
    y: &Array,
    term: Term,
    axes: &[usize],
    accumulator: DType,
) -> Result<Array> {
    let sum = |x: Array, y: Array| fold(&x, Some((term, &y)), axes, Fold::Sum, accumulator);
    let real = sum(x.real()?, y.real()?)?;
    if x.dtype().kind() == Kind::Complex {
        add(&real, &sum(x.imag()?, y.imag()?)?)
    } else {
        Ok(real)
    }
}
