//! Describes a sort of the rows of a matrix, and chooses its method.

use raddle_core::{Result, Sort, View};

use super::merge_sort::{keys_per_item, merge_sort};
use super::radix_sort::radix_sort;
use crate::runtime::Gpu;

/// A stable sort of each row. All views are contiguous, and the outputs are as large as `values`.
pub struct RowSort<'a> {
    pub values: &'a View,
    /// The number of elements in a row.
    pub len: usize,
    pub descending: bool,
    /// If given, the values are known to differ only in this many low bits.
    pub bits: Option<usize>,
    /// A flag that earlier kernels set on the device: all ones in its low 32 bits if the sort is
    /// needed, or zero if the sort may leave its outputs unchanged.
    pub needed_passes: Option<&'a View>,
    /// Gets the sorted elements. Floats cannot have both this and `order`.
    pub sorted: Option<&'a View>,
    /// Gets the position in its row that each sorted element came from, in 4 or 8 bytes.
    pub order: Option<&'a View>,
}

impl<'a> RowSort<'a> {
    /// Describes the sort of one list of indices that are less than `bound`.
    pub fn of_indices(indices: &'a View, bound: usize, sorted: &'a View, order: &'a View) -> Self {
        Self {
            values: indices,
            len: indices.size(),
            descending: false,
            bits: Some(bound.saturating_sub(1).max(1).ilog2() as usize + 1),
            needed_passes: None,
            sorted: Some(sorted),
            order: Some(order),
        }
    }

    /// Queues the sort, and does not wait.
    pub fn run(&self, gpu: &Gpu) -> Result<()> {
        self.check_views(None);
        match keys_per_item(gpu, self) {
            _ if self.values.size() == 0 => Ok(()),
            Some(keys) => merge_sort(gpu, self, keys),
            None => radix_sort(gpu, self, None),
        }
    }

    /// Like [`run`](Self::run), but `order` gets each element's entry of `payload`, and not its
    /// position.
    pub fn run_carrying(&self, gpu: &Gpu, payload: &View) -> Result<()> {
        self.check_views(Some(payload));
        assert!(self.order.is_some_and(|order| order.dtype() == payload.dtype()));
        if self.values.size() == 0 { Ok(()) } else { radix_sort(gpu, self, Some(payload)) }
    }

    fn check_views(&self, payload: Option<&View>) {
        let mut views = [Some(self.values), self.sorted, self.order, payload].into_iter().flatten();
        assert!(views.all(|view| view.is_c_contiguous() && view.size() == self.values.size()));
        assert!(self.sorted.is_none_or(|sorted| sorted.dtype() == self.values.dtype()));
    }
}

pub fn sort_rows(gpu: &Gpu, job: &Sort<'_>) -> Result<View> {
    let out = View::allocate(gpu.as_static(), job.values.shape(), job.result_dtype())?;
    let sort = RowSort {
        values: job.values,
        len: job.matrix_shape().1,
        descending: job.descending,
        bits: None,
        needed_passes: None,
        sorted: (!job.gives_positions).then_some(&out),
        order: job.gives_positions.then_some(&out),
    };
    sort.run(gpu).map(|()| out)
}
