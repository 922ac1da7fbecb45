//! Copies between arrays that are contiguous along different axes.

use raddle_core::{Result, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{
    JointAxis, JointLayout, KernelSource, LaunchBuilder, kernel_source, widest_lanes,
};

static KERNEL: KernelSource = kernel_source!("elementwise" / "transpose");

/// The fewest elements in a matrix for this kernel. A smaller matrix would leave most of a group
/// idle, and lies within a few cache lines anyway.
const SMALLEST_MATRIX: usize = 256;

/// Copies `from` to `to` and returns true if the copy is a transpose that suits this kernel.
/// Otherwise does nothing and returns false.
pub fn try_copy(gpu: &Gpu, from: &View, to: &View) -> Result<bool> {
    let addresses = [to.address(), from.address()];
    let (mut batch, bytes) =
        JointLayout::in_memory_order(&[Some(to), Some(from)]).in_words(to.dtype(), addresses);
    let contiguous =
        |nth: usize| batch.axes.iter().position(|axis| axis.strides[nth] == bytes as isize);
    let (Some(0), Some(read_along @ 1..)) = (contiguous(0), contiguous(1)) else {
        return Ok(false);
    };
    // `axes[0]` is the contiguous axis of `to`, and `axes[1]` that of `from`.
    let mut axes = [batch.axes.remove(read_along), batch.axes.remove(0)];
    axes.reverse();
    if axes[0].len * axes[1].len < SMALLEST_MATRIX {
        return Ok(false);
    }

    // A tile is nearly square, unless one axis is too short for that.
    let tile_size = 64 * gpu.group_size / bytes;
    let shorter = usize::from(axes[1].len < axes[0].len);
    let mut lines = [0; 2];
    lines[shorter] = axes[shorter].len.min(1 << (tile_size.ilog2() / 2));
    lines[1 - shorter] =
        (1 << (tile_size / lines[shorter]).ilog2()).min(axes[1 - shorter].len.next_power_of_two());
    let tiles = [0, 1].map(|nth| axes[nth].len.div_ceil(lines[nth]));

    let operand = |launch: &mut LaunchBuilder<'_>, name, nth: usize| {
        let (own, other): (JointAxis, JointAxis) = (axes[nth], axes[1 - nth]);
        let stride = other.strides[nth];
        let low_bits =
            batch.axes.iter().fold(addresses[nth], |bits, axis| bits | axis.strides[nth] as usize);
        // Elements under four bytes are moved several to a word, if each word lies within one line
        // of the tile or the lines are adjacent in memory.
        let lanes = widest_lanes(4 / bytes, |lanes| {
            let within = (own.len | lines[nth]).is_multiple_of(lanes)
                && (stride as usize).is_multiple_of(lanes * bytes);
            let across = lines[nth] == own.len
                && stride == (own.len * bytes) as isize
                && (other.len | lines[1 - nth]).is_multiple_of(lanes);
            low_bits.is_multiple_of(lanes * bytes) && (within || across)
        });
        launch.nested("TransposeOperand", name, |operand| {
            operand
                .number("", own.len)
                .number("", stride)
                .specialize("", lanes)
                .specialized_divisor("", lines[nth])
                .divisor("", tiles[nth])
        });
    };
    let mut launch = gpu.kernel(&KERNEL, to.size());
    operand(&mut launch, "out", 0);
    operand(&mut launch, "in", 1);
    launch
        .items(if bytes > 4 { 4 } else { 8 })
        .pointer("to", to)
        .pointer("from", from)
        .specialize("bytes", bytes);
    launch.layout("batch", &batch, 2).run_groups(tiles[0] * tiles[1] * batch.size()).map(|()| true)
}
