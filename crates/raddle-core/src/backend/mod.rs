//! The interface between the `raddle` crate and a device. [`Backend`] lists the primitives that every
//! public function is built from. They take views of buffers, and the plans in [`plan`].

pub mod buffer;
pub mod fused;
pub mod host_bytes;
pub mod order_statistics;
pub mod plan;
pub mod view;

use crate::{
    Boundaries, Buffer, Combine, DType, Device, FarthestPoints, Fold, FusedSegments, HostBytes,
    IndexPlan, Input, Item, ListRows, MapOp, MaskPlan, NeighborSearch, Neighbors, OrderStatistics,
    Partials, RandomRows, Reduce, Result, Scan, SegmentPlan, SegmentReduce, SegmentRows,
    SegmentSort, Sort, View,
};

/// A device: its memory, its queue of work, and its kernels.
///
/// **Memory** is reached only through these methods, so it need not be visible to the host.
///
/// **Work** takes effect in the order of the calls, but a call may return before its work is done;
/// the backend then keeps the buffers involved alive. Calls that hand something to the host wait
/// for it: a download, a plan, or the result of a bounds check.
///
/// **Arguments** have already been validated, except that indices may be out of bounds.
/// All views are on this device, their shapes agree as each method says, and what is written
/// overlaps neither itself nor anything that is read. If arguments break these rules the results are
/// unspecified, but memory stays safe: a backend panics rather than touch memory outside a view, and
/// refuses to write a read-only buffer (see [`View::as_target`]).
pub trait Backend: Send + Sync {
    /// The name of this device.
    fn device(&self) -> Device;

    /// Whether the device can compute in `float64`. If not, it refuses such work with a `Type` error.
    fn has_float64(&self) -> bool {
        true
    }

    /// New memory, aligned for any dtype. Unless `zeroed`, its bytes have arbitrary values.
    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<Buffer>;

    /// Zeroed memory of which the caller will write at most `writes` scattered elements.
    fn allocate_for_scatter(&self, bytes: usize, _writes: usize) -> Result<Buffer> {
        self.allocate(bytes, true)
    }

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
    fn arange(&self, start: Item, step: Item, out: &View) -> Result<()>;

