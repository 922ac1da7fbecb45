//! Checks at each launch the conditions under which the compiler replaced atomic updates with
//! non-atomic ones.

use pyo3::prelude::*;
use raddle::KernelArgument;
use raddle::compiled::{Grid, Program};
use smallvec::SmallVec;

/// A sum of terms. Each term is a coefficient times a product of launch numbers (see [`Program`]),
/// which are given by their indices.
type Polynomial = Vec<(i64, Vec<usize>)>;

/// The conditions under which no two work-items update the same element. The compiler's ownership
/// pass derives them.
pub struct Assumptions {
    /// Arguments whose elements must all have different addresses.
    distinct: Vec<usize>,
    /// Pairs of arguments that must share no element.
    disjoint: Vec<(usize, usize)>,
    /// Each inner list holds alternatives: at least one of its polynomials must be non-negative.
    inequalities: Vec<Vec<Polynomial>>,
}

impl Assumptions {
    pub fn read(assumptions: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (distinct, disjoint, inequalities) = assumptions.extract()?;
        Ok(Self { distinct, disjoint, inequalities })
    }

    #[inline]
    pub fn hold(&self, grid: Grid, arguments: &[KernelArgument<'_>]) -> bool {
        let array = |nth: usize| match arguments.get(nth) {
            Some(KernelArgument::Array(array)) => Some(*array),
            _ => None,
        };
        let inequalities_hold = || {
            let mut numbers = SmallVec::new();
            Program::push_numbers(grid, arguments, &mut numbers);
            let holds = |sum| evaluate(sum, &numbers).is_some_and(|value| value >= 0);
            self.inequalities.iter().all(|alternatives| alternatives.iter().any(holds))
        };
        self.distinct.iter().all(|&nth| array(nth).is_some_and(|array| !array.may_overlap_itself()))
            && self
                .disjoint
                .iter()
                .all(|&(a, b)| array(a).zip(array(b)).is_some_and(|(a, b)| !a.may_share_memory(b)))
            && (self.inequalities.is_empty() || inequalities_hold())
    }
}

/// Returns the polynomial's value, or `None` on overflow.
fn evaluate(polynomial: &Polynomial, numbers: &[i64]) -> Option<i64> {
    polynomial.iter().try_fold(0, |sum: i64, (coefficient, slots)| {
        let times = |product: i64, &slot: &usize| product.checked_mul(*numbers.get(slot)?);
        sum.checked_add(slots.iter().try_fold(*coefficient, times)?)
    })
}
