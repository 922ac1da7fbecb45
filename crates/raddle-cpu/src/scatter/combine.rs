//! Scatters that join each value with the element in place: `add.at` and its kin.

use std::marker::PhantomData;

use raddle_core::{DType, Element, MapOp, with_element};

use crate::copy::fixed_length::Move;
use crate::element::arithmetic::Number;
use crate::element::combine_rows::combine_rows;
use crate::element::dispatch::with_signless;
use crate::map::cast::Cast;
use crate::map::functions::for_op;
use crate::map::kernel::Kernel;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, Scratch};
use crate::selection::fused::Direct;
use crate::selection::row_block::{Pass, RowKernel, Traversal, WriteKernel};

/// Applies `op` in the dtype of the values, and rounds to the target's after each step.
pub struct Combine {
    pub op: MapOp,
    pub target: DType,
    pub values: DType,
}

impl RowKernel for Combine {
    unsafe fn run(&self, pass: &Pass) {
        // SAFETY: the caller's promise.
        unsafe { self.traverse(pass) };
    }
}

impl WriteKernel for Combine {
    unsafe fn run_direct(&self, direct: &Direct) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.traverse(direct) }
    }
}

impl Combine {
    /// # Safety
    /// Every row of the pass that is in bounds must be valid, with elements of `self.target` on the
    /// indexed side and of `self.values` on the plain side.
    unsafe fn traverse(&self, pass: &impl Traversal) -> bool {
        macro_rules! apply {
            ($with_types:ident, $function:expr) => {
                match (self.target, self.values) {
                    // A float32 target meets float64 values whenever they come from Python.
                    (DType::Float32, DType::Float64) => join::<f32, f64, _>(pass, $function),
                    (target, values) if target == values => {
                        $with_types!(target, T => join::<T, T, _>(pass, $function))
                    }
                    _ => pass.apply::<_, true>(ThroughCasts::new(self, pass.run_len())),
                }
            };
        }
        // SAFETY: the caller's pass, read with the dtypes that it holds.
        unsafe {
            match self.op {
                MapOp::Add => apply!(with_signless, Number::add),
                MapOp::Subtract => apply!(with_signless, Number::subtract),
                MapOp::Multiply => apply!(with_signless, Number::multiply),
                MapOp::Maximum => apply!(with_element, Number::maximum),
                MapOp::Minimum => apply!(with_element, Number::minimum),
                other => panic!("{} cannot scatter", other.name()),
            }
        }
    }
}

/// # Safety
/// Every row of the pass that is in bounds must be valid, with elements of `T` on the indexed side
/// and of `V` on the plain side.
#[inline(never)]
unsafe fn join<T: Element, V: Element, P: Traversal>(
    pass: &P,
    function: impl Fn(V, V) -> V + Copy,
) -> bool {
    let (len, types) = (pass.run_len(), PhantomData::<(T, V)>);
    if P::SINGLE || len == 1 {
        // SAFETY: the caller's pass.
        unsafe { pass.apply::<_, true>(Join::<_, _, _, true> { function, len, types }) }
    } else {
        let mover = Join::<_, _, _, false> { function, len, types };
        // SAFETY: the caller's pass.
        with_simd!(|_| unsafe { pass.apply::<_, true>(mover) })
    }
}

#[derive(Clone, Copy)]
struct Join<T, V, F, const SINGLE: bool> {
    function: F,
    len: usize,
    types: PhantomData<(T, V)>,
}

impl<T: Element, V: Element, F: Fn(V, V) -> V + Copy, const SINGLE: bool> Move
    for Join<T, V, F, SINGLE>
{
    const SHORT: bool = SINGLE;

    #[inline(always)]
    fn bytes(self) -> usize {
        size_of::<T>() * if SINGLE { 1 } else { self.len }
    }

    #[inline(always)]
    unsafe fn apply(self, to: Ptr, from: Ptr) {
        // SAFETY: the caller's runs.
        unsafe {
            if SINGLE {
                to.set::<T>(0, (self.function)(to.get::<T>(0).cast(), from.get(0)).cast());
            } else {
                combine_rows::<T, V>(to, [to, from], self.len, self.function);
            }
        }
    }
}

/// Any other pair of dtypes, through the general kernels rather than a compiled loop for each.
#[derive(Clone, Copy)]
struct ThroughCasts {
    widen: Cast,
    kernel: Kernel,
    narrow: Cast,
    sizes: (usize, usize),
    len: usize,
}

impl ThroughCasts {
    const CHUNK: usize = 64;

    fn new(&Combine { op, target, values }: &Combine, len: usize) -> Self {
        Self {
            widen: Cast::new(target, values),
            kernel: for_op(op, values).kernel,
            narrow: Cast::new(values, target),
            sizes: (target.size(), values.size()),
            len,
        }
    }
}

impl Move for ThroughCasts {
    fn bytes(self) -> usize {
        self.len * self.sizes.0
    }

    unsafe fn apply(self, to: Ptr, from: Ptr) {
        let mut scratch = Scratch::<{ 2 * 16 * ThroughCasts::CHUNK }>::new();
        let (old, new) = (scratch.ptr(), scratch.ptr().add(16 * Self::CHUNK));
        for first in (0..self.len).step_by(Self::CHUNK) {
            let len = Self::CHUNK.min(self.len - first);
            let (to, from) = (to.add(first * self.sizes.0), from.add(first * self.sizes.1));
            // SAFETY: a chunk of the caller's runs, which fits each half of the scratch.
            unsafe {
                self.widen.run(old, to, len);
                (self.kernel)(new, &[old, from, from], len);
                self.narrow.run(to, new, len);
            }
        }
    }
}
