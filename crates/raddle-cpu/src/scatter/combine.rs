//! The kernel for scatters that combine each value with the target's element, such as `add.at`.
//!
//! The loops here are compiled for each operation and dtype, so their size matters to the build
//! time.

use std::marker::PhantomData;

use raddle_core::{DType, Element, Kind, MapOp, with_element};

use super::kernel::ScatterKernel;
use crate::copy::fixed_length::Move;
use crate::element::arithmetic::Number;
use crate::element::combine_rows::combine_rows;
use crate::element::dispatch::with_signless;
use crate::map::cast::Cast;
use crate::map::functions::for_op;
use crate::map::kernel::Kernel;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, Scratch};
use crate::selection::{FusedLoop, RowBlock, RowKernel, RowLoop, ShortRows};

/// Applies `op` in the dtype of the values, and rounds to the target's dtype after each step.
pub struct CombineKernel {
    pub op: MapOp,
    pub target: DType,
    pub values: DType,
}

/// Calls `$loop::<T, V>($arguments, function)` with the target's type, the values' type and the
/// kernel's operation. Evaluates `$other` instead if those dtypes have no compiled loop.
macro_rules! dispatch {
    ($kernel:expr, $loop:ident($($argument:expr),*), else $other:expr) => {{
        macro_rules! for_dtypes {
            ($with_type:ident, $function:expr) => {
                match ($kernel.target, $kernel.values) {
                    // This pair is common, because Python's floats arrive as float64.
                    (DType::Float32, DType::Float64) => $loop::<f32, f64>($($argument,)* $function),
                    (target, values) if target == values => {
                        $with_type!(target, T => $loop::<T, T>($($argument,)* $function))
                    }
                    _ => $other,
                }
            };
        }
        match $kernel.op {
            MapOp::Add => for_dtypes!(with_signless, Number::add),
            MapOp::Subtract => for_dtypes!(with_signless, Number::subtract),
            MapOp::Multiply => for_dtypes!(with_signless, Number::multiply),
            MapOp::Maximum => for_dtypes!(with_element, maximum),
            MapOp::Minimum => for_dtypes!(with_element, minimum),
            other => panic!("a scatter cannot combine with {}", other.name()),
        }
    }};
}

#[inline(always)]
fn maximum<T: Number>(a: T, b: T) -> T {
    first_nan_or(a, b, Number::maximum(a, b))
}

#[inline(always)]
fn minimum<T: Number>(a: T, b: T) -> T {
    first_nan_or(a, b, Number::minimum(a, b))
}

/// [`Number`]'s extremes mix the other operand's bits into a NaN. Keeping the first NaN as it is
/// makes the bits of an extreme independent of how a route groups the values.
#[inline(always)]
fn first_nan_or<T: Number>(a: T, b: T, extreme: T) -> T {
    match T::DTYPE.kind() {
        Kind::Float if !a.equal(a) => a,
        Kind::Float if !b.equal(b) => b,
        _ => extreme,
    }
}

impl RowKernel for CombineKernel {
    unsafe fn run(&self, block: &RowBlock) {
        // SAFETY: the caller guarantees the rows, and `dispatch!` passes the types of their dtypes.
        unsafe { dispatch!(self, combine_block(self, block), else self.run_any_dtypes(block)) }
    }
}

impl ScatterKernel for CombineKernel {
    unsafe fn run_fused(&self, fused: &FusedLoop) -> bool {
        // SAFETY: the caller guarantees the rows, and `dispatch!` passes the types of their dtypes.
        unsafe { dispatch!(self, combine_fused(fused), else self.run_fused_any_dtypes(fused)) }
    }

    unsafe fn run_on_one_row(&self, row: Ptr, rows: &ShortRows) {
        // SAFETY: the caller guarantees the rows, and `dispatch!` passes the types of their dtypes.
        unsafe {
            dispatch!(self, combine_into_one(row, rows), else {
                let mover = CombineAnyDtypes::new(self, 1);
                (0..rows.count).for_each(|nth| mover.apply(row, rows.sequential.add(nth * rows.row_stride)));
            })
        }
    }
}

impl CombineKernel {
    /// # Safety
    /// As for [`RowKernel::run`].
    #[inline(never)]
    unsafe fn run_any_dtypes(&self, block: &RowBlock) {
        // SAFETY: the mover is made for the kernel's dtypes and the block's run length.
        unsafe { block.write_compactly(CombineAnyDtypes::new(self, block.run_len)) }
    }

    /// # Safety
    /// As for [`ScatterKernel::run_fused`].
    #[inline(never)]
    unsafe fn run_fused_any_dtypes(&self, fused: &FusedLoop) -> bool {
        // SAFETY: the mover is made for the kernel's dtypes, and a fused row here is one element.
        unsafe { fused.apply::<_, true>(CombineAnyDtypes::new(self, 1)) }
    }
}

/// # Safety
/// Each row must be one element: a `T` in the indexed array, and a `V` in the sequential array.
#[inline(never)]
unsafe fn combine_fused<T: Element, V: Element>(
    fused: &FusedLoop,
    function: impl Fn(V, V) -> V + Copy,
) -> bool {
    // SAFETY: the mover reads and writes the types that the caller guarantees.
    unsafe { fused.apply::<_, true>(CombineElement(function, PhantomData::<(T, V)>)) }
}

