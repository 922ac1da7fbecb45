//! Estimates the time that each route would take for a scatter, in nanoseconds.

use super::buckets::MAX_STRIPED_BUCKETS;
use super::last_writes::ENTRY_BYTES;
use super::partitioned::is_dense;
use super::undo::prefers_backup;
use crate::runtime::LINE;
use crate::tuning::scatter::{BLOCKED_ROW, BYTE, FUSED_ROW, MERGED_ELEMENT, NOTED_ROW};
use crate::tuning::scatter::{OVERFETCHED_BYTES, PARALLEL_REGION, PARTITIONED_ROW};
use crate::tuning::scatter::{SAMPLED_ROW, SAMPLED_ROWS_PER_THREAD, missed_line};
use crate::tuning::selection::{TASKS_PER_THREAD, cached_bytes};

/// The sizes of a scatter that its time depends on.
#[derive(Clone, Copy)]
pub struct Workload {
    pub threads: usize,
    pub rows: usize,
    pub outer_positions: usize,
    /// The size of a row of the target at one outer position.
    pub row_bytes: usize,
    /// The number of rows in the target, and the bytes that they span at one outer position.
    pub target_rows: usize,
    pub span: usize,
    /// The size of an element of the target, and of the values.
    pub element_sizes: [usize; 2],
    /// The total size of the indices and the values.
    pub input_bytes: usize,
    /// Whether the fused loop can run the scatter.
    pub is_fused: bool,
    /// The fraction of the rows that miss the cache if the target is large.
    pub missing_share: f32,
}

impl Workload {
    pub fn on_one_thread(&self) -> f32 {
        self.rows as f32 * self.row(self.is_fused, self.span) + self.checking()
    }

    pub fn by_outer_position(&self) -> f32 {
        let per_thread = self.outer_positions.div_ceil(self.threads) as f32;
        // The offsets are computed only once, which leaves as little work as in the fused loop.
        let all_rows = self.rows as f32 * self.row(true, self.span) / self.outer_positions as f32;
        per_thread * all_rows + self.rows as f32 * FUSED_ROW + self.checking() + self.regions(1)
    }

    pub fn partitioning_values(&self) -> f32 {
        self.partitioning(true, 0)
    }

    pub fn partitioning_row_numbers(&self) -> f32 {
        self.partitioning(
            false,
            (self.row_bytes * (self.threads - 1)).clamp(LINE, OVERFETCHED_BYTES),
        )
    }

    /// Returns the time, and the number of copies.
    pub fn with_private_copies(&self) -> (f32, usize) {
        let elements =
            self.target_rows * self.outer_positions * self.row_bytes / self.element_sizes[0];
        let bytes = elements.saturating_mul(self.element_sizes[1]);
        let copies = self.private_tables(bytes);
        let row =
            self.row(self.is_fused, self.with_other_tables(bytes / self.outer_positions, copies));
        let merging = elements as f32 * MERGED_ELEMENT;
        (self.with_tables(copies, bytes, row, merging), copies)
    }

    /// Returns the time, and the number of tables.
    pub fn finding_last_writes(&self) -> (f32, usize) {
        let bytes = self.target_rows.saturating_mul(ENTRY_BYTES);
        let tables = self.private_tables(bytes);
        let row =
            NOTED_ROW + self.missing_share * missed_line(self.with_other_tables(bytes, tables));
        // The surviving rows are written in order, but read at random.
        let survivors = self.rows.min(self.target_rows) as f32;
        let merging = self.target_rows as f32 * MERGED_ELEMENT
            + survivors * self.row(false, self.input_bytes / self.outer_positions);
        (self.with_tables(tables, bytes, row, merging), tables)
    }

    /// The number of rows whose sampling takes a small part of the time of a parallel route.
    pub fn affordable_sample(&self) -> usize {
        let affordable = self.on_one_thread() / self.threads as f32 / SAMPLED_ROW / 16.0;
        (affordable as usize).max(SAMPLED_ROWS_PER_THREAD)
    }

    /// One row at every outer position, written at random among `reach` bytes.
    fn row(&self, is_fused: bool, reach: usize) -> f32 {
        let misses = self.missing_share * self.row_bytes.div_ceil(LINE) as f32 * missed_line(reach);
        let fixed = if is_fused { FUSED_ROW } else { BLOCKED_ROW };
        self.outer_positions as f32 * (fixed + self.row_bytes as f32 * BYTE + misses)
    }

    fn checking(&self) -> f32 {
        let target_bytes = self.span.saturating_mul(self.outer_positions);
        let has_backup = prefers_backup(target_bytes, self.input_bytes);
        let bytes = if has_backup { 2 * target_bytes } else { size_of::<i64>() * self.rows };
        bytes as f32 * BYTE / self.threads as f32
    }

    fn regions(&self, count: usize) -> f32 {
        if self.threads > 1 { count as f32 * PARALLEL_REGION } else { 0.0 }
    }

    fn partitioning(&self, is_fused: bool, overfetched_bytes: usize) -> f32 {
        let (reach, loading) = match is_dense(self.rows, self.span, self.row_bytes) {
            true => (self.span / MAX_STRIPED_BUCKETS, self.missing_share * self.span as f32 * BYTE),
            false => (self.span, 0.0),
        };
        let overfetching = (self.outer_positions * overfetched_bytes) as f32 * BYTE;
        let row = PARTITIONED_ROW + self.row(is_fused, reach) + overfetching;
        (self.rows as f32 * row + loading) / self.threads as f32
            + self.checking()
            + 3.0 * PARALLEL_REGION
    }

    /// The number of private tables of `bytes` each. Together they are smaller than the input, and
    /// each thread has several if they are tiny, so that a thread that falls behind can be helped.
    fn private_tables(&self, bytes: usize) -> usize {
        let affordable = self.input_bytes / 2 / bytes.max(LINE);
        let tasks = if self.threads > 1 { TASKS_PER_THREAD * self.threads } else { 1 };
        if affordable >= 32 * tasks { tasks } else { affordable.clamp(1, self.threads) }
    }

    /// The bytes that compete for the cache that holds one table.
    fn with_other_tables(&self, bytes: usize, tables: usize) -> usize {
        if bytes <= cached_bytes() { bytes } else { bytes.saturating_mul(tables.min(self.threads)) }
    }

    fn with_tables(&self, tables: usize, bytes: usize, row: f32, merging: f32) -> f32 {
        let table_traffic = tables as f32 * bytes as f32 * BYTE;
        (self.rows as f32 * row + table_traffic) / tables.min(self.threads) as f32
            + (table_traffic + merging) / self.threads as f32
            + self.regions(2)
    }
}
