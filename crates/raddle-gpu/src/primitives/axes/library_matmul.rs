//! Multiplies stacks of matrices with the device's own library, where their layout allows.

use raddle_core::{DType, Result, View};

use crate::drivers::{MatrixProducts, MatrixStack, Pointer};
use crate::runtime::Gpu;
use crate::runtime::launch::{JointAxis, JointLayout};

/// One call takes one batch axis, so further axes need a call for each index. That pays off only if
/// each call has this many multiplications.
const WORK_PER_CALL: usize = 1 << 24;

pub fn library_matmul(gpu: &Gpu, a: &View, b: &View, out: &View) -> Result<bool> {
    let (dtype, batch) = (out.dtype(), out.ndim() - 2);
    let shape @ [rows, depth, columns] = [a.shape()[batch], b.shape()[batch], b.shape()[batch + 1]];
    assert!(a.dtype() == dtype && b.dtype() == dtype && out.is_c_contiguous());
    assert!(
        [a, b, out].iter().all(|view| view.backend().device() == gpu.device && view.size() > 0)
    );
    let has_shape =
        |view: &View, own: [usize; 2]| view.shape() == [&out.shape()[..batch], &own].concat();
    assert!(
        has_shape(a, [rows, depth])
            && has_shape(b, [depth, columns])
            && has_shape(out, [rows, columns])
    );

    let matrices = JointLayout::new((0..batch).map(|axis| {
        JointAxis::new(out.shape()[axis], [a, b, out].map(|view| view.strides()[axis]))
    }));
    let inner = matrices.axes.first().copied().unwrap_or(JointAxis::UNIT);
    let (calls, work) =
        (matrices.size() / inner.len, (inner.len * rows * columns).saturating_mul(depth));
    let (Some(left), Some(right)) = (stack_of(a, inner.strides[0]), stack_of(b, inner.strides[1]))
    else {
        return Ok(false);
    };
    if (calls > 1 && work < WORK_PER_CALL) || !out.address().is_multiple_of(dtype.size()) {
        return Ok(false);
    }
    let Some(blas) = gpu.blas()? else { return Ok(false) };

    let workspace = gpu.vector(blas.workspace_bytes(), DType::UInt8)?;
    for call in 0..calls {
        let start = |nth: usize, view: &View| {
            let (mut rest, mut offset) = (call, view.layout().offset());
            for axis in matrices.axes.iter().skip(1) {
                offset += (rest % axis.len) as isize * axis.strides[nth];
                rest /= axis.len;
            }
            Pointer { offset: offset as usize, ..Pointer::first(view) }
        };
        let factors = [
            MatrixStack { start: start(0, a), ..left },
            MatrixStack { start: start(1, b), ..right },
        ];
        let products =
            MatrixProducts { dtype, count: inner.len, shape, factors, out: start(2, out) };
        // SAFETY: each stack is a part of one of the views, which are on this device.
        if !unsafe { gpu.enqueue_products(blas, &products, Pointer::first(&workspace)) }? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Describes the last two axes of a view, if its rows or its columns are contiguous and ascending.
fn stack_of(view: &View, matrix_stride: isize) -> Option<MatrixStack> {
    let size = view.dtype().size();
    let is_whole = |(len, stride): (usize, isize)| len == 1 || stride % size as isize == 0;
    if !view.address().is_multiple_of(size) || !view.layout().axes().all(is_whole) {
        return None;
    }
    let step = |stride: isize| usize::try_from(stride).ok().map(|bytes| bytes / size);
    let axes =
        [2, 1].map(|back| (view.shape()[view.ndim() - back], view.strides()[view.ndim() - back]));
    [false, true].into_iter().find_map(|is_transposed| {
        let [(lines, line_stride), (len, stride)] =
            if is_transposed { [axes[1], axes[0]] } else { axes };
        let line_step = if lines == 1 { len } else { step(line_stride)? };
        let (start, matrix_step) = (Pointer::first(view), step(matrix_stride)?);
        ((len == 1 || stride == size as isize) && line_step >= len).then_some(MatrixStack {
            start,
            is_transposed,
            line_step,
            matrix_step,
        })
    })
}
