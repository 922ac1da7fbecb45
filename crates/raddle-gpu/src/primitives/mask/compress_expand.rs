//! Moves the rows that a mask's plan selects, or lists their coordinates.

use raddle_core::{DType, MaskPlan, Result, View};

use super::pack_mask::{plan_mask, tiles, words_offset};
use crate::primitives::lists::slice;
use crate::runtime::Gpu;
use crate::runtime::launch::{
    JointAxis, JointLayout, KernelSource, LaunchBuilder, alignment_bits, kernel_source,
};

static KERNEL: KernelSource = kernel_source!("mask" / "compress_expand", "prelude/group_sum.h");

/// In the order of the enum in `compress_expand.c`.
#[derive(Clone, Copy)]
enum Action {
    ListOffsets,
    Compress,
    Expand,
}

/// Returns the flat positions of a mask's set elements.
fn set_positions(gpu: &Gpu, mask: &View) -> Result<View> {
    let plan = plan_mask(gpu, mask)?;
    let positions = gpu.vector(plan.count(), DType::Int64)?;
    nonzero(gpu, &plan, &[mask.size()], &positions).map(|()| positions)
}

/// Returns the flat position of a mask's first set element, if there is one.
pub fn first_set(gpu: &Gpu, mask: &View) -> Result<Option<usize>> {
    let positions = set_positions(gpu, mask)?;
    let first = (positions.size() > 0).then(|| gpu.read_i64s(&slice(&positions, 0..1)?));
    Ok(first.transpose()?.map(|[position]| position as usize))
}

pub fn nonzero(gpu: &Gpu, mask: &MaskPlan, shape: &[usize], out: &View) -> Result<()> {
    assert!(
        out.is_c_contiguous()
            && out.dtype() == DType::Int64
            && out.size() == shape.len() * mask.count()
    );
    for wanted in 0..shape.len() {
        // With a stride of 1 on this axis and 0 on the others, an element's offset is its
        // coordinate.
        let layout = JointLayout::new(
            (0..shape.len()).map(|axis| JointAxis::new(shape[axis], [(axis == wanted).into()])),
        );
        let row = out.layout().offset() + (8 * wanted * mask.count()) as isize;
        launch(gpu, Action::ListOffsets, mask, &layout, (&JointLayout::default(), 8), |launch| {
            launch
                .pointer("base", None)
                .bytes("dense", out.buffer(), row)
                .number("dense_stride", 8);
        })?;
    }
    Ok(())
}

pub fn compress(gpu: &Gpu, mask: &MaskPlan, axes: usize, from: &View, out: &View) -> Result<()> {
    move_rows(gpu, Action::Compress, mask, axes, from, out)
}

pub fn expand(gpu: &Gpu, mask: &MaskPlan, axes: usize, values: &View, target: &View) -> Result<()> {
    move_rows(gpu, Action::Expand, mask, axes, target, values)
}

/// Moves rows between `base`, whose first `axes` axes the mask covers, and consecutive rows of
/// `dense`.
fn move_rows(
    gpu: &Gpu,
    action: Action,
    mask: &MaskPlan,
    axes: usize,
    base: &View,
    dense: &View,
) -> Result<()> {
    let row_shape = &base.shape()[axes..];
    let layout = dense.layout().broadcast_to(&[&[mask.count()], row_shape].concat())?;
    assert!(
        base.shape()[..axes].iter().product::<usize>() == mask.size()
            && base.dtype() == dense.dtype()
    );
    let row = (0..row_shape.len()).map(|nth| {
        JointAxis::new(row_shape[nth], [base.strides()[axes + nth], layout.strides()[1 + nth]])
    });
    let addresses = [
        alignment_bits(base.address(), base.layout().axes().take(axes)),
        alignment_bits(dense.address(), layout.axes().take(1)),
    ];
    let (row, bytes) = JointLayout::new(row).in_words(base.dtype(), addresses);
    launch(gpu, action, mask, &JointLayout::over(base, 0..axes), (&row, bytes), |launch| {
        launch
            .pointer("base", base)
            .pointer("dense", dense)
            .number("dense_stride", layout.strides()[0]);
    })
}

/// `layout` locates a mask position in the base, and `row` covers one row in words of `bytes` bytes.
fn launch(
    gpu: &Gpu,
    action: Action,
    mask: &MaskPlan,
    layout: &JointLayout,
    (row, bytes): (&JointLayout, usize),
    add_arrays: impl FnOnce(&mut LaunchBuilder<'_>),
) -> Result<()> {
    let (tiles, words) = (tiles(gpu, mask.size()), mask.count() * row.size());
    if words == 0 {
        return Ok(());
    }
    // The set elements may all lie in a few tiles. So each tile gets enough groups (`parts`) that
    // those few would fill the device, within limits on idle groups and on how little a group does.
    let fullest = mask.count().min(32 * gpu.group_size) * row.size();
    let wanted = (4 * gpu.profile.busy_groups).div_ceil(words.div_ceil(fullest));
    let affordable = (4 * gpu.profile.busy_groups).max(words / (8 * gpu.group_size)) / tiles;
    let parts = wanted.min(affordable).min(fullest / (16 * gpu.group_size)).max(1);
    let mut launch = gpu.kernel(&KERNEL, words.max(mask.size()));
    add_arrays(&mut launch);
    launch
        .sums_in("u32")
        .specialize("action", action as usize)
        .specialize("bytes", bytes)
        .bytes("starts", mask.data(), 0)
        .bytes("words", mask.data(), words_offset(tiles) as isize)
        .layout("mask", layout, 1)
        .layout("row", row, 2)
        .divisor("width", row.size())
        .divisor("parts", parts)
        .run_groups(tiles * parts)
}
