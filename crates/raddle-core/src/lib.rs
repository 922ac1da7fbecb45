//! The types that raddle's layers share. Nothing here touches array data or knows a device's
//! details.
//!
//! Each module uses only those listed before it: `error`, `device`, `dtype`, `layout`, `ops` (the
//! table of operations), `random` (the generator), and `backend` (the [`Backend`] trait, with the
//! views and plans it takes).

mod backend;
mod device;
mod dtype;
mod error;
mod layout;
mod ops;
mod random;

pub use backend::Backend;
pub use backend::buffer::{Buffer, Owner};
pub use backend::fused::{FusedSegments, Repeats, Rolling};
pub use backend::host_bytes::HostBytes;
pub use backend::order_statistics::OrderStatistics;
pub use backend::plan::axes::{Partials, Reduce, Scan, Sort};
pub use backend::plan::index::{AxisIndex, Combine, IndexMode, IndexPlan};
pub use backend::plan::key::{AdvancedIndex, Index, ResolvedKey, Slice};
pub use backend::plan::list_rows::{ListRows, RowRule};
pub use backend::plan::map::Input;
pub use backend::plan::mask::MaskPlan;
pub use backend::plan::neighbors::{Clouds, Images, MAX_SEARCH_POINTS, NeighborSearch, Neighbors};
pub use backend::plan::order::{Interpolation, Ties};
pub use backend::plan::sampling::{FarthestPoints, RandomRows};
pub use backend::plan::segments::{
    Boundaries, LongSegments, PIECE_ROWS, SCAN_BLOCK_ROWS, SegmentPlan, SegmentReduce, SegmentRows,
    SegmentSort, interleaved_rows,
};
pub use backend::view::View;
pub use device::Device;
pub use dtype::element::Element;
pub use dtype::scalar::{Item, Scalar};
pub use dtype::{DType, Kind};
pub use error::{During, Error, ErrorFields, ErrorKind, Result, Tuple};
pub use half::{bf16, f16};
pub use layout::merge::SharedAxis;
pub use layout::{Layout, MAX_AXES, Shape, Strides, broadcast_shapes, checked_size};
pub use num_complex::{Complex, Complex32, Complex64};
pub use ops::fold::Fold;
pub use ops::operation::{MapOp, Operation, Promotion};
pub use ops::term::{Formula, Term, TermInput};
pub use random::RandomStream;
