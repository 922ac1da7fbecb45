//! Checking index arrays, and reading through them.

use raddle_core::{Backend, DType, Error, IndexPlan, Item, Layout, Result, Scalar, View};

use super::scatter;
use crate::Gpu;
use crate::primitives::list_dtype;
use crate::primitives::mask::compress_expand as mask;
use crate::runtime::launch::arguments::Launch;
use crate::runtime::launch::sources::{GATHER, SLOTS};
use crate::runtime::launch::walk::{Axis, Walk, with_steps};

/// A flag that kernels set when they meet a bad index.
pub struct Record(pub View);

impl Record {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        gpu.zeros(1, DType::Int64).map(Self)
    }

    /// Waits for the kernels.
    pub fn is_clean(&self, gpu: &Gpu) -> Result<bool> {
        Ok(gpu.read(&self.0)? == [0])
    }
}

impl Launch<'_> {
    /// An `Axis` of `indices.h`.
    pub fn axis(
        &mut self,
        name: &'static str,
        positions: Option<&View>,
        len: usize,
        stride: isize,
    ) -> &mut Self {
        self.nested("Axis", name, |axis| {
            axis.typed("", positions).number("", len).number("", stride)
        })
    }
}

/// The axes of a plan's shape, with the strides of its base along the whole ones, those of
/// `packed`, and `others` along the indexed ones.
pub fn selected_axes(
    plan: &IndexPlan<'_>,
    packed: &View,
    others: impl Fn(usize) -> [isize; 2],
) -> Vec<Axis> {
    let (shape, base) = (plan.shape(), plan.base());
    assert!(packed.layout().broadcasts_to(shape));
    let indexed = plan.outer()..shape.len() - plan.inner();
    let axis = |nth: usize| {
        let in_packed = packed.layout().broadcast_stride(nth, shape.len());
        if indexed.contains(&nth) {
            let [first, second] = others(nth - indexed.start);
            return Axis::new(shape[nth], [0, in_packed, first, second]);
        }
        let own = if nth < indexed.start { nth } else { base.ndim() + nth - shape.len() };
        Axis::new(shape[nth], [base.strides()[own], in_packed])
    };
    (0..shape.len()).map(axis).collect()
}

/// The walk over those axes in the widest words, and the size of a word.
pub fn in_words(plan: &IndexPlan<'_>, packed: &View, axes: Vec<Axis>) -> (Walk, usize) {
    let base = plan.base();
    let picked = base.layout().axes().skip(plan.outer()).take(plan.indices().len());
    Walk::new(axes).in_words(base.dtype(), [with_steps(base.address(), picked), packed.address()])
}

pub fn gather(gpu: &Gpu, plan: &IndexPlan<'_>, out: &View) -> Result<()> {
    let (base, indices) = (plan.base(), plan.indices());
    assert!(out.shape() == plan.shape() && out.dtype() == base.dtype() && out.size() > 0);
    if indices.len() > 2 || base.size() == 0 {
        return scatter::read(gpu, plan, &slots(gpu, plan)?, out);
    }
    let ndim = plan.index_shape().len();
    let strides = |axis| {
        [0, 1].map(|nth| {
            indices
                .get(nth)
                .map_or(0, |index| index.positions.layout().broadcast_stride(axis, ndim))
        })
    };
    let (walk, bytes) = in_words(plan, out, selected_axes(plan, out, strides));
    let record = Record::new(gpu)?;
    gpu.kernel(&GATHER, out.size())
        .define("AXES", indices.len())
        .pointer("base", base)
        .pointer("out", out)
        .pointer("record", &record.0)
        .knob("bytes", bytes)
        .knob("mode", plan.mode() as usize)
        .walk("walk", &walk, 2 + indices.len())
        .array("Axis", "axes", indices.len(), |launch, nth| {
            launch.axis(
                "",
                Some(indices[nth].positions),
                plan.axis_len(nth),
                base.strides()[plan.outer() + nth],
            );
        })
        .run(walk.size())?;
    verdict(gpu, plan, &record)
}

