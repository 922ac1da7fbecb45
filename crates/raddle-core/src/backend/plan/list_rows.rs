//! The plan for filling new lists with rows of other lists.

use crate::{DType, SegmentPlan, View};

/// Says which row of a source each row of some new lists comes from.
///
/// All views are contiguous `int64`. Those named `starts` and `ends` have an element for each list.
#[derive(Clone, Copy, Debug)]
pub struct ListRows<'a> {
    /// The new lists.
    pub lists: &'a SegmentPlan,
    /// The source row that the rule counts from in each list. The default is zero.
    pub starts: Option<&'a View>,
    /// The distance from that row.
    pub rule: RowRule<'a>,
}

/// The distance from a list's start to the source of each of its rows.
#[derive(Clone, Copy, Debug)]
pub enum RowRule<'a> {
    /// The row's position in its list, times this step.
    Steps(i64),
    /// The row's own element of `positions`, which may be out of bounds.
    Given {
        /// An element for each new row. A negative one counts from the end of the source list.
        positions: &'a View,
        /// The end of each source list.
        ends: &'a View,
    },
    /// The source rows come from this table: a list of `n` rows uses its last `n` entries.
    Tail(&'a View),
}

impl ListRows<'_> {
    /// Panics unless these are valid arguments for [`list_rows`](crate::Backend::list_rows).
    pub fn assert_valid(&self, values: Option<&View>, out: &View) {
        let is_list = |view: &View| view.is_c_contiguous() && view.dtype() == DType::Int64;
        let is_per_list = |view: &View| is_list(view) && view.size() == self.lists.count();
        assert!(out.is_c_contiguous() && out.size() == self.lists.rows() && out.size() > 0);
        assert!(out.dtype() == values.map_or(DType::Int64, View::dtype));
        assert!(values.is_none_or(Self::can_copy) && self.starts.is_none_or(is_per_list));
        assert!(match self.rule {
            RowRule::Steps(_) => true,
            RowRule::Given { positions, ends } =>
                is_list(positions) && positions.size() == out.size() && is_per_list(ends),
            RowRule::Tail(table) => is_list(table) && table.size() > 0,
        });
    }

    /// Whether a backend can copy the rows of `values` itself, as aligned machine words.
    pub fn can_copy(values: &View) -> bool {
        let bytes = values.dtype().size();
        let is_vector = values.ndim() == 1 && values.size() > 0 && values.is_c_contiguous();
        is_vector && bytes <= 8 && values.address().is_multiple_of(bytes)
    }
}
