//! Multiplies stacks of matrices.

use raddle_core::{Result, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{JointAxis, JointLayout, KernelSource, LaunchBuilder, kernel_source};

static KERNEL: KernelSource =
    kernel_source!("axes" / "matmul", "prelude/dtypes.h", "prelude/numbers.h", "prelude/reals.h");

pub fn matmul(gpu: &Gpu, a: &View, b: &View, out: &View) -> Result<()> {
    let batch = out.ndim() - 2;
    let (depth, tile) = (a.shape()[batch + 1], [gpu.group_size / 4, 64]);
    assert!(a.dtype() == out.dtype() && b.dtype() == out.dtype() && out.is_c_contiguous());
    assert!(
        a.shape()[..=batch] == out.shape()[..=batch]
            && b.shape()[batch..] == [depth, out.shape()[batch + 1]]
    );
    let matrices =
        JointLayout::new((0..batch).map(|axis| {
            JointAxis::new(out.shape()[axis], [a, b].map(|view| view.strides()[axis]))
        }));
    let tiles = [0, 1].map(|nth| out.shape()[batch + nth].div_ceil(tile[nth]));
    let operand = |launch: &mut LaunchBuilder<'_>, name, nth: usize, view: &View| {
        let [stride, step] = [nth, 1 - nth].map(|axis| view.strides()[batch + axis]);
        launch.nested("MatmulOperand", name, |operand| {
            operand
                .pointer("", view)
                .number("", view.shape()[batch + nth])
                .number("", stride)
                .number("", step);
            operand
                .specialize("", step.unsigned_abs() < stride.unsigned_abs())
                .divisor("", tiles[nth])
        });
    };
    let mut launch = gpu.kernel(&KERNEL, out.size().max(a.size()).max(b.size()));
    operand(&mut launch, "left", 0, a);
    operand(&mut launch, "right", 1, b);
    launch
        .computes_in(out.dtype())
        .pointer("out", out)
        .number("depth", depth)
        .layout("batch", &matrices, 2);
    launch.run_groups(matrices.size() * tiles[0] * tiles[1])
}
