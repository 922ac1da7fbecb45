//! Neighbour search. `build_tree.rs` sorts the points into a k-d tree, `search_tree.rs` walks it with
//! a work-item for each query, and `find.rs` turns the walks into lists.

mod arguments;
mod build_tree;
mod find;
mod records;
mod search_tree;
mod write_neighbors;

pub use find::find_neighbors;

/// Builds the source of a kernel in `kernels/neighbors`, with the headers that they all share.
macro_rules! neighbor_source {
    ($name:literal $(, $header:literal)*) => {
        $crate::runtime::launch::kernel_source!(
            "neighbors" / $name,
            "neighbors/points.h",
            "neighbors/segment_list.h"
            $(, $header)*
        )
    };
}

use neighbor_source;
