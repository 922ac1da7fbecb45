//! [`Picker`]: selection within the sequences of a batch.

use std::borrow::Cow;
use std::ptr;

use raddle_core::{
    DType, Error, ErrorFields, Index, MapOp, Result, RowRule, Slice, Tuple, ensure, error,
};

use super::Ragged;
use crate::array::Array;
use crate::elementwise::{
    add, bitwise_or, greater_equal, less, map_into, maximum, minimum, negative, subtract,
};
use crate::segments::Segments;

/// Picks rows within each sequence. It copies the rows, or gives their numbers, so that one plan
/// can serve several columns or an assignment.
///
/// ```
/// use raddle::{Array, Ragged};
///
/// let r = Ragged::from_sequences(&[Array::from_iter([3, 1, 4]), Array::from_iter([1, 5])])?;
/// assert_eq!(r.picker(None)?.at(-1)?.to_vec::<i32>()?, [4, 5]);
/// let rows = r.picker(None)?.row_numbers().slice((1..).into())?;
/// assert_eq!(rows.values().to_vec::<i64>()?, [1, 2, 4]);
/// # Ok::<(), raddle::Error>(())
/// ```
pub struct Picker<'a> {
    batch: &'a Ragged,
    /// The rows to copy, or `None` to give row numbers.
    values: Option<&'a Array>,
    /// The bounds of the chosen sequences, as contiguous `int64`.
    starts: Array,
    ends: Array,
    has_all_sequences: bool,
}

impl Ragged {
    /// Starts a selection within all sequences, or within those that `chosen` selects.
    pub fn picker(&self, chosen: Option<Index<'_>>) -> Result<Picker<'_>> {
        let [starts, ends] = self.vector_of_bounds(chosen.unwrap_or((..).into()))?;
        Ok(Picker {
            batch: self,
            values: Some(&self.values),
            starts: starts.contiguous_as(DType::Int64)?.into_owned(),
            ends: ends.contiguous_as(DType::Int64)?.into_owned(),
            has_all_sequences: chosen.is_none(),
        })
    }
}

impl Picker<'_> {
    /// Makes each result hold the rows' numbers, as `int64`.
    pub fn row_numbers(self) -> Self {
        Self { values: None, ..self }
    }

    /// The row at `position` in each sequence. A negative position counts from the end.
    pub fn at(&self, position: isize) -> Result<Array> {
        let limit = self.batch.segments.rows() as isize;
        let distance = position.clamp(-limit - 1, limit) as i64;
        let rows = add(if position < 0 { &self.ends } else { &self.starts }, distance)?;
        if !matches!(position, 0 | -1) || self.batch.segments.plan().has_empty() {
            let is_outside = match position {
                0.. => greater_equal(&rows, &self.ends)?,
                _ => less(&rows, &self.starts)?,
            };
            if let Some(nth) = is_outside.first_nonzero()? {
                return Err(self.out_of_bounds(position as i128, nth)?);
            }
        }
        self.values.map_or_else(|| Ok(rows.clone()), |values| values.get_in_bounds(&rows))
    }

    /// Slices each sequence.
    pub fn slice(&self, slice: Slice) -> Result<Ragged> {
        ensure!(slice.step != 0, Value, "a slice's step cannot be zero");
        let is_reversed = slice.step < 0;
        let (low, high) =
            if is_reversed { (slice.stop, slice.start) } else { (slice.start, slice.stop) };
        let (own_low, own_high) = (
            self.bound(low.unwrap_or(isize::MIN), is_reversed)?,
            self.bound(high.unwrap_or(isize::MAX), is_reversed)?,
        );
        let mut lengths = subtract(&*own_high, &*own_low)?;
        if !ptr::eq(&*own_low, &self.starts) && !ptr::eq(&*own_high, &self.ends) {
            lengths = maximum(&lengths, 0)?;
        }
        let stride = slice.step.unsigned_abs().min(self.batch.segments.rows().max(1)) as i64;
        if stride > 1 {
            lengths = divide_up(&lengths, stride, self.batch.segments.rows())?;
        }
        let segments = Segments::from_lengths(&lengths)?;
        let (first, step) = if is_reversed {
            (Cow::Owned(subtract(&*own_high, 1)?), -stride)
        } else {
            (own_low, stride)
        };
        Ok(Ragged { values: segments.stepped_rows(Some(&first), step, self.values)?, segments })
    }

