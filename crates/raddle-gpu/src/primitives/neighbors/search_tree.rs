//! Chooses between a tree and brute force, and launches the searches.

use raddle_core::{DType, NeighborSearch, PIECE_ROWS, Result, SegmentPlan, View};

use super::build_tree::Tree;
use super::neighbor_source;
use super::records::{Records, WIDEST_BATCH};
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, LaunchBuilder};

static SEARCH: KernelSource = neighbor_source!(
    "search_tree",
    "neighbors/tree.h",
    "neighbors/images.h",
    "neighbors/nearest.h"
);
static MERGE: KernelSource = neighbor_source!("merge_nearest", "neighbors/tree.h");

/// This many queries scan a cloud in less time than its tree takes to build.
const FEW_QUERIES: usize = 32;
/// About how many points a work-item visits, at least and for each one that it keeps. That decides
/// whether the kernel is specialized.
const VISITS: usize = 64;
const VISITS_PER_KEPT: usize = 4;
/// The choices of `KEPT`.
const KEPT: [usize; 3] = [8, 16, 32];
/// The longest lists that are faster to fill in rounds than with a heap in memory. A round of brute
/// force reads the whole cloud again, but a round in a tree only the leaves on a sphere.
const LONGEST_IN_FLAT_ROUNDS: usize = 128;
const LONGEST_IN_TREE_ROUNDS: usize = 2048;
/// The time to merge slices grows with the square of their number.
const MOST_SLICES: usize = 256;
/// A slice has at least this many points for each one that it keeps, or merging would take longer
/// than searching.
const POINTS_PER_KEPT: usize = 16;

/// The tasks of `search_tree.c`, in the order of their codes.
#[derive(Clone, Copy)]
enum Task {
    Counts,
    Lists,
    Keeps,
}

/// The points and queries of a search, as its kernel reads them.
pub struct Searcher<'a> {
    gpu: &'a Gpu,
    plan: &'a NeighborSearch<'a>,
    tree: Tree,
    clouds: &'a SegmentPlan,
    queries: Records,
    query_clouds: &'a SegmentPlan,
    /// The number of work-items for each query.
    pub slices: usize,
    /// The most neighbours that a list can have.
    pub most: usize,
}

impl<'a> Searcher<'a> {
    pub fn new(gpu: &'a Gpu, plan: &'a NeighborSearch<'a>) -> Result<Self> {
        let points = plan.images.map_or(plan.points, |images| images.positions);
        let separate = plan.images.map(|images| images.queries).or(plan.queries);
        let (clouds, query_clouds) = (points.segments, separate.unwrap_or(points).segments);
        let longest = clouds.longest_bound().min(clouds.rows());
        // A tree prunes little unless it is deep enough to split most axes twice.
        let uses_tree = longest > PIECE_ROWS
            && query_clouds.rows() > FEW_QUERIES
            && 3 * plan.dimension() <= 2 * longest.ilog2() as usize;
        let tree = if uses_tree {
            Tree::build(gpu, points)?
        } else {
            Tree::flat(gpu, points.coordinates)?
        };
        let queries = match separate {
            Some(queries) => tree.arrange(gpu, points, queries)?,
            None => tree.points.clone(),
        };
        let shortest_slice = PIECE_ROWS.max(plan.most.unwrap_or(0).saturating_mul(POINTS_PER_KEPT));
        let slices = (gpu.profile.busy_groups * gpu.group_size / queries.size())
            .min(clouds.rows() / clouds.count() / shortest_slice)
            .clamp(1, if uses_tree { 1 } else { MOST_SLICES });
        let most = plan.most.map_or(longest, |most| most.min(longest));
        Ok(Self { gpu, plan, tree, clouds, queries, query_clouds, slices, most })
    }

    /// The number of points, or with a cell the number of their images.
    pub fn size(&self) -> usize {
        self.tree.points.size()
    }

