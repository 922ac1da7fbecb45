//! The values and plans that raddle's layers share: dtypes, layouts, resolved keys, errors, and the
//! [`Backend`] trait that a device implements. Nothing here touches array data or knows a device.

mod backend;
mod device;
mod dtype;
mod error;
mod layout;
mod ops;

pub use backend::Backend;
pub use backend::buffer::{Buffer, Owner};
pub use device::Device;
pub use dtype::{DType, Kind};
pub use dtype::element::Element;
pub use error::{During, Error, ErrorKind, Result, Tuple};
pub use half::{bf16, f16};
pub use backend::host_bytes::HostBytes;
pub use backend::plan::key::{Index, Pick, ResolvedKey, Slice};
pub use layout::{Layout, MAX_AXES, Shape, Strides, broadcast_shapes, checked_size};
pub use ops::{Input, Lift, MapOp};
pub use num_complex::{Complex, Complex32, Complex64};
pub use backend::plan::axes::{Pairing, Partials, Reduce, Scan, Sort};
pub use dtype::scalar::{Item, Scalar};
pub use backend::plan::segments::{
    Boundaries, Fold, LongSegments, PIECE_ROWS, SegmentPlan, SegmentReduce, SegmentRows, Term,
    interleaved_rows,
};
pub use backend::plan::index::{AxisIndex, IndexMode, IndexPlan, MaskPlan};
pub use backend::view::View;
