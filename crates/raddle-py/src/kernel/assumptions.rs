//! Checks what the compiler assumed of a launch, in order to update array elements without atomics.

use pyo3::prelude::*;
use raddle::compiled::{Grid, Program};
use raddle::{Array, KernelArgument};
use smallvec::SmallVec;

/// A sum of terms. Each is a coefficient times some of the launch's numbers, given by their slots.
type Polynomial = Vec<(i64, Vec<usize>)>;

/// `_kernel/ownership.py` explains them.
pub struct Assumptions {
    /// Arguments whose elements must all have different addresses.
    distinct: Vec<usize>,
    /// Pairs of arguments that must share no element.
    disjoint: Vec<(usize, usize)>,
    /// In each list, some polynomial must not be negative.
    inequalities: Vec<Vec<Polynomial>>,
}

impl Assumptions {
    pub fn read(assumptions: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (distinct, disjoint, inequalities) = assumptions.extract()?;
        Ok(Self { distinct, disjoint, inequalities })
    }

    #[inline]
    pub fn hold(&self, program: &Program, grid: Grid, arguments: &[KernelArgument<'_>]) -> bool {
        let array = |nth: usize| match arguments.get(nth) {
            Some(KernelArgument::Array(array)) => Some(*array),
            _ => None,
        };
        let inequalities_hold = || {
            let mut numbers = SmallVec::new();
            program.push_numbers(grid, arguments, &mut numbers);
            let holds = |sum| evaluate(sum, &numbers).is_some_and(|value| value >= 0);
            self.inequalities.iter().all(|alternatives| alternatives.iter().any(holds))
        };
        self.distinct.iter().all(|&nth| array(nth).is_some_and(has_distinct_elements))
            && self
                .disjoint
                .iter()
                .all(|&(a, b)| array(a).zip(array(b)).is_some_and(|(a, b)| !a.may_share_memory(b)))
            && (self.inequalities.is_empty() || inequalities_hold())
    }
}

/// Its value, unless that overflows.
fn evaluate(polynomial: &Polynomial, numbers: &[i64]) -> Option<i64> {
    polynomial.iter().try_fold(0, |sum: i64, (coefficient, slots)| {
        let times = |product: i64, &slot: &usize| product.checked_mul(*numbers.get(slot)?);
        sum.checked_add(slots.iter().try_fold(*coefficient, times)?)
    })
}

/// Whether each stride steps over all that the smaller strides reach.
pub fn has_distinct_elements(array: &Array) -> bool {
    let axes = array.shape().iter().zip(array.strides()).filter(|&(&len, _)| len > 1);
    let mut axes: SmallVec<[_; 4]> = axes.map(|(&len, step)| (step.unsigned_abs(), len)).collect();
    axes.sort_unstable();
    let reach = axes.into_iter().try_fold(array.dtype().size(), |reach, (stride, len)| {
        (stride >= reach).then(|| reach.saturating_add(stride.saturating_mul(len - 1)))
    });
    reach.is_some() || array.size() == 0
}
