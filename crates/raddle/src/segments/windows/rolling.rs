//! Reductions of a trailing window, by the method of van Herk, Gil and Werman.
//!
//! Each group is cut into blocks as long as the window. A window is then the start of one block, and
//! perhaps the end of the block before, so one scan in each direction gives all the windows. Nothing
//! is ever subtracted, so a huge value or a NaN affects only the windows that contain it.

use raddle_core::{
    DType, During, Fold, IndexMode, Kind, MapOp, Result, Rolling, View, ensure, error,
};

use super::median::rolling_median;
use crate::array::{Array, Blank, Order};
use crate::elementwise::{
    add, divide, greater, if_else, less, map, map_into, maximum, minimum, multiply, subtract,
};
use crate::key;
use crate::segments::reduction::accumulator;
use crate::segments::{Reduction, Segments};

/// A longer window is summed in `float64`, because a scan's error grows with its length.
const LONGEST_FLOAT32_SUM: usize = 64;

impl Segments {
    /// Reduces each row together with the `window - 1` rows before it, or with as many as its group
    /// has. `ddof` is as for [`Grouped::ddof`](crate::Grouped::ddof).
    pub fn rolling(
        &self,
        values: &Array,
        window: usize,
        op: Reduction,
        ddof: f64,
    ) -> Result<Array> {
        let run = || {
            ensure!(window > 0, Value, "window is 0, but must be at least 1");
            op.check_operands(values.dtype(), ddof)?;
            let (groups, rows) = self.with_sorted_rows(values)?;
            let dtype = op.result_dtype(rows.dtype());
            let results = Windows { groups, len: window }.reduce(&rows, op, ddof)?;
            Ok(Array::owning(results.contiguous_as(dtype)?.view.clone()))
        };
        run().during("rolling")
    }
}

/// A trailing window for each row of some consecutive groups.
pub struct Windows {
    pub groups: Segments,
    pub len: usize,
}

impl Windows {
    fn reduce(&self, rows: &Array, op: Reduction, ddof: f64) -> Result<Array> {
        use Reduction::*;
        let dtype = op.result_dtype(rows.dtype());
        let is_widened = match op {
            Sum | Mean => dtype.is_inexact() && self.len > LONGEST_FLOAT32_SUM,
            _ => matches!(op, Var | Std),
        };
        let work_dtype = match dtype.kind() {
            Kind::Complex => dtype,
            _ if is_widened && rows.backend().has_float64() => DType::Float64,
            _ => accumulator(dtype),
        };
        let roll = |op, rows: &Array| self.roll(op, &*rows.contiguous_as(work_dtype)?);
        match op {
            Sum => roll(Rolling::Fold(Fold::Sum), rows),
            Prod => roll(Rolling::Fold(Fold::Product), rows),
            Max | Min => roll(Rolling::Fold(op.extreme_fold()), rows),
            Any | All => roll(Rolling::Fold(op.extreme_fold()), &*rows.as_dtype(DType::Bool)?),
            Mean => roll(Rolling::Mean, rows),
            Var => roll(Rolling::Variance(ddof), rows),
            Std => roll(Rolling::Variance(ddof), rows)?.apply(MapOp::Sqrt),
            Median => rolling_median(self, rows),
            Count => as_column(&self.counts()?, rows)?.broadcast_to(rows.shape())?.copy(Order::C),
            First => rows.get_in_bounds(&self.first_rows()?),
            Last => rows.copy(Order::C),
            ArgMax | ArgMin | LogSumExp | NUnique => Err(error!(
                Value,
                "{} has no rolling form; choose from sum, mean, prod, max, min, var, std, median, count, first, last, any, all",
                op.name()
            )),
        }
    }

    /// Computes in the dtype of `rows`, which are C-contiguous.
    fn roll(&self, op: Rolling, rows: &Array) -> Result<Array> {
        let (backend, dtype) = (rows.backend(), rows.dtype());
        if let Some(fused) = backend.fused_segments()
            && rows.size() > 0
            && rows.size() == self.groups.rows()
            && dtype.kind() != Kind::Complex
        {
            let out = View::allocate(backend, rows.shape(), dtype)?;
            fused.rolling(&rows.view, &self.groups.plan, self.len, op, &out)?;
            return Ok(Array::owning(out));
        }
        let blocks = Blocks::new(self)?;
        let counts = || as_column(&self.counts()?.into_dtype(dtype.real_part())?, rows);
        match op {
            Rolling::Fold(fold) => blocks.fold(fold, rows, rows),
            Rolling::Mean => divide(&blocks.fold(Fold::Sum, rows, rows)?, &counts()?),
            Rolling::Variance(ddof) => {
                let counts = counts()?;
                let squares = blocks.squared_deviations(rows, &counts)?;
                divide(&squares, &maximum(&subtract(&counts, ddof)?, 0)?)
            }
        }
    }

