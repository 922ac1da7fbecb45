//! Masks. A plan holds the count before each tile as `int64`, the total, and then the mask's bits.

use std::sync::Arc;

use raddle_core::{Backend, DType, Input, Layout, MaskPlan, Result, View};

use crate::Gpu;
use crate::primitives::prefix_sum::prefix_sum;
use crate::primitives::slice;
use crate::runtime::launch::arguments::Launch;
use crate::runtime::launch::sources::{MASKED, PACK_MASK};
use crate::runtime::launch::walk::{Axis, Walk, with_steps};

/// As in `masked.c`.
#[derive(Clone, Copy)]
pub enum Job {
    List,
    Compress,
    Expand,
}

fn tiles(gpu: &Gpu, size: usize) -> usize {
    size.div_ceil(32 * gpu.group)
}

fn words_offset(tiles: usize) -> usize {
    8 * (tiles + 1)
}

pub fn plan(gpu: &Gpu, mask: &View) -> Result<MaskPlan> {
    let (size, tiles) = (mask.size(), tiles(gpu, mask.size()));
    let mut aligned = mask.clone();
    if !mask.is_c_contiguous() || !mask.address().is_multiple_of(16) {
        aligned = View::allocate(gpu.leaked(), mask.shape(), DType::Bool)?;
        gpu.copy(Input::View(mask), &aligned)?;
    }
    let data = Arc::new(gpu.allocate(words_offset(tiles) + 4 * gpu.group * tiles, false)?);
    let counts = gpu.vector(tiles, DType::UInt32)?;
    gpu.kernel(&PACK_MASK, size)
        .sums_in("u32")
        .pointer("mask", &aligned)
        .number("size", size)
        .bytes("words", &data, words_offset(tiles) as isize)
        .list("counts", &counts)
        .run_groups(tiles)?;
    let [count] = {
        let starts = View::new(data.clone(), Layout::c_order(&[tiles + 1], 8), DType::Int64)?;
        prefix_sum(gpu, &counts, &starts)?;
        gpu.read(&slice(&starts, tiles..tiles + 1)?)?
    };
    let data = Arc::into_inner(data).expect("its only view is gone");
    // SAFETY: the data has the form that `launch` reads.
    Ok(unsafe { MaskPlan::new(size, count as usize, data) })
}

/// The positions of a mask's set elements.
pub fn positions(gpu: &Gpu, mask: &View) -> Result<View> {
    let plan = plan(gpu, mask)?;
    let positions = gpu.vector(plan.count(), DType::Int64)?;
    nonzero(gpu, &plan, &[mask.size()], &positions).map(|()| positions)
}

/// The position of the first set element, if there is one.
pub fn first_set(gpu: &Gpu, mask: &View) -> Result<Option<usize>> {
    let positions = positions(gpu, mask)?;
    let first = (positions.size() > 0).then(|| gpu.read(&slice(&positions, 0..1)?));
    Ok(first.transpose()?.map(|[position]| position as usize))
}

pub fn nonzero(gpu: &Gpu, mask: &MaskPlan, shape: &[usize], out: &View) -> Result<()> {
    assert!(
        out.is_c_contiguous()
            && out.dtype() == DType::Int64
            && out.size() == shape.len() * mask.count()
    );
    for wanted in 0..shape.len() {
        // With a stride of one along a single axis, an element's offset is its coordinate.
        let walk = Walk::new(
            (0..shape.len()).map(|axis| Axis::new(shape[axis], [(axis == wanted).into()])),
        );
        let row = out.layout().offset() + (8 * wanted * mask.count()) as isize;
        launch(gpu, Job::List, mask, &walk, (&Walk::default(), 8), |launch| {
            launch
                .pointer("base", None)
                .bytes("packed", out.buffer(), row)
                .number("packed_stride", 8);
        })?;
    }
    Ok(())
}

/// Moves rows between `base`, whose first `axes` axes the mask covers, and `packed`.
pub fn move_rows(
    gpu: &Gpu,
    job: Job,
    mask: &MaskPlan,
    axes: usize,
    base: &View,
    packed: &View,
) -> Result<()> {
    let row_shape = &base.shape()[axes..];
    let layout = packed.layout().broadcast_to(&[&[mask.count()], row_shape].concat())?;
    assert!(
        base.shape()[..axes].iter().product::<usize>() == mask.size()
            && base.dtype() == packed.dtype()
    );
    let row = (0..row_shape.len()).map(|nth| {
        Axis::new(row_shape[nth], [base.strides()[axes + nth], layout.strides()[1 + nth]])
    });
    let addresses = [
        with_steps(base.address(), base.layout().axes().take(axes)),
        with_steps(packed.address(), layout.axes().take(1)),
    ];
    let (row, bytes) = Walk::new(row).in_words(base.dtype(), addresses);
    launch(gpu, job, mask, &Walk::over(base, 0..axes), (&row, bytes), |launch| {
        launch
            .pointer("base", base)
            .pointer("packed", packed)
            .number("packed_stride", layout.strides()[0]);
    })
}

fn launch(
    gpu: &Gpu,
    job: Job,
    mask: &MaskPlan,
    walk: &Walk,
    (row, bytes): (&Walk, usize),
    add_arrays: impl FnOnce(&mut Launch<'_>),
) -> Result<()> {
    let (tiles, words) = (tiles(gpu, mask.size()), mask.count() * row.size());
    if words == 0 {
        return Ok(());
    }
    // The set elements may all lie in a few tiles, so those are split until they alone would do.
    let fullest = mask.count().min(32 * gpu.group) * row.size();
    let wanted = (4 * gpu.profile.busy_groups).div_ceil(words.div_ceil(fullest));
    let affordable = (4 * gpu.profile.busy_groups).max(words / (8 * gpu.group)) / tiles;
    let parts = wanted.min(affordable).min(fullest / (16 * gpu.group)).max(1);
    let mut launch = gpu.kernel(&MASKED, words.max(mask.size()));
    add_arrays(&mut launch);
    launch
        .sums_in("u32")
        .knob("job", job as usize)
        .knob("bytes", bytes)
        .bytes("starts", mask.data(), 0)
        .bytes("words", mask.data(), words_offset(tiles) as isize)
        .walk("mask", walk, 1)
        .walk("row", row, 2)
        .divisor("width", row.size())
        .divisor("parts", parts)
        .run_groups(tiles * parts)
}