/// Keeps the total in a register, where each step takes a third as long as through memory.
///
/// # Safety
/// `total` must have a `T`, and each of `rows` must be one `V`.
#[inline(never)]
unsafe fn combine_into_one<T: Element, V: Element>(
    total: Ptr,
    &ShortRows { count, sequential, row_stride, .. }: &ShortRows,
    function: impl Fn(V, V) -> V,
) {
    // SAFETY: the caller guarantees the total and the rows.
    unsafe {
        let step =
            |total: T, nth| function(total.cast(), sequential.add(nth * row_stride).get(0)).cast();
        total.set(0, (0..count).fold(total.get::<T>(0), step));
    }
}

/// # Safety
/// Every row must be valid, with elements of `T` in the indexed array and of `V` in the sequential
/// array. `kernel` must have those dtypes.
#[inline(never)]
unsafe fn combine_block<T: Element, V: Element>(
    kernel: &CombineKernel,
    block: &RowBlock,
    function: impl Fn(V, V) -> V + Copy,
) {
    let types = PhantomData::<(T, V)>;
    // SAFETY: each mover reads and writes one run, of the types that the caller guarantees.
    unsafe {
        if block.run_len == 1 {
            block.apply::<_, true>(CombineElement(function, types));
            return;
        }
        let mover = CombineRun { function, len: block.run_len, types };
        // Integers of 1 or 2 bytes gain nothing from AVX-512: `combine_rows` takes 16 elements at a
        // time, and those fit one AVX2 vector.
        with_simd!(
            avx512: size_of::<T>() > 2 || matches!(T::DTYPE.kind(), Kind::Float),
            |_| block.write_compactly(mover),
            scalar: kernel.run_any_dtypes(block)
        )
    }
}

/// Combines one `V` into one `T`.
#[derive(Clone, Copy)]
struct CombineElement<T, V, F>(F, PhantomData<(T, V)>);

impl<T: Element, V: Element, F: Fn(V, V) -> V + Copy> Move for CombineElement<T, V, F> {
    const SHORT: bool = true;

    #[inline(always)]
    fn bytes(self) -> usize {
        size_of::<T>()
    }

    #[inline(always)]
    unsafe fn apply(self, to: Ptr, from: Ptr) {
        // SAFETY: the caller guarantees a `T` at `to` and a `V` at `from`.
        unsafe { to.set::<T>(0, self.0(to.get::<T>(0).cast(), from.get(0)).cast()) }
    }
}

/// Combines `len` contiguous elements of `V` into as many of `T`.
#[derive(Clone, Copy)]
struct CombineRun<T, V, F> {
    function: F,
    len: usize,
    types: PhantomData<(T, V)>,
}

impl<T: Element, V: Element, F: Fn(V, V) -> V + Copy> Move for CombineRun<T, V, F> {
    #[inline(always)]
    fn bytes(self) -> usize {
        size_of::<T>() * self.len
    }

    #[inline(always)]
    unsafe fn apply(self, to: Ptr, from: Ptr) {
        // SAFETY: the caller guarantees `len` elements at both addresses.
        unsafe { combine_rows::<T, V>(to, [to, from], self.len, self.function) }
    }
}

/// Combines runs of any two dtypes by calling the elementwise kernels through pointers, which
/// spares compiling a loop for every pair of dtypes.
#[derive(Clone, Copy)]
struct CombineAnyDtypes {
    /// The casts from the target's dtype to the values' dtype and back, unless the dtypes are
    /// equal.
    casts: Option<[Cast; 2]>,
    kernel: Kernel,
    target_size: usize,
    value_size: usize,
    len: usize,
}

impl CombineAnyDtypes {
    /// The number of elements that are cast and combined at a time.
    const CHUNK: usize = 64;

    fn new(&CombineKernel { op, target, values }: &CombineKernel, len: usize) -> Self {
        Self {
            casts: Cast::if_needed(target, values).map(|cast| [cast, Cast::new(values, target)]),
            kernel: for_op(op, values).kernel,
            target_size: target.size(),
            value_size: values.size(),
            len,
        }
    }
}

impl Move for CombineAnyDtypes {
    fn bytes(self) -> usize {
        self.len * self.target_size
    }

    unsafe fn apply(self, to: Ptr, from: Ptr) {
        let Some([widen, narrow]) = self.casts else {
            // SAFETY: both runs have `len` elements of the kernel's dtype, and a kernel's output
            // may be one of its inputs.
            return unsafe { (self.kernel)(to, &[to, from, from], self.len) };
        };
        let mut scratch = Scratch::<{ 2 * 16 * CombineAnyDtypes::CHUNK }>::new();
        let (old, new) = (scratch.ptr(), scratch.ptr().add(16 * Self::CHUNK));
        for first in (0..self.len).step_by(Self::CHUNK) {
            let len = Self::CHUNK.min(self.len - first);
            let (to, from) = (to.add(first * self.target_size), from.add(first * self.value_size));
            // SAFETY: the chunk lies within both runs. No element exceeds 16 bytes, so the chunk
            // fits each half of the scratch.
            unsafe {
                widen.run(old, to, len);
                (self.kernel)(new, &[old, from, from], len);
                narrow.run(to, new, len);
            }
        }
    }
}
