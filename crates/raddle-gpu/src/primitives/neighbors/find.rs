//! Finds the length of each list of neighbours, and then fills the lists. The host waits once, for
//! the number of pairs.

use raddle_core::{DType, ErrorKind, NeighborSearch, Neighbors, Result, SegmentPlan, View};

use super::neighbor_source;
use super::search_tree::Searcher;
use super::write_neighbors::{sort_lists, write_neighbors};
use crate::primitives::segments::{Source, check_offsets, plan_checked};
use crate::primitives::sort::longest_sorted_segment;
use crate::runtime::Gpu;
use crate::runtime::launch::KernelSource;

static LENGTHS: KernelSource = neighbor_source!("list_lengths");

pub fn find_neighbors(gpu: &Gpu, plan: &NeighborSearch<'_>) -> Result<Neighbors> {
    let searcher = Searcher::new(gpu, plan)?;
    let counts = plan.limit.map(|_| searcher.count()).transpose()?;
    let queries = plan.queries.unwrap_or(plan.points).segments.rows();
    let (lengths, report) = (gpu.vector(queries, DType::UInt32)?, gpu.zeros(2, DType::Int64)?);
    searcher
        .kernel(&LENGTHS, queries)
        .list("counts", counts.as_ref())
        .number("size", queries)
        .number("most", searcher.most)
        .number("longest_sorted", longest_sorted_segment(gpu))
        .list("lengths", &lengths)
        .pointer("report", &report)
        .run(queries)?;
    let checked = check_offsets(gpu, Source::Lengths, &lengths, Some(&report))?;
    let (is_cut, has_long_list) = (checked.report[0] != 0, checked.report[1] != 0);
    let pairs = checked.last as usize;
    let too_large = || plan.too_large(pairs as u64, true);
    if pairs > gpu.profile.memory / plan.bytes_per_pair() {
        return Err(too_large());
    }

    let fill = |lists: SegmentPlan| {
        let found = Neighbors {
            lists,
            rows: gpu.vector(pairs, DType::Int64)?,
            shifts: allocate_shifts(gpu, plan, pairs)?,
        };
        if pairs > 0 && plan.is_nearest_first() {
            searcher.keep_nearest(&found.lists, &found.rows)?;
        } else if pairs > 0 {
            let rows = gpu.vector(pairs, DType::UInt32)?;
            match is_cut {
                true => searcher.keep_nearest(&found.lists, &rows)?,
                false => searcher.list(&found.lists, &lengths, &rows)?,
            }
            let keys = sort_lists(gpu, rows, &found.lists, searcher.size(), has_long_list)?;
            write_neighbors(gpu, plan, &keys, searcher.size(), &found)?;
        }
        Ok(found)
    };
    // SAFETY: `check_offsets` made the offsets, and holds the only view of them.
    unsafe { plan_checked(gpu, checked) }
        .and_then(fill)
        .map_err(|error| if error.kind() == ErrorKind::Memory { too_large() } else { error })
}

fn allocate_shifts(gpu: &Gpu, plan: &NeighborSearch<'_>, pairs: usize) -> Result<Option<View>> {
    (plan.images.is_some_and(|images| images.gives_shifts))
        .then(|| View::allocate(gpu.as_static(), &[pairs, plan.dimension()], DType::Int32))
        .transpose()
}
