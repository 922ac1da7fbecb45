//! Lists the periodic images that a search needs, with array operations that every device has.
//!
//! Queries are moved into the cell. An image is listed if each of its fractional coordinates is
//! within the radius of some query's. The arrays here have a row for each axis and a column for each
//! point, so that their loops are long.

use raddle_core::{DType, Device, Images, MAX_SEARCH_POINTS, MapOp, Result, ensure, error};
use raddle_cpu::machine_memory;

use super::cell::{Lattices, norm, unit_roundoff};
use super::points::CheckedPoints;
use crate::array::{Array, Blank, Order};
use crate::elementwise::{add, divide, greater, if_else, less_equal, maximum, multiply, subtract};
use crate::key;
use crate::segments::Segments;

/// Up to this many images are listed without a look at the machine's memory.
const UNCHECKED_IMAGES: f64 = 2e6;

/// The arrays behind an [`Images`], whose fields have the same meanings.
pub(super) struct PeriodicImages {
    positions: CheckedPoints,
    rows: Array,
    shifts: Array,
    queries: CheckedPoints,
    query_shifts: Array,
    cells: Array,
    stretch: f64,
    slack: f64,
}

impl PeriodicImages {
    /// Returns `None` if no image is near a query. `limit` is the square of the radius.
    pub fn new(
        lattices: &Lattices,
        points: &CheckedPoints,
        queries: Option<&CheckedPoints>,
        limit: f64,
        most: Option<usize>,
    ) -> Result<Option<Self>> {
        let (d, dtype) = (points.dimension(), points.coordinates.dtype());
        let table = |values: &[f64], row: &[usize]| {
            let table = Array::from_iter(values.iter().copied()).into_dtype(dtype)?;
            let table = table.as_packed(&[&[lattices.len()], row].concat())?;
            Ok(table.on_backend(points.coordinates.backend())?.into_owned())
        };
        let cells = table(&lattices.vectors, &[d, d])?;
        let reciprocals = table(&lattices.reciprocals, &[d, d])?;
        let wrapped = Wrapped::new(points, "points", &cells, &reciprocals)?;
        let separate =
            queries.map(|queries| Wrapped::new(queries, "queries", &cells, &reciprocals));
        let separate = separate.transpose()?;
        let sought = separate.as_ref().unwrap_or(&wrapped);
        let queries = queries.unwrap_or(points);

        let radii = search_radii(lattices, points, limit.sqrt(), most)?;
        let margins = Margins::new(lattices, [&wrapped, sought], &radii);
        let reach = for_each_point(&table(&margins.reach, &[d])?, &points.segments)?;
        let [lowest, highest] = [sought.fractions.along(&[1]).keep_axes(true); 2];
        let first = subtract(&subtract(&lowest.min()?, &reach)?, &wrapped.fractions)?;
        let last = subtract(&add(&highest.max()?, &reach)?, &wrapped.fractions)?;
        let first = first.apply(MapOp::Ceil)?;
        let spans = add(&subtract(&last.apply(MapOp::Floor)?, &first)?, 1)?;
        let counts = maximum(&spans, 0)?.along(&[0]).prod()?;
        let total = counts.whole().sum()?.to_vec::<f64>()?[0];
        if total == 0.0 {
            return Ok(None);
        }
        let is_exact = counts.whole().max()?.to_vec::<f64>()?[0] < 0.5 / unit_roundoff(dtype);
        if !is_exact || total > UNCHECKED_IMAGES {
            let pairs = estimate_pairs(lattices, [points, queries], limit.sqrt(), most)?;
            check_room(lattices, points, if is_exact { total } else { f64::INFINITY }, pairs)?;
        }

        let groups = Segments::from_lengths(&counts.into_dtype(DType::Int64)?)?;
        let rows = groups.ids()?;
        let steps = box_offsets(&groups, &spans, &lattices.periodic)?;
        let for_images = |array: &Array| columns(array, &rows);
        let shifts = add(&for_images(&add(&first, &wrapped.shifts)?)?, &steps)?;
        let offsets = groups.plan_offsets().get_in_bounds(&points.segments.plan_offsets())?;
        let clouds = Segments::from_offsets(&offsets)?;
        let moves = combine(&shifts, &for_each_point(&cells, &clouds)?)?;
        let positions = add(&for_images(&wrapped.given)?, &moves)?;
        let as_rows = |array: &Array, dtype| array.t().astype(dtype, Order::C);
        Ok(Some(Self {
            positions: CheckedPoints { coordinates: as_rows(&positions, dtype)?, segments: clouds },
            shifts: as_rows(&shifts, DType::Int32)?,
            queries: CheckedPoints {
                coordinates: as_rows(&sought.positions, dtype)?,
                segments: queries.segments.clone(),
            },
            query_shifts: as_rows(&sought.shifts, DType::Int32)?,
            rows,
            cells,
            stretch: margins.stretch,
            slack: margins.slack,
        }))
    }

    pub fn plan(&self, gives_shifts: bool) -> Images<'_> {
        Images {
            positions: self.positions.plan(),
            rows: &self.rows.view,
            shifts: &self.shifts.view,
            queries: self.queries.plan(),
            query_shifts: &self.query_shifts.view,
            cells: &self.cells.view,
            stretch: self.stretch,
            slack: self.slack,
            gives_shifts,
        }
    }
}