    /// Starts a launch that knows each query's cloud, and whether to skip the query's own point.
    pub fn kernel(&self, source: &'static KernelSource, elements: usize) -> LaunchBuilder<'a> {
        let mut launch = self.gpu.neighbor_kernel(source, self.plan.dtype(), elements);
        launch
            .segment_list("clouds", self.clouds)
            .segment_list("query_clouds", self.query_clouds)
            .number("skips_own", self.plan.queries.is_none())
            .specialize_up_to(1, "slices", self.slices);
        launch
    }

    /// Returns each slice's count of the points within the limit of each query.
    pub fn count(&self) -> Result<View> {
        let counts = self.gpu.vector(self.work_items(), DType::UInt32)?;
        self.run(Task::Counts, &Buffers { counts: Some(&counts), ..Buffers::default() })?;
        Ok(counts)
    }

    /// Fills `found` with all the points within the limit, in any order within each list. This
    /// overwrites `lengths`.
    pub fn list(&self, lists: &SegmentPlan, lengths: &View, found: &View) -> Result<()> {
        let (counts, lists, found) = (Some(lengths), Some(lists), Some(found));
        self.run(Task::Lists, &Buffers { counts, lists, found, squares: None })
    }

    /// Fills each list of `found` with the nearest points, in order.
    pub fn keep_nearest(&self, lists: &SegmentPlan, found: &View) -> Result<()> {
        let (gpu, dtype, size) = (self.gpu, self.plan.dtype(), self.slices * lists.rows());
        let merges = self.slices > 1;
        let rows = if merges { gpu.vector(size, DType::UInt32)? } else { found.clone() };
        let squares = (merges || self.kept() == 0).then(|| gpu.vector(size, dtype)).transpose()?;
        let buffers = Buffers {
            counts: None,
            lists: Some(lists),
            found: Some(&rows),
            squares: squares.as_ref(),
        };
        self.run(Task::Keeps, &buffers)?;
        if !merges {
            return Ok(());
        }
        gpu.neighbor_kernel(&MERGE, dtype, size)
            .segment_list("lists", lists)
            .divisor("pairs", lists.rows())
            .number("slices", self.slices)
            .list("rows", &rows)
            .pointer("squares", squares.as_ref())
            .list("merged", found)
            .run(size)
    }

    fn work_items(&self) -> usize {
        self.slices * self.queries.size()
    }

    fn visits(&self) -> usize {
        let kept = self.plan.most.map_or(0, |_| self.most.min(LONGEST_IN_FLAT_ROUNDS));
        self.work_items() * VISITS.max(kept * VISITS_PER_KEPT)
    }

    /// The number of candidates to keep in registers. A general kernel keeps none, so that one form
    /// serves every search.
    fn kept(&self) -> usize {
        let longest =
            if self.tree.depth == 0 { LONGEST_IN_FLAT_ROUNDS } else { LONGEST_IN_TREE_ROUNDS };
        if self.most > longest || !self.gpu.specializes(self.visits()) {
            return 0;
        }
        KEPT.into_iter().find(|&kept| self.most <= kept).unwrap_or(KEPT[KEPT.len() - 1])
    }

    fn run(&self, task: Task, buffers: &Buffers<'_>) -> Result<()> {
        let (plan, dtype) = (self.plan, self.plan.dtype());
        let limit = plan.limit.unwrap_or(f64::INFINITY);
        let (stretch, slack) = plan.images.map_or((1.0, 0.0), |own| (own.stretch, own.slack));
        // This inverts `Images::widen`. The second `stretch` covers the rounding of the inverse.
        let surely_within = plan
            .images
            .map_or(limit, |_| ((limit.sqrt() / stretch - slack) / stretch).max(0.0).powi(2));
        let kept = if matches!(task, Task::Keeps) { self.kept() } else { 0 };
        self.kernel(&SEARCH, self.visits())
            .define("KEPT", kept)
            .define("HAS_ROUNDS", (kept > 0 && self.most > kept).into())
            .batch(if self.tree.points.planes() > 2 { WIDEST_BATCH } else { WIDEST_BATCH / 2 })
            .specialize("task", task as usize)
            .tree(&self.tree)
            .records("queries", &self.queries)
            .divisor("query_count", self.queries.size())
            .images(plan)
            .number("has_limit", plan.limit.is_some())
            .real("limit", limit, dtype)
            .real("surely_within", surely_within, dtype)
            .real("stretch", stretch, dtype)
            .real("slack", slack, dtype)
            // One more than `most` shows that a list is cut short, and the count may include the query.
            .number("enough", self.most + 1)
            .pointer("counts", buffers.counts)
            .list("offsets", buffers.lists.map(SegmentPlan::offsets))
            .number("pairs", buffers.lists.map_or(0, SegmentPlan::rows))
            .list("found", buffers.found)
            .pointer("squares", buffers.squares)
            .run(self.work_items())
    }
}

/// The memory that a task of `search_tree.c` uses.
#[derive(Default)]
struct Buffers<'a> {
    counts: Option<&'a View>,
    lists: Option<&'a SegmentPlan>,
    found: Option<&'a View>,
    squares: Option<&'a View>,
}
