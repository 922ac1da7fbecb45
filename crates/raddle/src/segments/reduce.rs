//! Plans a reduction of each group: its checks, its dtypes, and what an empty group gives.

use std::str::FromStr;

use raddle_core::{AxisIndex, DType, During, Error, Fold, Index, IndexMode, IndexPlan, Item, Kind};
use raddle_core::{Result, SegmentReduce, Shape, View, ensure, error};

use super::{Segments, integer_at, integer_vector};
use crate::index::index_on;
use crate::{Array, Operand, Order, equal, key};

/// What to make of each group's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// Their sum. Integers widen to 64 bits.
    Sum,
    /// Their mean. Integers give `float64`.
    Mean,
    /// Their maximum. NaN propagates.
    Max,
}

impl Reduction {
    /// Every reduction.
    pub const ALL: &[Self] = &[Self::Sum, Self::Mean, Self::Max];

    /// Its name in Python.
    pub fn name(self) -> &'static str {
        ["sum", "mean", "max"][self as usize]
    }

    fn result_dtype(self, values: DType) -> DType {
        match (self, values.kind()) {
            (Self::Max, _) | (_, Kind::Float | Kind::Complex) => values,
            (Self::Mean, _) => DType::Float64,
            (Self::Sum, Kind::Unsigned) => DType::UInt64,
            (Self::Sum, _) => DType::Int64,
        }
    }
}

impl FromStr for Reduction {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|op| op.name() == name).ok_or_else(|| {
            let names: Vec<&str> = Self::ALL.iter().map(|op| op.name()).collect();
            error!(Value, "{name:?} is not a reduction; choose from {}", names.join(", "))
        })
    }
}

/// The rows of an array, in groups. Made by [`Segments::group`].
#[derive(Clone, Copy, Debug)]
pub struct Grouped<'a> {
    segments: &'a Segments,
    values: &'a Array,
    indices: Option<&'a Array>,
    empty: Option<Operand<'a>>,
}

impl Segments {
    /// Groups the rows of `values`, which run along its first axis.
    pub fn group<'a>(&'a self, values: &'a Array) -> Grouped<'a> {
        Grouped { segments: self, values, indices: None, empty: None }
    }
}

impl<'a> Grouped<'a> {
    /// Groups `values[indices]` instead, without building it: an embedding bag.
    pub fn indices(self, indices: &'a Array) -> Self {
        Self { indices: Some(indices), ..self }
    }

    /// The result for a group without rows: a number, or an array that broadcasts to a row.
    pub fn empty(self, value: impl Into<Operand<'a>>) -> Self {
        Self { empty: Some(value.into()), ..self }
    }

    /// One row for each group.
    pub fn reduce(&self, op: Reduction) -> Result<Array> {
        self.run(op).during("segment_reduce")
    }

    fn run(&self, op: Reduction) -> Result<Array> {
        let (values, plan, backend) = (self.values, &*self.segments.plan, self.values.backend());
        ensure!(values.ndim() > 0, Value, "values is 0-d, but needs an axis of rows");
        let is_complex = values.dtype().kind() == Kind::Complex;
        ensure!(
            !is_complex || op != Reduction::Max,
            Type,
            "max needs real values, not {}",
            values.dtype()
        );
        let indices = self.indices.map(|indices| integer_vector(indices, "indices")).transpose()?;
        let (given, rows) =
            indices.as_ref().map_or(("values", values.shape()[0]), |all| ("indices", all.size()));
        ensure!(
            rows == plan.rows(),
            Value,
            "the segments cover {} rows, but {given} has {rows}",
            plan.rows()
        );
        let indices =
            indices.as_ref().map(|indices| index_on(backend, &indices.view)).transpose()?;
        if plan.has_empty() && self.empty.is_none() && op != Reduction::Sum {
            let first = integer_at(&self.empty_groups()?.flatnonzero()?, 0)?;
            return Err(error!(
                Value,
                "segment {first} is empty and has no {}; pass empty=",
                op.name()
            ));
        }

        let dtype = op.result_dtype(values.dtype());
        let (empty, is_filled_later) = match self.empty {
            Some(Operand::Scalar(scalar)) if !is_complex => (scalar.to_item(dtype)?, false),
            other => (Item::zero(dtype.real_part()), other.is_some()),
        };
        let shape: Shape = [plan.count()].iter().chain(&values.shape()[1..]).copied().collect();
        let out = Array::owning(View::allocate(backend, &shape, dtype)?);
        if out.size() > 0 {
            let job = SegmentReduce {
                values: &real_matrix(values)?.view,
                indices: indices.as_deref(),
                segments: plan,
                fold: if op == Reduction::Max { Fold::Max } else { Fold::Sum },
                accumulator: accumulator(dtype.real_part()),
                average: op == Reduction::Mean,
                empty,
            };
            backend.segment_reduce(&job, &real_matrix(&out)?.view)?;
        } else if let Some(positions) = indices.as_deref() {
            let indices = [AxisIndex { positions, source_axis: 0 }];
            backend.check_indices(&IndexPlan::new(&values.view, 0, &indices, IndexMode::Raise)?)?;
        }
        if let Some(value) = self.empty.filter(|_| is_filled_later) {
            out.set(key![&self.empty_groups()?, Index::Ellipsis], value)?;
        }
        Ok(out)
    }

    fn empty_groups(&self) -> Result<Array> {
        equal(&self.segments.lengths()?, 0)
    }
}

/// The rows as a matrix of real numbers: a view, unless a row has no single stride.
fn real_matrix(array: &Array) -> Result<Array> {
    let parts =
        array.get(key![Index::Ellipsis, Index::NewAxis])?.view_as(array.dtype().real_part())?;
    parts.reshape_to(&[parts.shape()[0], parts.shape()[1..].iter().product()], Order::C, None)
}

/// The dtype that results of `dtype` are worked out in. Narrow integers are exact as floats, which
/// have the better vector instructions.
fn accumulator(dtype: DType) -> DType {
    match dtype {
        DType::Float64 | DType::Int64 | DType::UInt64 => dtype,
        DType::Int32 | DType::UInt32 => DType::Float64,
        _ => DType::Float32,
    }
}
