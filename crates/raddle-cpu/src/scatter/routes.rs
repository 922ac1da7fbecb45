//! Chooses how to run a scatter. Of the routes that can run it, the one with the least estimated
//! time is taken:
//!
//! | Route | Can run | Each thread takes |
//! |---|---|---|
//! | fused | short rows, by one contiguous index array | (one thread) |
//! | blocked | anything | (one thread) |
//! | by outer position | `x[:, indices]` | outer positions |
//! | partition values | short rows | buckets of the target |
//! | partition row numbers | anything | buckets of the target, or their columns |
//! | private copies | combinations whose order does not matter | indices |
//! | last writes | assignments | indices, and then rows of the target |
//!
//! The exception is an assignment of huge rows, where all threads copy each row together. Every
//! route leaves the target unchanged if an index is out of bounds.

use raddle_core::{Combine, IndexPlan, Input, Result, View};

use super::buckets::RowStarts;
use super::combine::CombineKernel;
use super::costs::Workload;
use super::kernel::ScatterKernel;
use super::partitioned::Payload;
use super::payloads::{RowNumbers, Values};
use super::sample::Sample;
use super::undo::all_or_nothing;
use super::{last_writes, partitioned, private_copies};
use crate::map::copy;
use crate::num_threads;
use crate::selection::{BlockedLoop, FusedLoop, IndexLocator, Route, RowLocator, ScatterCopy};
use crate::selection::{SelectedAxes, SelectionStrides, ShortRows};
use crate::selection::{check_indices, first_bad_index, repack_values, transposed_buffer};
use crate::tuning::pool::PARALLEL_BYTES;
use crate::tuning::scatter::{ROUTE_SAMPLE_ROWS, SAMPLED_ROWS_PER_THREAD};

/// Writes `values` to the rows that `plan` selects, or combines them with those rows.
pub fn scatter(plan: &IndexPlan<'_>, values: &View, combine: Option<Combine>) -> Result<()> {
    let (target, op) = (plan.base(), combine.map(|combine| combine.op));
    assert!((op.is_some() || values.dtype() == target.dtype()) && !plan.shape().contains(&0));
    let kernel: &dyn ScatterKernel = match op {
        Some(op) => &CombineKernel { op, target: target.dtype(), values: values.dtype() },
        None => &ScatterCopy::new(target, plan.shape().iter().product()),
    };
    let scatter = Scatter { plan, combine, kernel, fused: FusedLoop::new(plan, values, op) };
    let in_bounds = match &scatter.fused {
        // A small call cannot afford to compare the routes.
        Some(fused)
            if Route::Fused.is_chosen(fused.rows.count * fused.row_cost() < PARALLEL_BYTES) =>
        {
            scatter.run_fused(fused)?
        }
        _ => scatter.run_fastest_route(values)?,
    };
    if in_bounds { Ok(()) } else { Err(first_bad_index(plan)) }
}

/// A scatter, with the kernel and the fused loop that were made for its plan and its values. A
/// method that runs the scatter returns false if an index is out of bounds.
struct Scatter<'a> {
    plan: &'a IndexPlan<'a>,
    combine: Option<Combine>,
    kernel: &'a dyn ScatterKernel,
    fused: Option<FusedLoop>,
}