/// Points, moved into their cells.
struct Wrapped {
    given: Array,
    /// The whole numbers of lattice vectors that were added, as floats.
    shifts: Array,
    positions: Array,
    /// The fractional coordinates of the positions, which are zero on axes that do not repeat.
    fractions: Array,
    /// For each axis, the greatest magnitude of a shift and of a position.
    largest_shifts: Vec<f64>,
    largest_positions: Vec<f64>,
}

impl Wrapped {
    fn new(points: &CheckedPoints, name: &str, cells: &Array, reciprocals: &Array) -> Result<Self> {
        let given = points.coordinates.t().copy(Order::C)?;
        let reciprocals = for_each_point(reciprocals, &points.segments)?.swap_axes(0, 1)?;
        let shifts = subtract(0, &combine(&given, &reciprocals)?.apply(MapOp::Floor)?)?;
        let largest = |array: &Array| array.along(&[1]).norm(f64::INFINITY)?.to_vec::<f64>();
        let (largest_shifts, dtype) = (largest(&shifts)?, given.dtype());
        // Further out, `float32` cannot place a point within the cell, and shifts overflow `int32`.
        let limit = f64::from(if dtype == DType::Float32 { 1 << 20 } else { 1 << 29 });
        if !largest_shifts.iter().all(|&shift| shift <= limit) {
            let is_near = less_equal(&shifts.along(&[0]).norm(f64::INFINITY)?, limit)?;
            let row = is_near.whole().argmin()?.to_vec::<i64>()?[0];
            return Err(error!(
                Value,
                "row {row} of {name} lies more than {limit} cells outside the cell, which is the limit for {dtype}"
            ));
        }
        let positions = add(&given, &combine(&shifts, &for_each_point(cells, &points.segments)?)?)?;
        let (fractions, largest_positions) =
            (combine(&positions, &reciprocals)?, largest(&positions)?);
        Ok(Self { given, shifts, positions, fractions, largest_shifts, largest_positions })
    }
}

/// For each cell, how far the search must reach along the lattice. With `most`, that may be less than
/// the radius, because nearer images already fill every list.
fn search_radii(
    lattices: &Lattices,
    points: &CheckedPoints,
    radius: f64,
    most: Option<usize>,
) -> Result<Vec<f64>> {
    let (cells, rank) = (0..lattices.len(), lattices.periodic.len());
    let is_far = |cell| radius > lattices.half_diagonal(cell);
    let Some(most) = most.filter(|_| cells.clone().any(is_far)) else {
        return Ok(vec![radius; cells.len()]);
    };
    // Off the lattice's span, one point may be nearer than all images of the others.
    let mut sizes = vec![1.0; cells.len()];
    if rank == lattices.dimension {
        sizes.fill(f64::INFINITY);
        for (cloud, size) in points.segments.lengths()?.to_vec::<f64>()?.into_iter().enumerate() {
            let least = &mut sizes[cloud % cells.len()];
            *least = if size > 0.0 { least.min(size) } else { *least };
        }
    }
    // Each point has `side` images along each axis within `side` half diagonals of any place.
    let side = |size: f64| (((most as f64 + 1.0) / size).powf(1.0 / rank as f64) + 1e-6).ceil();
    Ok(cells.map(|cell| radius.min(side(sizes[cell]) * lattices.half_diagonal(cell))).collect())
}

/// Bounds that allow for rounding.
struct Margins {
    /// For each cell and axis, how far a neighbour's fractional coordinate can be from a query's.
    reach: Vec<f64>,
    stretch: f64,
    slack: f64,
}

impl Margins {
    fn new(lattices: &Lattices, sets: [&Wrapped; 2], radii: &[f64]) -> Self {
        let (d, periodic) = (lattices.dimension, &lattices.periodic);
        let rounding = unit_roundoff(sets[0].given.dtype());
        // This bounds the relative error of a dot product, with room for a few more roundings.
        let error = (d + 3) as f64 * rounding;
        let stretch = 1.0 + 4.0 * error;
        let both = |of: fn(&Wrapped) -> &[f64]| -> Vec<f64> {
            of(sets[0]).iter().zip(of(sets[1])).map(|(a, b)| a + b).collect()
        };
        let (shifts, positions) =
            (both(|set| &set.largest_shifts), both(|set| &set.largest_positions));
        let weighted =
            |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a * b).abs()).sum::<f64>();
        let (mut reach, mut widest) = (vec![0.0; lattices.len() * d], 0.0_f64);
        for (cell, reach) in reach.chunks_mut(d).enumerate() {
            let density = |axis| norm(lattices.reciprocal(cell, axis));
            let radius = radii[cell] * stretch;
            let steps = |axis| shifts[axis] + radius * density(axis) + 2.0;
            // No sum of an image's and a query's moves is longer than this.
            let along = |k: usize| {
                periodic.iter().map(|&a| steps(a) * lattices.vector(cell, a)[k].abs()).sum::<f64>()
            };
            let moved = (0..d).map(along).fold(0.0, f64::hypot);
            // A coordinate to which no lattice vector adds is never rounded.
            let is_moved =
                |&k: &usize| periodic.iter().any(|&a| lattices.vector(cell, a)[k] != 0.0);
            let size: f64 = (0..d).filter(is_moved).map(|k| positions[k]).sum();
            // The moves are dot products in both distances, and the defined one also rounds `p - q`.
            let of_moves = (2 * d + 2) as f64 * rounding * moved;
            let slack = of_moves + (2.0 * rounding * size).min(2.0 * moved);
            widest = widest.max(slack);
            for &axis in periodic {
                let own =
                    2.0 * error * (weighted(&positions, lattices.reciprocal(cell, axis)) + 1.0);
                reach[axis] = (radius + 2.0 * slack) * density(axis) * stretch + own;
            }
        }
        Self { reach, stretch, slack: widest }
    }
}

