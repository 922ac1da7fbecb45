//! Copies between arrays that are contiguous along different axes.

use raddle_core::{Result, View};

use crate::Gpu;
use crate::runtime::launch::arguments::Launch;
use crate::runtime::launch::sources::TRANSPOSE;
use crate::runtime::launch::walk::{Axis, Walk, widest};

/// A smaller matrix would leave most of a group idle, and lies within a few cache lines anyway.
const LEAST_MATRIX: usize = 256;

/// Returns whether this is such a copy, and has been done.
pub fn try_copy(gpu: &Gpu, from: &View, to: &View) -> Result<bool> {
    let addresses = [to.address(), from.address()];
    let (mut batch, bytes) =
        Walk::in_memory_order(&[Some(to), Some(from)]).in_words(to.dtype(), addresses);
    let contiguous =
        |nth: usize| batch.0.iter().position(|axis| axis.strides[nth] == bytes as isize);
    let (Some(0), Some(read_along @ 1..)) = (contiguous(0), contiguous(1)) else {
        return Ok(false);
    };
    // The axis along which each of the two operands is contiguous.
    let mut axes = [batch.0.remove(read_along), batch.0.remove(0)];
    axes.reverse();
    if axes[0].len * axes[1].len < LEAST_MATRIX {
        return Ok(false);
    }

    // A tile is near to square, unless one axis is too short for that.
    let room = 64 * gpu.group / bytes;
    let shorter = usize::from(axes[1].len < axes[0].len);
    let mut lines = [0; 2];
    lines[shorter] = axes[shorter].len.min(1 << (room.ilog2() / 2));
    lines[1 - shorter] =
        (1 << (room / lines[shorter]).ilog2()).min(axes[1 - shorter].len.next_power_of_two());
    let tiles = [0, 1].map(|nth| axes[nth].len.div_ceil(lines[nth]));

    let side = |launch: &mut Launch<'_>, name, nth: usize| {
        let (own, other): (Axis, Axis) = (axes[nth], axes[1 - nth]);
        let stride = other.strides[nth];
        let low_bits =
            batch.0.iter().fold(addresses[nth], |bits, axis| bits | axis.strides[nth] as usize);
        // Small elements travel in words of four bytes: within a line, or across lines that touch.
        let lanes = widest(4 / bytes, |lanes| {
            let within = (own.len | lines[nth]).is_multiple_of(lanes)
                && (stride as usize).is_multiple_of(lanes * bytes);
            let across = lines[nth] == own.len
                && stride == (own.len * bytes) as isize
                && (other.len | lines[1 - nth]).is_multiple_of(lanes);
            low_bits.is_multiple_of(lanes * bytes) && (within || across)
        });
        launch.nested("Side", name, |side| {
            side.number("", own.len)
                .number("", stride)
                .knob("", lanes)
                .fixed_divisor("", lines[nth])
                .divisor("", tiles[nth])
        });
    };
    let mut launch = gpu.kernel(&TRANSPOSE, to.size());
    side(&mut launch, "out", 0);
    side(&mut launch, "in", 1);
    launch
        .items(if bytes > 4 { 4 } else { 8 })
        .pointer("to", to)
        .pointer("from", from)
        .knob("bytes", bytes);
    launch.walk("batch", &batch, 2).run_groups(tiles[0] * tiles[1] * batch.size()).map(|()| true)
}
