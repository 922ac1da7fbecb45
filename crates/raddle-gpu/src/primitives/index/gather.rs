//! Reads an array through index arrays.

use raddle_core::{AxisIndex, IndexMode, IndexPlan, Result, View};

use super::check_indices::{BadIndexFlag, flatten_indices, report_bad_index};
use super::flat_gather_scatter::{Action, flat_gather_scatter};
use super::layouts::{in_words, selected_axes};
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource =
    kernel_source!("index" / "gather", "prelude/dtypes.h", "index/indices.h");

pub fn gather(gpu: &Gpu, plan: &IndexPlan<'_>, out: &View) -> Result<()> {
    let (base, indices) = (plan.base(), plan.indices());
    assert!(out.shape() == plan.shape() && out.dtype() == base.dtype() && out.size() > 0);
    if indices.len() > 2 || base.size() == 0 {
        let flat_indices = flatten_indices(gpu, plan)?;
        return flat_gather_scatter(gpu, Action::Gather, plan, &flat_indices, None, out);
    }
    let ndim = plan.index_shape().len();
    let strides = |axis| {
        [0, 1].map(|nth| {
            indices
                .get(nth)
                .map_or(0, |index| index.positions.layout().broadcast_stride(axis, ndim))
        })
    };
    let (layout, bytes) = in_words(plan, out, selected_axes(plan, out, strides));
    let flag = BadIndexFlag::for_plan(gpu, plan)?;
    gpu.kernel(&KERNEL, out.size())
        .define("AXES", indices.len())
        .pointer("base", base)
        .pointer("out", out)
        .pointer("bad_index_flag", flag.as_ref().map(|flag| &flag.0))
        .specialize("bytes", bytes)
        .specialize("mode", plan.mode() as usize)
        .layout("layout", &layout, 2 + indices.len())
        .array("IndexedAxis", "axes", indices.len(), |launch, nth| {
            launch.indexed_axis(
                "",
                Some(indices[nth].positions),
                plan.axis_len(nth),
                base.strides()[plan.outer() + nth],
            );
        })
        .run(layout.size())?;
    flag.map_or(Ok(()), |flag| report_bad_index(gpu, plan, &flag))
}

/// Copies `vector[positions]` to `out`, without a wait. The positions must be in bounds.
pub fn take(gpu: &Gpu, vector: &View, positions: &View, out: &View) -> Result<()> {
    let indices = [AxisIndex { positions, source_axis: 0 }];
    gather(gpu, &IndexPlan::new(vector, 0, &indices, IndexMode::Raise)?.known_in_bounds(true), out)
}
