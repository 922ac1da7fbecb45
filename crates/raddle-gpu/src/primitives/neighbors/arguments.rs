//! Starts the launches of a neighbour search, and adds the arguments that several of them take.

use raddle_core::{DType, Item, NeighborSearch, SegmentPlan};

use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, LaunchBuilder};

impl Gpu {
    /// Starts a launch on coordinates of `dtype`, with one element for each work-item.
    pub(super) fn neighbor_kernel(
        &self,
        source: &'static KernelSource,
        dtype: DType,
        elements: usize,
    ) -> LaunchBuilder<'_> {
        let mut launch = self.kernel(source, elements);
        launch.items(1).computes_in(dtype).define("IS_DOUBLE", (dtype == DType::Float64).into());
        launch
    }
}

impl LaunchBuilder<'_> {
    /// Adds an `Index` that is a specialization parameter only while it is small, which limits both
    /// the unrolling and the number of kernels.
    pub(super) fn specialize_up_to(
        &mut self,
        most: usize,
        name: &'static str,
        value: usize,
    ) -> &mut Self {
        if value <= most { self.specialize(name, value) } else { self.number(name, value) }
    }

    /// Adds the bits of a number, rounded to `dtype`.
    pub(super) fn real(&mut self, name: &'static str, value: f64, dtype: DType) -> &mut Self {
        self.item(name, Item::new(value).cast(dtype))
    }

    /// Adds a `SegmentList`.
    pub(super) fn segment_list(&mut self, name: &'static str, segments: &SegmentPlan) -> &mut Self {
        self.nested("SegmentList", name, |list| {
            list.list("", segments.offsets()).number("", segments.count())
        })
    }

    /// Adds `images`, the `Images` of a search, whose views are all absent if it has no cell.
    pub(super) fn images(&mut self, plan: &NeighborSearch<'_>) -> &mut Self {
        let (images, dimensions) = (plan.images, plan.images.map_or(0, |_| plan.dimension()));
        let has_many_cells = images.is_some_and(|images| images.cells.shape()[0] > 1);
        self.nested("Images", "images", |launch| {
            launch
                .list("", images.map(|images| images.rows))
                .pointer("", images.map(|images| images.shifts))
                .pointer("", images.map(|images| images.query_shifts))
                .pointer("", plan.points.coordinates)
                .pointer("", plan.queries.unwrap_or(plan.points).coordinates)
                .pointer("", images.map(|images| images.cells))
                .specialize_up_to(3, "", dimensions)
                .number("", if has_many_cells { dimensions * dimensions } else { 0 })
        })
    }
}
