//! The values and plans that raddle's layers share: dtypes, layouts, resolved keys, errors, and the
//! [`Backend`] trait that a device implements. Nothing here touches array data or knows a device.

#[macro_use]
mod map_table;

mod backend;
mod buffer;
mod device;
mod dtype;
mod element;
mod error;
mod float16;
mod host_bytes;
mod key;
mod layout;
mod map;
mod reduce;
mod reshape;
mod scalar;
mod segments;
mod selection;
mod view;

pub use backend::Backend;
pub use buffer::{Buffer, Owner};
pub use device::Device;
pub use dtype::{DType, Kind};
pub use element::Element;
pub use error::{During, Error, ErrorKind, Result, Tuple};
pub use half::{bf16, f16};
pub use host_bytes::HostBytes;
pub use key::{Index, Pick, ResolvedKey, Slice};
pub use layout::{Layout, MAX_AXES, Shape, Strides, broadcast_shapes, checked_size};
pub use map::{Input, Lift, MapOp};
pub use num_complex::{Complex, Complex32, Complex64};
pub use reduce::{Pairing, Partials, Reduce, Scan, Sort};
pub use scalar::{Item, Scalar};
pub use segments::{
    Boundaries, Fold, LongSegments, PIECE_ROWS, SegmentPlan, SegmentReduce, SegmentRows, Term,
    interleaved_rows,
};
pub use selection::{AxisIndex, IndexMode, IndexPlan, MaskPlan};
pub use view::View;