    /// Broadcasts the inputs to `out`, casts them to `dtype`, applies `op` and casts the result.
    /// An input may be exactly the same view as `out`.
    fn map(&self, op: MapOp, dtype: DType, inputs: &[Input<'_>], out: &View) -> Result<()>;

    /// Reduces each piece of the first axis. The caller repeats this until one piece is left.
    fn reduce(&self, plan: &Reduce<'_>) -> Result<Partials>;

    /// Writes cumulative sums or products to a C-contiguous view of any dtype but `bool` and the 16-bit floats.
    fn scan(&self, plan: &Scan<'_>, out: &View) -> Result<()>;

    /// Sorts the rows of an array that is not empty into a new C-contiguous array.
    fn sort(&self, plan: &Sort<'_>) -> Result<View>;

    /// Finds the insertion point of each query in `sorted`, a vector of any stride that is not empty:
    /// before any equal elements, or after them. The other views are C-contiguous, and the first two
    /// share a sortable dtype.
    fn search_sorted(
        &self,
        sorted: &View,
        queries: &View,
        after_equal: bool,
        out: &View,
    ) -> Result<()>;

    /// Writes to a `bool` view whether each query equals an element of `set`, which is not empty.
    /// All views are C-contiguous, and the first two share a sortable dtype.
    fn is_in(&self, set: &View, queries: &View, out: &View) -> Result<()>;

    /// Multiplies stacks of matrices into a C-contiguous view. The three views are not empty and have
    /// the same leading axes. They share a real or complex dtype of 32 bits or more, and their
    /// strides are multiples of its size.
    fn matmul(&self, a: &View, b: &View, out: &View) -> Result<()>;

    /// Whether [`library_matmul`](Self::library_matmul) can succeed.
    fn has_matmul_library(&self) -> Result<bool> {
        Ok(false)
    }

    /// As [`matmul`](Self::matmul), but with the vendor's library, and also for 16-bit floats, which
    /// are accumulated in `float32`. Returns `false` if the library cannot take these operands.
    fn library_matmul(&self, _a: &View, _b: &View, _out: &View) -> Result<bool> {
        Ok(false)
    }

    /// Copies a `bool` view in C order, and counts its set elements.
    fn plan_mask(&self, mask: &View) -> Result<MaskPlan>;

    /// Writes the coordinates of the set elements of a mask of `shape`, one row per axis, into
    /// contiguous `int64`.
    fn nonzero(&self, mask: &MaskPlan, shape: &[usize], out: &View) -> Result<()>;

    /// Copies the rows that a mask over the first `axes` axes selects into a C-contiguous view.
    fn compress(&self, mask: &MaskPlan, axes: usize, from: &View, out: &View) -> Result<()>;

    /// The reverse of [`compress`](Self::compress), with `values` broadcast to the selected rows.
    /// No other row is touched.
    fn expand(&self, mask: &MaskPlan, axes: usize, values: &View, target: &View) -> Result<()>;

    /// Returns an error for the first index outside its axis. It searches the index arrays in order,
    /// and each array in C order.
    fn check_indices(&self, plan: &IndexPlan<'_>) -> Result<()>;

    /// Copies the selected elements into a C-contiguous view, or reports the first bad index.
    fn gather(&self, plan: &IndexPlan<'_>, out: &View) -> Result<()>;

    /// Writes `values`, broadcast to the plan's shape, as if one by one in C order. With
    /// `combine`, each value is combined with the target's element, in the dtype of `values`.
    /// Without it, `values` has the target's dtype. A bad index is reported before anything is written.
    fn scatter(&self, plan: &IndexPlan<'_>, values: &View, combine: Option<Combine>) -> Result<()>;

    /// Checks and copies boundaries. The inner error is the position of the first element that is
    /// negative, decreasing, or takes the total past `i64::MAX`.
    fn plan_segments(&self, boundaries: Boundaries<'_>) -> Result<Result<SegmentPlan, usize>>;

    /// Whether [`group_by_id`](Self::group_by_id) finds ids that are out of range. If not, its
    /// caller must check them first.
    fn checks_ids(&self) -> bool {
        false
    }

    /// Groups rows by their ids, which are contiguous `int32` or `int64`. Returns the plan of the
    /// `count` groups and, unless the ids are already sorted, the row numbers stably sorted by id,
    /// as `int64`. Returns `None` if it finds an id outside `0..count`.
    fn group_by_id(&self, ids: &View, count: usize) -> Result<Option<(SegmentPlan, Option<View>)>>;

    /// Writes the number of each new row's source row as `int64`, or with `values` that element.
    /// [`ListRows::assert_valid`] has the rules for the views. Returns whether every given position
    /// was in bounds.
    fn list_rows(&self, plan: &ListRows<'_>, values: Option<&View>, out: &View) -> Result<bool>;

    /// Writes the numbers of the rows that the plan chooses, sample by sample, as contiguous `int64`.
    fn random_rows(&self, plan: &RandomRows<'_>, out: &View) -> Result<()>;

    /// As [`random_rows`](Self::random_rows). Each sample is in the order of choice.
    fn farthest_points(&self, plan: &FarthestPoints<'_>, out: &View) -> Result<()>;

    /// The device's fused segment primitives, if it has them.
    fn fused_segments(&self) -> Option<&dyn FusedSegments> {
        None
    }

    /// Reduces each segment to a row of a C-contiguous view. An index that is out of bounds gives
    /// an error that does not say which index it was.
    fn segment_reduce(&self, plan: &SegmentReduce<'_>, out: &View) -> Result<()>;

    /// Evaluates a term for every row, into a C-contiguous matrix. Row `i` is stored at
    /// `output_rows[i]`, whose values are distinct, or at `i` if there are no `output_rows`.
    fn segment_map(
        &self,
        rows: &SegmentRows<'_>,
        output_rows: Option<&View>,
        out: &View,
    ) -> Result<()>;

    /// As [`segment_map`](Self::segment_map), but stores each segment's softmax, computed as
    /// `exp(x - max) * (1 / sum)`. The term must be [`Term::Value`](crate::Term::Value).
    fn segment_softmax(
        &self,
        rows: &SegmentRows<'_>,
        output_rows: Option<&View>,
        out: &View,
    ) -> Result<()>;

    /// Cumulative folds within each segment, in the order of
    /// [`SCAN_BLOCK_ROWS`](crate::SCAN_BLOCK_ROWS), and from the segment's end if `reverse`. The
    /// dtype is not `bool` or a 16-bit float, and for extremes it is one of a
    /// [`SegmentRows::accumulator`]. Both views are C-contiguous.
    fn segment_scan(
        &self,
        fold: Fold,
        values: &View,
        segments: &SegmentPlan,
        reverse: bool,
        out: &View,
    ) -> Result<()>;

    /// The most rows in a segment that [`segment_sort`](Self::segment_sort) takes, if there is a limit.
    fn longest_sorted_segment(&self) -> Option<u32> {
        None
    }

    /// Sorts each segment into a new vector. The rows of a segment that is too long get arbitrary
    /// values, which the caller replaces with the help of [`sort`](Self::sort).
    fn segment_sort(&self, plan: &SegmentSort<'_>) -> Result<View>;

    /// Lists the neighbours of each query, as [`NeighborSearch`]'s module defines them. A result that
    /// does not fit in memory gives the error [`NeighborSearch::too_large`].
    fn find_neighbors(&self, plan: &NeighborSearch<'_>) -> Result<Neighbors>;

    /// The device's primitives that select from segments without sorting them, if it has them.
    fn order_statistics(&self) -> Option<&dyn OrderStatistics> {
        None
    }
}