    /// Returns the row where a slice's bound falls in each sequence. A reversed slice includes its
    /// upper bound and excludes its lower one, so `is_reversed` moves the bound up by one.
    fn bound(&self, bound: isize, is_reversed: bool) -> Result<Cow<'_, Array>> {
        let limit = self.batch.segments.rows() as isize;
        let distance = bound.clamp(-limit - 1, limit) as i64 + i64::from(is_reversed);
        if bound >= limit || (bound, distance) == (-1, 0) {
            Ok(Cow::Borrowed(&self.ends))
        } else if bound < -limit || distance == 0 {
            Ok(Cow::Borrowed(&self.starts))
        } else if bound < 0 {
            maximum(&add(&self.ends, distance)?, &self.starts).map(Cow::Owned)
        } else {
            minimum(&add(&self.starts, distance)?, &self.ends).map(Cow::Owned)
        }
    }

    /// Selects by a batch with as many sequences: a mask of the rows, or positions in each sequence.
    pub fn select(&self, key: &Ragged) -> Result<Ragged> {
        let (dtype, shape) = (key.values.dtype(), key.values.shape());
        ensure!(
            shape.len() == 1 && (dtype == DType::Bool || dtype.is_integer() || shape == [0]),
            Index,
            "a ragged key needs one bool or integer in each row, not {dtype} of shape {}",
            Tuple(shape)
        );
        self.batch.values.check_same_device(&key.values)?;
        if dtype != DType::Bool {
            return self.take(key);
        }
        ensure!(self.has_all_sequences, Index, "a ragged mask applies to all sequences");
        self.batch.check_same_lengths(key)?;
        let (segments, values) = self.batch.segments.filter(&key.values, self.values)?;
        Ok(Ragged { values, segments })
    }

    fn take(&self, key: &Ragged) -> Result<Ragged> {
        let count = self.starts.size();
        ensure!(
            key.len() == count,
            Index,
            "the key has positions for {} sequences, but there are {count}",
            key.len()
        );
        // A `uint64` that is out of bounds must not become a valid, negative `int64`.
        let is_unsigned = key.values.dtype() == DType::UInt64;
        let capped = if is_unsigned { &minimum(&key.values, i64::MAX)? } else { &key.values };
        let positions = &*capped.contiguous_as(DType::Int64)?;
        let rule = RowRule::Given { positions: &positions.view, ends: &self.ends.view };
        if let Some(values) = key.segments.list_rows(Some(&self.starts), rule, self.values)? {
            return Ok(Ragged { values, segments: key.segments.clone() });
        }
        let lengths = key.segments.broadcast(&subtract(&self.ends, &self.starts)?)?;
        let is_outside = bitwise_or(
            &greater_equal(positions, &lengths)?,
            &less(positions, &negative(&lengths)?)?,
        )?;
        let row = is_outside
            .first_nonzero()?
            .ok_or_else(|| error!(Index, "another thread has changed the positions"))?;
        let nth = key.segments.ids()?.integer_at(row)? as usize;
        Err(self.out_of_bounds(key.values.integer_at(row)?, nth)?)
    }

    /// Fills each of `lists`, which has `n` rows, from the sequence of the same number. The last
    /// `n` elements of `table` give the distances from that sequence's end. One that leaves the
    /// sequence gives an unspecified value or an error.
    pub fn tails(&self, lists: &Segments, table: &Array) -> Result<Ragged> {
        ensure!(table.size() > 0 || lists.rows() == 0, Value, "the table is empty");
        self.batch.values.check_same_device(table)?;
        let table = table.contiguous_as(DType::Int64)?;
        let segments = lists.on_backend(table.backend())?.consecutive();
        let values =
            segments.list_rows(Some(&self.ends), RowRule::Tail(&table.view), self.values)?;
        Ok(Ragged { values: values.expect("no position is given"), segments })
    }

    fn out_of_bounds(&self, position: i128, nth: usize) -> Result<Error> {
        let len = (self.ends.integer_at(nth)? - self.starts.integer_at(nth)?) as usize;
        let among = if self.has_all_sequences { "" } else { " of those selected" };
        let fields = ErrorFields { index: Some(position), size: Some(len), ..Default::default() };
        Ok(error!(
            Index,
            "index {position} is out of bounds for sequence {nth}{among}, which has length {len}"
        )
        .with_fields(fields))
    }
}

/// Divides lengths by `divisor`, and rounds up. Neither may exceed `limit`.
fn divide_up(lengths: &Array, divisor: i64, limit: usize) -> Result<Array> {
    let lengths = add(lengths, divisor - 1)?;
    let apply = |op, by: i64| map_into(op, &[(&lengths).into(), by.into()], &lengths);
    // A division of 64-bit integers is slow, and for 31 bits a multiplication and a shift are exact.
    if limit < 1 << 30 {
        let shift = 32 + (divisor - 1).ilog2();
        apply(MapOp::Multiply, (1_u64 << shift).div_ceil(divisor as u64) as i64)?;
        apply(MapOp::RightShift, shift.into())?;
    } else {
        apply(MapOp::FloorDivide, divisor)?;
    }
    Ok(lengths)
}
