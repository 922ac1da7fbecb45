//! Sorting.

pub mod radix_sort;
