//! The primitives that a device supplies. Every public function is planned into these.

pub mod buffer;
pub mod host_bytes;
pub mod plan;
pub mod view;

use crate::{
    Boundaries, Buffer, DType, Device, Fold, HostBytes, IndexPlan, Input, Item, MapOp, MaskPlan,
    Partials, Reduce, Result, Scan, SegmentPlan, SegmentReduce, SegmentRows, Sort, View,
};

/// A device: its memory, its queue of work, and its kernels.
///
/// **Memory** is reached only through these methods, so it need not be visible to the host.
///
/// **Work** takes effect in the order of the calls, but a call may return before its work is done;
/// the backend then keeps the buffers involved alive. Calls that hand something to the host wait
/// for it: a download, a plan, or the verdict on indices.
///
/// **Arguments** have passed the checks that users can fail, except for the values of indices.
/// All views are on this device, their shapes agree as each method says, and what is written
/// overlaps neither itself nor anything that is read. If they break these rules the values are
/// unspecified, but memory stays safe: a backend panics rather than touch memory outside a view, and
/// refuses to write a read-only buffer (see [`View::as_target`]).
pub trait Backend: Send + Sync {
    /// The name of this device.
    fn device(&self) -> Device;

    /// Whether it can compute in `float64`. One that cannot refuses such work with a `Type` error.
    fn has_float64(&self) -> bool {
        true
    }

    /// New memory, aligned for any dtype. Unless `zeroed`, its bytes have arbitrary values.
    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<Buffer>;

    /// Copies host bytes into all of a C-contiguous view.
    fn upload(&self, bytes: HostBytes<'_>, to: &View) -> Result<()>;

    /// Copies all of a C-contiguous view to the host.
    fn download(&self, from: &View, bytes: &mut [u8]) -> Result<()>;

    /// Waits until all queued work is done.
    fn synchronize(&self) -> Result<()>;

    /// Returns cached memory to the system.
    fn empty_cache(&self);

    /// Broadcasts `from` to the shape of `to`, and casts it to that dtype.
    fn copy(&self, from: Input<'_>, to: &View) -> Result<()>;

    /// Stores `item` where a `bool` mask is set, and touches no other element. Both views are
    /// C-contiguous and have one size, and the item has the target's dtype.
    fn fill_where(&self, mask: &View, item: Item, target: &View) -> Result<()>;

    /// Sets element `i` of a contiguous 1-d view to `start + i * step`, computed in its dtype.
    fn ramp(&self, start: Item, step: Item, out: &View) -> Result<()>;

    /// Broadcasts the inputs to `out`, casts them to `dtype`, applies `op` and casts the result.
    /// An input may be the very same elements as `out`.
    fn map(&self, op: MapOp, dtype: DType, inputs: &[Input<'_>], out: &View) -> Result<()>;

    /// Reduces pieces of the first axis. The caller repeats it until one is left.
    fn reduce(&self, job: &Reduce<'_>) -> Result<Partials>;

    /// Writes running totals to a C-contiguous view of any dtype but `bool` and the 16-bit floats.
    fn scan(&self, job: &Scan<'_>, out: &View) -> Result<()>;

    /// Sorts the rows of a matrix that is not empty into a new C-contiguous matrix.
    fn sort(&self, job: &Sort<'_>) -> Result<View>;

    /// Finds where each query would go among sorted elements, of which there are some: before equal
    /// ones, or after. All three are C-contiguous, and the first two have one dtype that can be sorted.
    fn search_sorted(
        &self,
        sorted: &View,
        queries: &View,
        after_equal: bool,
        out: &View,
    ) -> Result<()>;

    /// Multiplies stacks of matrices into a C-contiguous view. All three have the same leading axes,
    /// some elements, and one real or complex dtype of 32 bits or more that divides their strides.
    fn matmul(&self, a: &View, b: &View, out: &View) -> Result<()>;

    /// Counts and copies a `bool` view, in C order.
    fn plan_mask(&self, mask: &View) -> Result<MaskPlan>;

    /// Writes the coordinates of the set elements of a mask of `shape`, one row per axis, into
    /// contiguous `int64`.
    fn nonzero(&self, mask: &MaskPlan, shape: &[usize], out: &View) -> Result<()>;

    /// Copies the rows that a mask over the first `axes` axes keeps into a C-contiguous view.
    fn compress(&self, mask: &MaskPlan, axes: usize, from: &View, out: &View) -> Result<()>;

    /// The reverse of [`compress`](Self::compress), with `values` broadcast to the kept rows. It
    /// touches no other row.
    fn expand(&self, mask: &MaskPlan, axes: usize, values: &View, target: &View) -> Result<()>;

    /// Reports the first index outside its axis: by array, then in C order.
    fn check_indices(&self, plan: &IndexPlan<'_>) -> Result<()>;

    /// Copies the selected elements into a C-contiguous view, or reports the first bad index.
    fn gather(&self, plan: &IndexPlan<'_>, out: &View) -> Result<()>;

    /// Writes `values`, broadcast to the plan's shape, as if one by one in C order. With
    /// `combine`, each is joined with the element in place, in the dtype of `values`; without,
    /// it has the target's dtype. A bad index is reported before anything is written.
    fn scatter(&self, plan: &IndexPlan<'_>, values: &View, combine: Option<MapOp>) -> Result<()>;

    /// Checks and copies boundaries. The inner error is the position of the first element that is
    /// negative, decreasing, or takes the total past `i64::MAX`.
    fn plan_segments(&self, boundaries: Boundaries<'_>) -> Result<Result<SegmentPlan, usize>>;

    /// Counts contiguous `int64` ids below `count`. Unless they are sorted already, it also gives
    /// the row numbers in the order of a stable sort by id. Both are `int64`.
    fn group_by_id(&self, ids: &View, count: usize) -> Result<(View, Option<View>)>;

    /// Reduces each segment to a row of a C-contiguous view. A bad index is an error, though not
    /// one that names it.
    fn segment_reduce(&self, job: &SegmentReduce<'_>, out: &View) -> Result<()>;

    /// Stores the rows in a C-contiguous matrix: in order, or at distinct `places`.
    fn segment_spread(
        &self,
        rows: &SegmentRows<'_>,
        places: Option<&View>,
        out: &View,
    ) -> Result<()>;

    /// As [`segment_spread`](Self::segment_spread), for `exp(x - max) * (1 / sum)` of plain values.
    fn segment_softmax(
        &self,
        rows: &SegmentRows<'_>,
        places: Option<&View>,
        out: &View,
    ) -> Result<()>;

    /// Running results within each segment, joined strictly in order, from its end if `reverse`:
    /// sums or products, in any dtype but `bool` and the 16-bit floats. Both views are C-contiguous.
    fn segment_scan(
        &self,
        fold: Fold,
        values: &View,
        segments: &SegmentPlan,
        reverse: bool,
        out: &View,
    ) -> Result<()>;
}
