//! Farthest-point sampling. One launch of `choose_farthest.c` samples all small clouds. Large clouds
//! take *rounds* of `lower_distances.c` and `choose_farthest.c`, each of which makes many choices.

use raddle_core::{DType, FarthestPoints, Result, SegmentPlan, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, LaunchBuilder, kernel_source};

static CHOOSE: KernelSource = kernel_source!("sampling" / "choose_farthest", "sampling/farthest.h");
static LOWER: KernelSource = kernel_source!("sampling" / "lower_distances", "sampling/farthest.h");

/// The most choices in a round.
const MOST_CHOICES: usize = 128;
/// The host queues rounds as if each made this many choices, and then waits to see what is left.
const EXPECTED_CHOICES: usize = 40;

/// How the kernels divide the work, which depends on the size of a point.
struct Form {
    /// The coordinates of a point that a work-item holds in registers: all of them, or none.
    held_axes: usize,
    /// The most points of a small cloud for each work-item.
    most_candidates: usize,
    /// The slices of a large cloud for each work-item. The choices in a round grow as the square root
    /// of the number of slices, and the time of each choice in proportion to it.
    slices_per_item: usize,
    /// The fewest adjacent slices that a group covers, so that it uses whole sectors of memory.
    least_width: usize,
}

impl Form {
    fn of(plan: &FarthestPoints<'_>) -> Self {
        let most_candidates = 128 / plan.points.dtype().size();
        match plan.points.shape()[1] {
            ..=3 => Self { held_axes: 3, most_candidates, slices_per_item: 4, least_width: 8 },
            _ => Self { held_axes: 0, most_candidates: 4, slices_per_item: 1, least_width: 2 },
        }
    }
}

pub fn farthest_points(gpu: &Gpu, plan: &FarthestPoints<'_>, out: &View) -> Result<()> {
    plan.assert_valid(out);
    let sample_small = |longest: usize| {
        start_launch(gpu, &CHOOSE, plan, None, out)
            .define("IS_SLICED", 0)
            .define("CANDIDATES", longest.div_ceil(gpu.group_size).next_power_of_two())
            .run_groups(plan.clouds.count())
    };
    if plan.clouds.long().is_none() {
        return sample_small(plan.clouds.longest_bound());
    }
    let (lengths, counts) = (lengths_of(gpu, plan.clouds)?, lengths_of(gpu, plan.samples)?);
    let longest_small = Form::of(plan).most_candidates * gpu.group_size;
    let (large, small): (Vec<_>, Vec<_>) = (0..lengths.len())
        .filter(|&nth| counts[nth].min(lengths[nth]) > 0)
        .partition(|&nth| lengths[nth] > longest_small);
    small.iter().map(|&nth| lengths[nth]).max().map_or(Ok(()), sample_small)?;
    if large.is_empty() {
        return Ok(());
    }
    let counts: Vec<_> = large.iter().map(|&nth| counts[nth].min(lengths[nth])).collect();
    sample_in_rounds(gpu, plan, &large, &counts, out)
}

/// Samples the clouds with these numbers, each of which gives its element of `counts` points.
fn sample_in_rounds(
    gpu: &Gpu,
    plan: &FarthestPoints<'_>,
    clouds: &[usize],
    counts: &[usize],
    out: &View,
) -> Result<()> {
    let Form { slices_per_item, least_width, .. } = Form::of(plan);
    let (dtype, slices) = (plan.points.dtype(), clouds.len() * slices_per_item * gpu.group_size);
    let ids = gpu.vector(clouds.len(), DType::Int64)?;
    let id_bytes: Vec<u8> = clouds.iter().flat_map(|&nth| (nth as u64).to_ne_bytes()).collect();
    gpu.copy_from_host(id_bytes[..].into(), &ids)?;
    let distances = gpu.vector(plan.clouds.rows(), dtype)?;
    // `Leaders` in the C has the size of four coordinates, and `Progress` that of two `u32`.
    let leaders = gpu.vector(4 * slices, dtype)?;
    let progress = gpu.vector(2 * clouds.len(), DType::UInt32)?;
    let width = (slices / gpu.profile.busy_groups).next_power_of_two();
    let width = width.clamp(least_width, gpu.group_size);

    let (mut left, mut is_first) = (counts.iter().copied().max().unwrap_or(0), true);
    while left > 0 {
        for _ in 0..left.div_ceil(EXPECTED_CHOICES).max(left.min(4)) {
            let start_round = |source| {
                let mut launch = start_launch(gpu, source, plan, Some(&ids), out);
                launch
                    .pointer("distances", &distances)
                    .pointer("leaders", &leaders)
                    .pointer("progress", &progress)
                    .number("is_first", u8::from(is_first));
                launch
            };
            start_round(&LOWER).number("width", width).run_groups(slices / width)?;
            start_round(&CHOOSE)
                .define("IS_SLICED", 1)
                .define("CANDIDATES", slices_per_item)
                .run_groups(clouds.len())?;
            is_first = false;
        }
        let mut states = vec![[[0; 4]; 2]; clouds.len()];
        gpu.copy_to_host(&progress, states.as_flattened_mut().as_flattened_mut())?;
        let made = states.iter().map(|&[_, made]| u32::from_ne_bytes(made) as usize);
        left = counts.iter().zip(made).map(|(count, made)| count - made).max().unwrap_or(0);
    }
    Ok(())
}

/// Starts a launch with the arguments that `farthest.h` needs. Without `ids`, it covers all clouds.
fn start_launch<'a>(
    gpu: &'a Gpu,
    source: &'static KernelSource,
    plan: &FarthestPoints<'_>,
    ids: Option<&View>,
    out: &View,
) -> LaunchBuilder<'a> {
    // The macros hold all that matters to speed, so the general kernel serves every size.
    let (mut launch, form) = (gpu.kernel(source, 0), Form::of(plan));
    launch
        .computes_in(plan.points.dtype())
        .define("HELD_AXES", form.held_axes)
        .define("SLICES_PER_ITEM", form.slices_per_item)
        .define("MOST_CHOICES", MOST_CHOICES)
        .pointer("points", plan.points)
        .number("dimensions", plan.points.shape()[1])
        .list("clouds", plan.clouds.offsets())
        .list("samples", plan.samples.offsets())
        .list("starts", plan.starts)
        .list("cloud_ids", ids)
        .pointer("out", out);
    launch
}

fn lengths_of(gpu: &Gpu, segments: &SegmentPlan) -> Result<Vec<usize>> {
    if segments.count() == 1 {
        return Ok(vec![segments.rows()]);
    }
    let mut offsets = vec![[0; 8]; segments.count() + 1];
    gpu.copy_to_host(segments.offsets(), offsets.as_flattened_mut())?;
    let length = |ends: &[[u8; 8]]| u64::from_ne_bytes(ends[1]) - u64::from_ne_bytes(ends[0]);
    Ok(offsets.windows(2).map(|ends| length(ends) as usize).collect())
}
