//! `radius` and `knn`.
//!
//! Points and queries each get a tree of bounding boxes. Small subtrees of queries are searched
//! together, by the loop of `shared.rs`, `nearest.rs` or `wide.rs`. Each task keeps the ids that it
//! finds, and `lists.rs` puts them in the order of the queries.

mod best;
mod build;
mod distance;
mod groups;
mod lists;
mod nearest;
mod order;
mod rule;
mod shared;
mod size;
mod store;
mod tasks;
mod tree;
mod wide;

use raddle_core::{DType, NeighborSearch, Neighbors, Result};

use self::build::build;
use self::distance::{BLOCK, Coordinate, Matrix};
use self::groups::{Group, Scene};
use self::lists::Lists;
use self::rule::Rule;
use crate::runtime::simd::with_simd;
use crate::tuning::neighbors::{
    GROUP_QUERIES, MAX_SHARED_DIMENSION, MIN_WIDE_DIMENSION, MIN_WIDE_POINTS, TASK_QUERIES,
    WIDE_LEAF_POINTS, wide_group_queries,
};
use crate::tuning::pool::TASKS_PER_THREAD;
use crate::{num_threads, segments};

pub fn find(plan: &NeighborSearch<'_>) -> Result<Neighbors> {
    match plan.dtype() {
        DType::Float32 => find_as::<f32>(plan),
        _ => find_as::<f64>(plan),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Shared,
    Nearest,
    Wide,
}

fn find_as<T: Coordinate>(plan: &NeighborSearch<'_>) -> Result<Neighbors> {
    let rule = Rule::<T>::new(plan)?;
    let found = search(plan, &rule)?;
    lists::assemble(plan, &rule, &found)
}

fn search<T: Coordinate>(plan: &NeighborSearch<'_>, rule: &Rule<'_, T>) -> Result<Vec<Lists>> {
    let has_large_cloud = || {
        let offsets = segments::offsets(plan.points.segments);
        offsets.windows(2).any(|ends| (ends[1] - ends[0]) as usize >= MIN_WIDE_POINTS)
    };
    let method = match plan.dimension() {
        ..=MAX_SHARED_DIMENSION if plan.most.is_none() => Method::Shared,
        MIN_WIDE_DIMENSION.. if plan.images.is_none() && has_large_cloud() => Method::Wide,
        _ => Method::Nearest,
    };
    let (leaf_points, group_queries) = match method {
        Method::Wide => (
            WIDE_LEAF_POINTS,
            wide_group_queries(plan.dimension(), rule.queries.rows / num_threads()),
        ),
        _ => (BLOCK, GROUP_QUERIES),
    };
    let (positions, sought) = match plan.images {
        Some(images) => (images.positions, Some(images.queries)),
        None => (plan.points, plan.queries),
    };
    let points = build::<T>(positions, leaf_points)?;
    let separate = sought.map(|queries| build(queries, leaf_points)).transpose()?;
    let queries = separate.as_ref().unwrap_or(&points);
    let groups = groups::groups(&points, queries, group_queries);
    let scene = Scene { rule, points: points.borrow(), queries: queries.borrow() };
    size::check(plan, scene, &groups)?;

    let positions = Matrix::new(positions.coordinates, plan.dimension());
    let share = rule.queries.rows / (num_threads() * TASKS_PER_THREAD);
    let tasks =
        tasks::runs(&groups, share.clamp(128, TASK_QUERIES), |group| scene.query_count(group));
    let found = tasks::map_in_parallel(tasks, |groups| {
        let count = groups.iter().map(|group| scene.query_count(group)).sum();
        let mut lists = Lists::new(count, plan.most.unwrap_or(usize::MAX).min(48))?;
        run(method, scene, positions, groups, &mut lists).map(|()| lists)
    });
    found.map_err(|_| size::too_large(plan, scene, &groups))
}

fn run<T: Coordinate>(
    method: Method,
    scene: Scene<'_, T>,
    positions: Matrix<'_, T>,
    groups: &[Group],
    lists: &mut Lists,
) -> Result<()> {
    macro_rules! at_each_level {
        ($search:expr $(, $argument:expr)?) => {
            with_simd!(avx512: false, |simd| $search(simd, scene, $($argument,)? groups, lists))
        };
    }
    match (method, scene.points.dimension) {
        (Method::Shared, 3) => at_each_level!(shared::search::<_, T, 3>, positions),
        (Method::Shared, _) => at_each_level!(shared::search::<_, T, 0>, positions),
        (Method::Nearest, 3) => at_each_level!(nearest::search::<_, T, 3>),
        (Method::Nearest, _) => at_each_level!(nearest::search::<_, T, 0>),
        (Method::Wide, _) => at_each_level!(wide::search),
    }
}
