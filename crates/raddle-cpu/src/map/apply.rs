//! Elementwise functions and casts: picks the kernel, and runs it directly if the operands allow.

use std::ops::Range;

use raddle_core::{DType, Element, Input, Item, MapOp, View, with_element};

use super::cast::{Cast, Kernel};
use super::functions::{Planned, for_op};
use super::strided::Tiled;
use crate::element::arithmetic::Number;
use crate::runtime::simd::with_simd;
use crate::runtime::stream::{self, Stream};
use crate::runtime::{LINE, Ptr, Scratch, pool};

pub fn map(op: MapOp, dtype: DType, inputs: &[Input<'_>], out: &View) {
    assert_eq!(inputs.len(), op.arity());
    let planned = for_op(op, dtype);
    let Planned { dtype, swaps_inputs: swapped, .. } = planned;
    let mut wanted = [(&inputs[0], dtype); 3];
    for (nth, input) in inputs.iter().enumerate() {
        wanted[nth ^ usize::from(swapped)] = (input, op.input_dtype(nth, dtype));
    }
    run(planned, &wanted[..inputs.len()], op.output_dtype(dtype), out);
}

pub fn cast(from: &View, to: &View) {
    let kernel = Cast::new(from.dtype(), to.dtype()).kernel();
    run(Planned::new(kernel, from.dtype()), &[(&Input::View(from), from.dtype())], to.dtype(), to);
}

pub fn arange(start: Item, step: Item, out: &View) {
    fn fill<T: Number>(start: T, step: T, out: Ptr, len: usize) {
        pool::for_ranges(len, 2 * size_of::<T>(), |range| {
            with_simd!(|_| for nth in range {
                let value = (nth as i64).cast::<T>().multiply(step).add(start);
                // SAFETY: `out` has `len` contiguous elements of `T`.
                unsafe { out.set(nth, value) };
            })
        });
    }
    assert!(out.is_c_contiguous());
    with_element!(out.dtype(), T => fill::<T>(start.get(), step.get(), Ptr::first(out), out.size()));
}

/// `inputs` pairs each input with the dtype that the kernel reads; `result` is the one it writes.
#[inline]
fn run(planned: Planned, inputs: &[(&Input<'_>, DType)], result: DType, out: &View) {
    let mut starts = [Ptr::NULL; 3];
    let target = Ptr::first(out);
    let is_dense = out.is_c_contiguous() || out.layout().is_f_contiguous(out.dtype().size());
    let (mut is_plain, mut sizes) = (is_dense && out.dtype() == result, [0; 3]);
    for (nth, &(input, dtype)) in inputs.iter().enumerate() {
        match input {
            Input::View(view) => {
                (starts[nth], sizes[nth]) = (Ptr::first(view), dtype.size());
                is_plain &= view.dtype() == dtype && lies_like(view, out);
            }
            Input::Item(item) => (starts[nth], is_plain) = (Ptr::to(item.bytes()), false),
        }
    }
    let is_tangled = starts[usize::from(planned.updates)..].contains(&target);
    // A costly kernel hides its stores behind its arithmetic, and staging would only add a pass.
    let streams = planned.cost == 1
        && !starts.contains(&target)
        && stream::is_worthwhile(out.size() * out.dtype().size());
    if is_plain && !is_tangled {
        let flat = Flat { kernel: planned.kernel, target, size: result.size(), starts, sizes };
        let cost = (result.size() + sizes.iter().sum::<usize>()) * planned.cost;
        // SAFETY: every operand has this many contiguous elements of the kernel's dtypes.
        pool::for_ranges(out.size(), cost, |range| unsafe {
            if streams {
                flat.stream(range)
            } else {
                flat.run(target.add(range.start * flat.size), range)
            }
        });
    } else if out.size() > 0 {
        Tiled::new(planned, inputs, starts, result, out, is_tangled).run(streams);
    }
}

/// Whether an input has no gaps, and the order of an output that has none.
#[inline]
fn lies_like(input: &View, out: &View) -> bool {
    match out.is_c_contiguous() {
        true => input.is_c_contiguous() && input.size() == out.size(),
        false => {
            input.shape() == out.shape() && input.layout().is_f_contiguous(input.dtype().size())
        }
    }
}

/// A kernel with operands that it can use where they lie, and the sizes of their elements.
struct Flat {
    kernel: Kernel,
    target: Ptr,
    size: usize,
    starts: [Ptr; 3],
    sizes: [usize; 3],
}

impl Flat {
    /// # Safety
    /// The inputs must have the elements in `range`, and `to` must have room for as many results.
    #[inline(always)]
    unsafe fn run(&self, to: Ptr, range: Range<usize>) {
        let from = [0, 1, 2].map(|nth| self.starts[nth].add(range.start * self.sizes[nth]));
        // SAFETY: the caller's elements.
        unsafe { (self.kernel)(to, &from, range.len()) }
    }

    /// The slices are so short that the processor overlaps reading one with writing the last.
    ///
    /// # Safety
    /// The inputs and the target must have the elements in `range`, and nothing may touch that part
    /// of the target meanwhile.
    unsafe fn stream(&self, range: Range<usize>) {
        const SLICE_BYTES: usize = 512;
        let (mut stage, stream) = (Scratch::<SLICE_BYTES>::new(), Stream::new());
        let mut first = range.start;
        while first < range.end {
            let to = self.target.add(first * self.size);
            let len = ((SLICE_BYTES - to.address() % LINE) / self.size).min(range.end - first);
            // SAFETY: a slice of the caller's elements, which fits the stage and is written once.
            unsafe {
                self.run(stage.ptr(), first..first + len);
                stream.copy(to, stage.ptr(), len * self.size);
            }
            first += len;
        }
    }
}
