//! Applies an elementwise function or a cast: selects the kernel, and calls it directly if every
//! operand is contiguous and has the kernel's dtype.

use std::ops::Range;

use raddle_core::{DType, Input, MapOp, View};

use super::cast::Cast;
use super::functions::for_op;
use super::kernel::{Kernel, MapKernel};
use super::strided::TiledMap;
use crate::runtime::stream::{self, Stream};
use crate::runtime::{LINE, Ptr, Scratch, pool};
use crate::tuning::tiles::MAP_SLICE_BYTES;

/// Computes `out = op(inputs)` in `dtype`.
pub fn map(op: MapOp, dtype: DType, inputs: &[Input<'_>], out: &View) {
    assert_eq!(inputs.len(), op.arity());
    let function = for_op(op, dtype);
    let MapKernel { dtype, swaps_inputs: swapped, .. } = function;
    let mut wanted = [(&inputs[0], dtype); 3];
    for (nth, input) in inputs.iter().enumerate() {
        wanted[nth ^ usize::from(swapped)] = (input, op.input_dtype(nth, dtype));
    }
    run(function, &wanted[..inputs.len()], op.output_dtype(dtype), out);
}

/// Casts `from` to the dtype of `to`, and stores it there.
pub fn cast(from: &View, to: &View) {
    let kernel = Cast::new(from.dtype(), to.dtype()).kernel();
    run(
        MapKernel::new(kernel, from.dtype()),
        &[(&Input::View(from), from.dtype())],
        to.dtype(),
        to,
    );
}

/// Runs a kernel over its operands. `inputs` pairs each input with the dtype that the kernel reads,
/// and `result` is the dtype that the kernel writes.
#[inline]
fn run(function: MapKernel, inputs: &[(&Input<'_>, DType)], result: DType, out: &View) {
    let mut starts = [Ptr::NULL; 3];
    let target = Ptr::first(out);
    let is_dense = out.is_c_contiguous() || out.layout().is_f_contiguous(out.dtype().size());
    let (mut is_contiguous, mut sizes) = (is_dense && out.dtype() == result, [0; 3]);
    for (nth, &(input, dtype)) in inputs.iter().enumerate() {
        match input {
            Input::View(view) => {
                (starts[nth], sizes[nth]) = (Ptr::first(view), dtype.size());
                is_contiguous &= view.dtype() == dtype && has_same_contiguous_layout(view, out);
            }
            Input::Item(item) => (starts[nth], is_contiguous) = (Ptr::to(item.bytes()), false),
        }
    }
    let aliases_input = starts[usize::from(function.is_fast_in_place)..].contains(&target);
    // Only cheap kernels use non-temporal stores. An expensive kernel's arithmetic already hides
    // the cost of its stores, so buffering its results would only add a pass.
    let streams = function.cost == 1
        && !starts.contains(&target)
        && stream::is_worthwhile(out.size() * out.dtype().size());
    if is_contiguous && !aliases_input {
        let contiguous =
            ContiguousMap { kernel: function.kernel, target, size: result.size(), starts, sizes };
        let cost = (result.size() + sizes.iter().sum::<usize>()) * function.cost;
        // SAFETY: `is_contiguous` shows that every operand has `out.size()` contiguous elements of
        // the kernel's dtype.
        pool::for_ranges(out.size(), cost, |range| unsafe {
            if streams {
                contiguous.stream(range)
            } else {
                contiguous.run(target.add(range.start * contiguous.size), range)
            }
        });
    } else if out.size() > 0 {
        TiledMap::new(function, inputs, starts, result, out, aliases_input).run(streams);
    }
}

/// Whether `input` is contiguous, with the same size and memory order as `out`, which must be
/// contiguous.
#[inline]
fn has_same_contiguous_layout(input: &View, out: &View) -> bool {
    match out.is_c_contiguous() {
        true => input.is_c_contiguous() && input.size() == out.size(),
        false => {
            input.shape() == out.shape() && input.layout().is_f_contiguous(input.dtype().size())
        }
    }
}

/// A kernel whose operands are all contiguous and need no cast. `size` and `sizes` are the element
/// sizes of the target and the inputs.
struct ContiguousMap {
    kernel: Kernel,
    target: Ptr,
    size: usize,
    starts: [Ptr; 3],
    sizes: [usize; 3],
}

impl ContiguousMap {
    /// # Safety
    /// The inputs must have the elements in `range`, and `to` must have room for as many results.
    #[inline(always)]
    unsafe fn run(&self, to: Ptr, range: Range<usize>) {
        let from = [0, 1, 2].map(|nth| self.starts[nth].add(range.start * self.sizes[nth]));
        // SAFETY: the caller guarantees the elements in `range`, and room for their results.
        unsafe { (self.kernel)(to, &from, range.len()) }
    }

    /// Computes short slices into a buffer, and writes each with non-temporal stores. The slices
    /// are short enough that the processor overlaps reading one with writing the previous one.
    ///
    /// # Safety
    /// The inputs and the target must have the elements in `range`, and nothing else may access
    /// that part of the target during the call.
    unsafe fn stream(&self, range: Range<usize>) {
        let (mut buffer, stream) = (Scratch::<MAP_SLICE_BYTES>::new(), Stream::new());
        let mut first = range.start;
        while first < range.end {
            let to = self.target.add(first * self.size);
            let len = ((MAP_SLICE_BYTES - to.address() % LINE) / self.size).min(range.end - first);
            // SAFETY: the slice lies inside `range`, fits in the buffer, and is written only once.
            unsafe {
                self.run(buffer.ptr(), first..first + len);
                stream.copy(to, buffer.ptr(), len * self.size);
            }
            first += len;
        }
    }
}