impl Scatter<'_> {
    #[inline]
    fn run_fused(&self, fused: &FusedLoop) -> Result<bool> {
        // SAFETY: the kernel and the loop were made for this scatter.
        let write = || unsafe { self.kernel.run_fused(fused) };
        all_or_nothing(self.plan, fused.sequential_bytes(), write)
    }

    fn run_fastest_route(&self, values: &View) -> Result<bool> {
        let (plan, selected) = (self.plan, SelectedAxes::of(self.plan));
        let repacked = match transposed_buffer(&selected, values, true)? {
            Some(buffer) => {
                copy(Input::View(values), &buffer);
                Some(buffer)
            }
            None => repack_values(&selected, values)?,
        };
        let values = repacked.as_ref().unwrap_or(values);
        let mut strides = SelectionStrides::new(&selected, values);
        let locator = IndexLocator::new(plan);
        if self.combine.is_none() && Route::HugeRows.is_chosen(strides.has_huge_rows()) {
            check_indices(plan)?;
            // SAFETY: the strides and the locator come from one plan, and a copy has one dtype.
            return Ok(unsafe { BlockedLoop::copy_huge_rows(&strides, &locator, true) });
        }
        // SAFETY: the strides, the locator and the kernel were made for this scatter.
        let blocked = unsafe { BlockedLoop::new(&mut strides, &locator, self.kernel) };
        let is_small = locator.count().saturating_mul(blocked.row_cost()) < PARALLEL_BYTES;
        if is_small && !Route::any_is_forced() {
            check_indices(plan)?;
            return match blocked.has_many_outer_positions() {
                true => blocked.split_by_outer_position(),
                false => Ok(blocked.run_rows(0..locator.count())),
            };
        }
        self.compare_and_run(&blocked, values)
    }

    #[inline(never)]
    fn compare_and_run(&self, blocked: &BlockedLoop<'_>, values: &View) -> Result<bool> {
        let (plan, strides, locator) = (self.plan, blocked.strides(), blocked.locator());
        let op = self.combine.map(|combine| combine.op);
        let mut workload = self.workload(blocked, values);
        let short_values = ShortRows::new(plan, values, op)
            .filter(|_| strides.outer.size() == 1)
            // SAFETY: the kernel, the rows and the strides were made for this scatter.
            .and_then(|rows| unsafe { Values::new(self.kernel, rows, strides) });
        let mut route = self.fastest_route(&workload, short_values.is_some(), values);
        if !matches!(route, Route::Fused | Route::Blocked | Route::ByOuterPosition) {
            // The estimates so far assume random indices, which favour the other routes most.
            let affordable = workload.affordable_sample();
            let take_sample = |most: usize| Sample::take(locator, affordable.min(most));
            let Some(mut sample) = take_sample(ROUTE_SAMPLE_ROWS) else { return Ok(false) };
            workload.missing_share = sample.missing_share();
            route = self.fastest_route(&workload, short_values.is_some(), values);
            let payload: Option<&dyn Payload> = match (route, &short_values) {
                (Route::PartitionValues, Some(short_values)) => Some(short_values),
                (Route::PartitionRowNumbers, _) => Some(&RowNumbers(blocked)),
                _ => None,
            };
            if let Some(payload) = payload {
                // Balancing many threads takes a larger sample.
                let wanted = affordable.min(SAMPLED_ROWS_PER_THREAD * num_threads());
                if wanted > ROUTE_SAMPLE_ROWS {
                    let Some(larger) = take_sample(wanted) else { return Ok(false) };
                    sample = larger;
                }
                let starts = RowStarts {
                    address: plan.base().address(),
                    offsets: strides.offset_range.clone(),
                    stride: strides.least_stride,
                };
                // SAFETY: all of these were made for this scatter.
                return unsafe {
                    partitioned::run(plan, locator, &starts, &sample, payload, workload.input_bytes)
                };
            }
        }
        match (route, &self.fused, op) {
            (Route::Fused, Some(fused), _) => self.run_fused(fused),
            // SAFETY: the back end has checked the target, and the values suit the blocked loop.
            (Route::PrivateCopies, .., Some(op)) => unsafe {
                private_copies::run(plan, values, op, workload.with_private_copies().1)
            },
            // SAFETY: without an operation, the loop's kernel copies to the target.
            (Route::LastWrites, .., None) => unsafe {
                last_writes::run(plan, blocked, workload.finding_last_writes().1)
            },
            (Route::ByOuterPosition, ..) => {
                check_indices(plan).and_then(|()| blocked.split_by_outer_position())
            }
            _ => check_indices(plan).map(|()| blocked.run_rows(0..locator.count())),
        }
    }

    fn workload(&self, blocked: &BlockedLoop<'_>, values: &View) -> Workload {
        let (plan, strides) = (self.plan, blocked.strides());
        let bytes_of = |view: &View| view.size().saturating_mul(view.dtype().size());
        let inputs = plan.indices().iter().map(|index| index.positions).chain([values]);
        Workload {
            threads: num_threads(),
            rows: blocked.locator().count(),
            outer_positions: strides.outer.size(),
            row_bytes: strides.row_bytes(),
            target_rows: (0..plan.indices().len()).map(|nth| plan.axis_len(nth)).product(),
            span: strides.offset_range.len() + strides.row_bytes(),
            element_sizes: [plan.base(), values].map(|view| view.dtype().size()),
            input_bytes: inputs.map(bytes_of).fold(0, usize::saturating_add),
            is_fused: self.fused.is_some(),
            missing_share: 1.0,
        }
    }

    fn fastest_route(&self, work: &Workload, has_short_values: bool, values: &View) -> Route {
        let target = self.plan.base().dtype();
        let allows_copies = |combine| private_copies::are_allowed(combine, target, values.dtype());
        let has_last_writes = self.combine.is_none() && work.rows <= last_writes::MAX_ROWS;
        let routes = [
            (Route::Fused, work.is_fused, work.on_one_thread()),
            (Route::Blocked, true, Workload { is_fused: false, ..*work }.on_one_thread()),
            (Route::ByOuterPosition, work.outer_positions > 1, work.by_outer_position()),
            (Route::PartitionValues, has_short_values, work.partitioning_values()),
            (Route::PartitionRowNumbers, true, work.partitioning_row_numbers()),
            (
                Route::PrivateCopies,
                self.combine.is_some_and(allows_copies),
                work.with_private_copies().0,
            ),
            (Route::LastWrites, has_last_writes, work.finding_last_writes().0),
        ];
        let possible = || routes.iter().filter(|(_, can_run, _)| *can_run);
        let least = possible().map(|&(.., time)| time).fold(f32::INFINITY, f32::min);
        let chosen = possible().find(|(route, _, time)| route.is_chosen(*time == least));
        chosen.map_or(Route::Blocked, |&(route, ..)| route)
    }
}
