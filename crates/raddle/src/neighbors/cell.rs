//! [`Cell`], its checks, and the reciprocal vectors that give fractional coordinates.

use std::f64::consts::TAU;

use raddle_core::{DType, Kind, Result, Tuple, ensure, error};
use raddle_cpu::Cpu;

use super::points::CheckedPoints;
use crate::array::Array;

/// A periodic cell.
#[derive(Clone, Copy, Debug)]
pub struct Cell<'a> {
    /// The lattice vectors, as the rows of a matrix of shape `(d, d)`, or `(clouds, d, d)` to give
    /// each cloud its own cell. The array may be on any device.
    pub vectors: &'a Array,
    /// Whether each vector repeats. One that does not may be zero.
    pub periodic: &'a [bool],
}

impl Cell<'_> {
    /// The most coordinates that a point in a cell may have.
    pub const MAX_DIMENSION: usize = 16;
}

/// Checked cells on the host, of which some vector repeats.
pub(super) struct Lattices {
    pub dimension: usize,
    /// The axes that repeat.
    pub periodic: Vec<usize>,
    /// A square matrix for each cell, rounded to the points' dtype. A row that does not repeat is zero.
    pub vectors: Vec<f64>,
    /// As `vectors`. The dot product of a point with row `a` is its coordinate along vector `a`.
    pub reciprocals: Vec<f64>,
}

impl Lattices {
    /// Returns `None` if no axis is periodic.
    pub fn new(cell: Cell<'_>, points: &CheckedPoints) -> Result<Option<Self>> {
        let (d, clouds, shape) = (points.dimension(), points.segments.len(), cell.vectors.shape());
        let (limit, dtype) = (Cell::MAX_DIMENSION, points.coordinates.dtype());
        ensure!(d <= limit, Value, "points in a cell have at most {limit} coordinates, not {d}");
        ensure!(
            shape == [d, d] || shape == [clouds, d, d],
            Value,
            "cell must have shape ({d}, {d}), or ({clouds}, {d}, {d}) with one for each cloud, not {}",
            Tuple(shape)
        );
        ensure!(cell.vectors.dtype().kind() != Kind::Complex, Type, "cell must be real");
        let flags = cell.periodic.len();
        ensure!(flags == d, Value, "periodic has {flags} entries, but the cell has {d} axes");

        let periodic: Vec<_> = (0..d).filter(|&axis| cell.periodic[axis]).collect();
        let mut vectors = cell.vectors.on_backend(&Cpu)?.as_dtype(dtype)?.to_vec::<f64>()?;
        let mut reciprocals = vec![0.0; vectors.len()];
        let name = |nth| if shape.len() == 3 { format!("cell {nth}") } else { "the cell".into() };
        let pairs = vectors.chunks_mut(d * d).zip(reciprocals.chunks_mut(d * d));
        for (nth, (vectors, reciprocals)) in pairs.enumerate() {
            if let Some(value) = vectors.iter().find(|value| !value.is_finite()) {
                return Err(error!(Value, "{} holds {value}, but must be finite", name(nth)));
            }
            for (vector, _) in vectors.chunks_mut(d).zip(cell.periodic).filter(|(_, on)| !**on) {
                vector.fill(0.0);
            }
            ensure!(
                invert(vectors, d, &periodic, 64.0 * unit_roundoff(dtype), reciprocals),
                Value,
                "{} is singular: its periodic vectors must be linearly independent",
                name(nth)
            );
        }
        Ok((!periodic.is_empty()).then_some(Self { dimension: d, periodic, vectors, reciprocals }))
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        self.vectors.len() / self.dimension.pow(2)
    }

    pub fn vector(&self, cell: usize, axis: usize) -> &[f64] {
        &self.vectors[(cell * self.dimension + axis) * self.dimension..][..self.dimension]
    }

    /// A bound on the distance from a cell's middle to its corners.
    pub fn half_diagonal(&self, cell: usize) -> f64 {
        let vectors = || self.periodic.iter().map(|&axis| self.vector(cell, axis));
        vectors().flat_map(|a| vectors().map(|b| dot(a, b).abs())).sum::<f64>().sqrt() / 2.0
    }

    /// Roughly the number of lattice points in a ball: its volume over the cell's.
    pub fn points_within(&self, cell: usize, radius: f64) -> f64 {
        let (d, rank) = (self.dimension, self.periodic.len());
        let mut count = if rank % 2 == 1 { 2.0 } else { 1.0 };
        count *= (rank % 2 + 2..=rank).step_by(2).map(|n| TAU / n as f64).product::<f64>();
        let (vectors, mut reciprocals) = (&self.vectors[cell * d * d..], vec![0.0; d * d]);
        for (done, &axis) in self.periodic.iter().enumerate() {
            // The last reciprocal's length is one over that vector's height above the earlier ones.
            invert(vectors, d, &self.periodic[..=done], 0.0, &mut reciprocals);
            count *= radius * norm(&reciprocals[axis * d..][..d]);
        }
        count
    }

    pub fn reciprocal(&self, cell: usize, axis: usize) -> &[f64] {
        &self.reciprocals[(cell * self.dimension + axis) * self.dimension..][..self.dimension]
    }
}

/// The greatest relative error of one rounding.
pub(super) fn unit_roundoff(dtype: DType) -> f64 {
    0.5 * if dtype == DType::Float32 { f32::EPSILON.into() } else { f64::EPSILON }
}

pub(super) fn norm(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Writes the reciprocals of the `periodic` rows, within the space that those span. Returns `false`
/// if a row's distance from the span of the others is less than `tolerance` times its length.
fn invert(vectors: &[f64], d: usize, periodic: &[usize], tolerance: f64, out: &mut [f64]) -> bool {
    for (done, &axis) in periodic.iter().enumerate() {
        let vector = &vectors[axis * d..][..d];
        let mut normal = [0.0; Cell::MAX_DIMENSION];
        let normal = &mut normal[..d];
        normal.copy_from_slice(vector);
        // The second pass removes what rounding left of the earlier vectors.
        for &earlier in periodic[..done].iter().chain(&periodic[..done]) {
            let along = dot(normal, &out[earlier * d..][..d]);
            normal.iter_mut().zip(&vectors[earlier * d..]).for_each(|(x, v)| *x -= along * v);
        }
        let squared_height = dot(normal, normal);
        normal.iter_mut().for_each(|x| *x /= squared_height);
        for &earlier in &periodic[..done] {
            let reciprocal = &mut out[earlier * d..][..d];
            let along = dot(reciprocal, vector);
            reciprocal.iter_mut().zip(&*normal).for_each(|(x, n)| *x -= along * n);
        }
        out[axis * d..][..d].copy_from_slice(normal);
    }
    let skew = |axis: usize| norm(&vectors[axis * d..][..d]) * norm(&out[axis * d..][..d]);
    periodic.iter().all(|&axis| skew(axis) * tolerance < 1.0)
}