/// Takes a table with a row for each cloud, or one for all, and gives it a last axis of points.
fn for_each_point(table: &Array, clouds: &Segments) -> Result<Array> {
    let table = if table.shape()[0] == 1 { table } else { &clouds.broadcast(table)? };
    table.move_axes(&[0], &[-1])?.copy(Order::C)
}

/// Returns the sum over `a` of `weights[a] * matrices[a]`, for each point.
fn combine(weights: &Array, matrices: &Array) -> Result<Array> {
    let term = |a: isize| multiply(&weights.get(key![a..a + 1])?, &matrices.get(key![a])?);
    (1..weights.shape()[0] as isize).try_fold(term(0)?, |sum, a| add(&sum, &term(a)?))
}

/// Selects columns, whose numbers are in bounds.
fn columns(matrix: &Array, numbers: &Array) -> Result<Array> {
    let out = Blank::like(matrix, Order::C).shape(&[matrix.shape()[0], numbers.size()]);
    let out = out.uninitialized()?;
    for axis in 0..matrix.shape()[0] as isize {
        out.set(key![axis], &matrix.get(key![axis])?.get_in_bounds(numbers)?)?;
    }
    Ok(out)
}

/// Lists, for each group, the whole points of a box with the sides `spans`, in lexicographic order.
fn box_offsets(groups: &Segments, spans: &Array, periodic: &[usize]) -> Result<Array> {
    let out = Blank::like(spans, Order::C).shape(&[spans.shape()[0], groups.rows()]).zeros()?;
    let mut rest = groups.runs(None, None)?.into_dtype(spans.dtype())?;
    for &axis in periodic[1..].iter().rev() {
        let span = groups.broadcast(&spans.get(key![axis as isize])?)?;
        // The floats hold whole numbers exactly, but a GPU's quotient may be off by one.
        let quotient = add(&divide(&rest, &span)?, 0.5)?.apply(MapOp::Floor)?;
        let is_over = greater(&multiply(&quotient, &span)?, &rest)?;
        let quotient = if_else(&is_over, &subtract(&quotient, 1)?, &quotient)?;
        out.set(key![axis as isize], &subtract(&rest, &multiply(&quotient, &span)?)?)?;
        rest = quotient;
    }
    out.set(key![periodic[0] as isize], &rest)?;
    Ok(out)
}

/// Estimates the pairs from the volumes of a ball and a cell, which is close if the ball is larger.
fn estimate_pairs(
    lattices: &Lattices,
    sets: [&CheckedPoints; 2],
    radius: f64,
    most: Option<usize>,
) -> Result<f64> {
    let [points, queries] = sets.map(|set| set.segments.lengths()?.to_vec::<f64>());
    let most = most.map_or(f64::INFINITY, |most| most as f64);
    let sizes = points?.into_iter().zip(queries?).enumerate();
    let pairs = sizes.filter(|(_, (points, queries))| points * queries > 0.0).map(
        |(cloud, (points, queries))| {
            queries * most.min(points * lattices.points_within(cloud % lattices.len(), radius))
        },
    );
    Ok(pairs.sum())
}

/// Refuses images that cannot be numbered or held, or that are sure to give too many `pairs`.
fn check_room(lattices: &Lattices, points: &CheckedPoints, images: f64, pairs: f64) -> Result<()> {
    // A GPU refuses an allocation that is too large, but the host may grant it and then run out.
    let is_on_host = points.coordinates.device() == Device::Cpu;
    let memory = if is_on_host { machine_memory() as f64 } else { f64::INFINITY };
    let (d, item) = (lattices.dimension as f64, points.coordinates.dtype().size() as f64);
    let is_close =
        lattices.periodic.len() == lattices.dimension && images > 27.0 * points.len() as f64;
    // The count is a sum of floats, so half of the limit is left spare.
    let fits =
        images * d < MAX_SEARCH_POINTS as f64 / 2.0 && images * (8.0 * d * item + 32.0) < memory;
    ensure!(
        fits && !(is_close && 8.0 * pairs > 2.0 * memory),
        Memory,
        "about {pairs:.0} pairs, with the periodic images that the radius reaches, do not fit in memory; use a smaller r or max_neighbors"
    );
    Ok(())
}