    /// The length of a whole window, or the number of rows if that is less.
    fn bounded_len(&self) -> i64 {
        self.len.min(self.groups.rows().max(1)) as i64
    }

    /// Returns the number of rows in each window.
    pub fn counts(&self) -> Result<Array> {
        let ones = Blank::new(&[self.groups.len()], DType::Int64).device(self.groups.device());
        minimum(&self.groups.rows_from(&ones.full(1)?)?, self.bounded_len())
    }

    /// Returns the number of each window's first row.
    pub fn first_rows(&self) -> Result<Array> {
        let counts = self.counts()?;
        subtract(&Array::arange_on(counts.backend(), counts.size() + 1)?.get(key![1..])?, &counts)
    }

    /// Returns whether each window of a vector of bools has a `true`.
    pub fn any(&self, flags: &Array) -> Result<Array> {
        self.reduce(flags, Reduction::Any, 0.0)?.into_dtype(DType::Bool)
    }
}

/// Gives a vector the axes with which it broadcasts against `rows`.
fn as_column(vector: &Array, rows: &Array) -> Result<Array> {
    vector.expand_dims(&(1..rows.ndim() as isize).collect::<Vec<_>>())
}

struct Blocks {
    segments: Segments,
    /// The length of a whole block.
    len: isize,
    /// Whether each row's window reaches into the block before.
    spans_two: Array,
}

impl Blocks {
    fn new(windows: &Windows) -> Result<Self> {
        let (groups, len) = (&windows.groups, windows.bounded_len());
        let (lengths, rows) = (groups.lengths()?, groups.rows() as i64);
        let counts = map(MapOp::FloorDivide, &[(&add(&lengths, len - 1)?).into(), len.into()])?;
        let by_group = Segments::from_lengths(&counts)?;
        let nth = by_group.rows_from(&Blank::like(&counts, Order::C).zeros()?)?;
        let starts =
            add(&by_group.broadcast(&groups.end_row_numbers(false)?)?, &multiply(&nth, len)?)?;
        let offsets = Blank::like(&starts, Order::C).shape(&[starts.size() + 1]).full(rows)?;
        offsets.set(key![..-1], &starts)?;
        let segments = Segments::from_offsets(&offsets)?;

        // The last window of a whole block is that block. For a shorter block, this row number
        // falls in the first block of a later group, or past the end, and so changes nothing.
        let spans_two = segments.broadcast(&greater(&nth, 0)?)?;
        let lasts = add(&starts, len - 1)?;
        spans_two
            .select_in_bounds(key![&if_else(&less(&lasts, rows)?, &lasts, 0)?])?
            .write(false)?;
        Ok(Self { segments, len: len as isize, spans_two })
    }

    /// Folds each window, with the rows of `own` in the block where it ends, and those of `earlier`
    /// in the block before. Both arrays are C-contiguous.
    fn fold(&self, fold: Fold, own: &Array, earlier: &Array) -> Result<Array> {
        let results = self.segments.scan(fold, own, false)?;
        let ends = self.segments.scan(fold, earlier, true)?;
        let later = key![self.len - 1..];
        let starts = results.get(later)?;
        let joined = ends.get(key![..starts.shape()[0] as isize])?;
        map_into(fold.op(), &[(&joined).into(), (&starts).into()], &joined)?;
        let spans_two = as_column(&self.spans_two.get(later)?, own)?;
        map_into(
            MapOp::Where,
            &[(&spans_two).into(), (&joined).into(), (&starts).into()],
            &starts,
        )?;
        Ok(results)
    }

    /// Returns the sum of each window's squared deviations from its mean.
    ///
    /// The sums are of differences from the first row of the block where the window ends. That row
    /// is in the window, so a large common offset costs no accuracy.
    fn squared_deviations(&self, rows: &Array, counts: &Array) -> Result<Array> {
        let offsets = self.segments.plan_offsets();
        let differences = |anchors: Array| {
            let from =
                self.segments.broadcast(&rows.take(&anchors, Some(0), IndexMode::Clip)?)?;
            map_into(MapOp::Subtract, &[rows.into(), (&from).into()], &from).map(|()| from)
        };
        let own = differences(offsets.get(key![..-1])?)?;
        let earlier = differences(offsets.get(key![1..])?)?;
        let sums = self.fold(Fold::Sum, &own, &earlier)?;
        for part in [&own, &earlier] {
            map_into(MapOp::Square, &[part.into()], part)?;
        }
        let squares = self.fold(Fold::Sum, &own, &earlier)?;
        maximum(&subtract(&squares, &multiply(&divide(&sums, counts)?, &sums)?)?, 0)
    }
}