/// Checks the indices, and numbers each place that they pick, in C order of the indexed axes.
pub fn slots(gpu: &Gpu, plan: &IndexPlan<'_>) -> Result<View> {
    let (shape, count) = (plan.index_shape(), plan.indices().len());
    let stride_after =
        |nth: usize| (nth..count).map(|later| plan.axis_len(later)).product::<usize>();
    let slots = gpu.vector(shape.iter().product(), list_dtype(stride_after(0)))?;
    let record = Record::new(gpu)?;
    for (nth, index) in plan.indices().iter().enumerate() {
        let positions =
            index.positions.with_layout(index.positions.layout().broadcast_to(shape)?)?;
        check_one(
            gpu,
            plan,
            nth,
            &positions,
            &record,
            Outcome::Slots(&slots, stride_after(nth + 1)),
        )?;
    }
    verdict(gpu, plan, &record).map(|()| slots)
}

pub fn check_indices(gpu: &Gpu, plan: &IndexPlan<'_>) -> Result<()> {
    let record = Record::new(gpu)?;
    for (nth, index) in plan.indices().iter().enumerate() {
        check_one(gpu, plan, nth, &without_repeats(index.positions)?, &record, Outcome::Flag)?;
    }
    verdict(gpu, plan, &record)
}

fn verdict(gpu: &Gpu, plan: &IndexPlan<'_>, record: &Record) -> Result<()> {
    if record.is_clean(gpu)? { Ok(()) } else { Err(first_bad_index(gpu, plan, record)?) }
}

/// The slow path, which keeps the kernels that succeed down to a flag.
fn first_bad_index(gpu: &Gpu, plan: &IndexPlan<'_>, record: &Record) -> Result<Error> {
    for (nth, index) in plan.indices().iter().enumerate() {
        let positions = without_repeats(index.positions)?;
        let marks = gpu.vector(positions.size(), DType::Bool)?;
        check_one(gpu, plan, nth, &positions, record, Outcome::Marks(&marks))?;
        let Some(mut rest) = mask::first_set(gpu, &marks)? else { continue };
        let mut element = Layout::from_axes([], positions.layout().offset());
        for (len, stride) in positions.layout().axes().rev() {
            element.advance((rest % len) as isize, stride);
            rest /= len;
        }
        let mut item = Item::zero(positions.dtype());
        gpu.download(&positions.with_layout(element)?, item.bytes_mut())?;
        if let Scalar::Int(value) = item.to_scalar() {
            return Ok(plan.out_of_bounds(nth, value));
        }
    }
    Ok(plan.changed_meanwhile())
}

fn without_repeats(view: &View) -> Result<View> {
    let axes = view.layout().axes().filter(|&(len, stride)| len == 0 || stride != 0);
    view.with_layout(Layout::from_axes(axes, view.layout().offset()))
}

/// What to make of an index array, besides setting the record.
enum Outcome<'a> {
    Flag,
    Marks(&'a View),
    /// With the slots between neighbours along its axis.
    Slots(&'a View, usize),
}

fn check_one(
    gpu: &Gpu,
    plan: &IndexPlan<'_>,
    nth: usize,
    positions: &View,
    record: &Record,
    outcome: Outcome<'_>,
) -> Result<()> {
    let (marks, slots, stride) = match outcome {
        Outcome::Flag => (None, None, 0),
        Outcome::Marks(marks) => (Some(marks), None, 0),
        Outcome::Slots(slots, stride) => (None, Some(slots), stride),
    };
    gpu.kernel(&SLOTS, positions.size())
        .axis("axis", Some(positions), plan.axis_len(nth), stride as isize)
        // The kernel's indices must be wide enough for the last slot.
        .number("last_slot", plan.axis_len(nth) * stride)
        .knob("mode", plan.mode() as usize)
        .walk("walk", &Walk::over(positions, 0..positions.ndim()), 1)
        .list("slots", slots)
        .knob("adds", nth > 0)
        .pointer("marks", marks)
        .knob("has_marks", marks.is_some())
        .pointer("record", &record.0)
        .run(positions.size())
}
