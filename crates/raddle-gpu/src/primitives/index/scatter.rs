//! Writing through index arrays, as if one element after another.

use raddle_core::{DType, IndexPlan, Kind, Layout, MapOp, Result, View};

use super::gather::{in_words, selected_axes, slots};
use crate::Gpu;
use crate::primitives::list_dtype;
use crate::primitives::sort::radix_sort::{bounds, sort};
use crate::runtime::launch::sources::{CLAIM, RUNS, TRANSFER};
use crate::runtime::launch::walk::{Axis, Walk};

/// As in `transfer.c`.
#[derive(Clone, Copy, PartialEq)]
enum Job {
    Read,
    Write,
    Add,
    Subtract,
    Minimum,
    Maximum,
}

pub fn scatter(
    gpu: &Gpu,
    plan: &IndexPlan<'_>,
    values: &View,
    combine: Option<MapOp>,
) -> Result<()> {
    assert!(combine.is_some() || values.dtype() == plan.base().dtype());
    let slots = slots(gpu, plan)?;
    let (count, places) = (slots.size(), places(plan).size());
    if let Some(op) = combine {
        return match atomic_job(gpu, op, plan.base().dtype())
            .filter(|_| values.dtype() == plan.base().dtype())
        {
            Some(job) => transfer(gpu, job, plan, &slots, None, values),
            None => in_order(gpu, plan, &slots, values, combine),
        };
    }
    // Duplicates that all bring the same value need no order.
    if indexed(plan, &numbered_axes(plan, values))
        .iter()
        .all(|axis| axis.len == 1 || axis.strides[1] == 0)
    {
        return transfer(gpu, Job::Write, plan, &slots, None, values);
    }
    // Clearing a table with an entry for each slot is cheaper than sorting, unless few are picked.
    if places > 16 * count + (1 << 20) || list_dtype(count) != DType::UInt32 {
        return in_order(gpu, plan, &slots, values, None);
    }
    let winners = gpu.zeros(places, DType::UInt32)?;
    gpu.kernel(&CLAIM, count)
        .list("slots", &slots)
        .pointer("winners", &winners)
        .number("size", count)
        .run(count)?;
    transfer(gpu, Job::Write, plan, &slots, Some(&winners), values)
}

/// A gather through slots that are checked already.
pub fn read(gpu: &Gpu, plan: &IndexPlan<'_>, slots: &View, out: &View) -> Result<()> {
    transfer(gpu, Job::Read, plan, slots, None, out)
}

/// On integers, order cannot matter.
fn atomic_job(gpu: &Gpu, op: MapOp, dtype: DType) -> Option<Job> {
    let has_atomics = dtype.size() == 4 || dtype.size() == 8 && gpu.profile.has_atomics_64;
    let job = match op {
        MapOp::Add => Job::Add,
        MapOp::Subtract => Job::Subtract,
        MapOp::Minimum => Job::Minimum,
        MapOp::Maximum => Job::Maximum,
        _ => return None,
    };
    (dtype.is_integer() && has_atomics).then_some(job)
}

/// From a slot to its offset in the base.
fn places(plan: &IndexPlan<'_>) -> Walk {
    Walk::over(plan.base(), plan.outer()..plan.outer() + plan.indices().len())
}

/// The selected axes, with the position among the slots as the third operand.
fn numbered_axes(plan: &IndexPlan<'_>, packed: &View) -> Vec<Axis> {
    let numbering = Layout::c_order(plan.index_shape(), 1);
    selected_axes(plan, packed, |axis| [numbering.strides()[axis], 0])
}

fn indexed<'a>(plan: &IndexPlan<'_>, axes: &'a [Axis]) -> &'a [Axis] {
    &axes[plan.outer()..axes.len() - plan.inner()]
}

fn transfer(
    gpu: &Gpu,
    job: Job,
    plan: &IndexPlan<'_>,
    slots: &View,
    winners: Option<&View>,
    packed: &View,
) -> Result<()> {
    let (base, axes) = (plan.base(), numbered_axes(plan, packed));
    let (walk, bytes) = match job {
        Job::Read | Job::Write => in_words(plan, packed, axes),
        _ => (Walk::new(axes), base.dtype().size()),
    };
    gpu.kernel(&TRANSFER, plan.shape().iter().product())
        .knob("job", job as usize)
        .knob("bytes", bytes)
        .knob(
            "has_sign",
            matches!(job, Job::Minimum | Job::Maximum) && base.dtype().kind() == Kind::Signed,
        )
        .pointer("base", base)
        .pointer("packed", packed)
        .list("slots", slots)
        .list("winners", winners)
        .walk("walk", &walk, 3)
        .walk("places", &places(plan), 1)
        .run(walk.size())
}

fn in_order(
    gpu: &Gpu,
    plan: &IndexPlan<'_>,
    slots: &View,
    values: &View,
    op: Option<MapOp>,
) -> Result<()> {
    let (places, count, axes) = (places(plan), slots.size(), numbered_axes(plan, values));
    let sorted = sort(gpu, slots, None, places.size() as u64 - 1, list_dtype(count))?;
    let bounds = (places.size() <= count)
        .then(|| bounds(gpu, &sorted.keys, places.size(), list_dtype(count)))
        .transpose()?;
    let runs = places.size().min(count);
    let sources =
        Walk::new(indexed(plan, &axes).iter().map(|axis| Axis::new(axis.len, [axis.strides[1]])));
    let columns =
        Walk::new(axes[..plan.outer()].iter().chain(&axes[axes.len() - plan.inner()..]).copied());
    gpu.kernel(&RUNS, count * columns.size())
        .operation(op, values.dtype())
        .items(1)
        .batch(4)
        .typed("base", plan.base())
        .typed("values", values)
        .list("slots", &sorted.keys)
        .list("order", &sorted.order)
        .list("bounds", bounds.as_ref())
        .number("runs", runs)
        .divisor("width", columns.size())
        .walk("columns", &columns, 2)
        .walk("places", &places, 1)
        .walk("sources", &sources, 1)
        .run(runs * columns.size())
}
