//! Copies points into the records of `points.h`, in the order that a sort has left.

use raddle_core::{DType, Layout, Result, View};

use super::neighbor_source;
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, LaunchBuilder};

static GATHER: KernelSource = neighbor_source!("gather_records", "neighbors/slots.h");

/// The numbers in a `Quad`.
const QUAD: usize = 4;
/// The most records that a kernel loads at once. It may read as many quads past the last record.
pub const WIDEST_BATCH: usize = 8;

/// The `SlotOrder` of `slots.h`. The default is the order of the rows.
#[derive(Default)]
pub struct SlotOrder {
    pub rows: Option<View>,
    pub positions: Option<View>,
    pub sorted_len: usize,
}

/// An array of shape `(planes, size, QUAD)`.
#[derive(Clone)]
pub struct Records(View);

impl Records {
    pub fn allocate(gpu: &Gpu, size: usize, planes: usize, dtype: DType) -> Result<Self> {
        let padded = gpu.vector((planes * size + WIDEST_BATCH) * QUAD, dtype)?;
        padded.with_layout(Layout::c_order(&[planes, size, QUAD], dtype.size())).map(Self)
    }

    pub fn gather(gpu: &Gpu, points: &View, order: &SlotOrder) -> Result<Self> {
        let (size, dimensions) = (points.shape()[0], points.shape()[1]);
        let planes = (1 + dimensions).div_ceil(QUAD);
        let records = Self::allocate(gpu, size, planes, points.dtype())?;
        gpu.neighbor_kernel(&GATHER, points.dtype(), size * planes)
            .pointer("points", points)
            .number("dimensions", dimensions)
            .slot_order(order)
            .records("records", &records)
            .divisor("planes", planes)
            .run(size * planes)?;
        Ok(records)
    }

    pub fn planes(&self) -> usize {
        self.0.shape()[0]
    }

    pub fn size(&self) -> usize {
        self.0.shape()[1]
    }

    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }
}

impl LaunchBuilder<'_> {
    /// Adds a `Records`.
    pub(super) fn records(&mut self, name: &'static str, records: &Records) -> &mut Self {
        self.nested("Records", name, |launch| {
            launch.pointer("", &records.0).number("", records.size());
            launch.specialize_up_to(2, "", records.planes())
        })
    }

    /// Adds `order`, a `SlotOrder`.
    pub(super) fn slot_order(&mut self, order: &SlotOrder) -> &mut Self {
        self.nested("SlotOrder", "order", |launch| {
            launch.list("", order.rows.as_ref()).list("", order.positions.as_ref());
            launch.divisor("", order.sorted_len.max(1))
        })
    }
}
