//! [`Ragged`]: a batch of sequences of different lengths.

mod interleave;
mod picker;

use std::ops::Range;

use raddle_core::{DType, During, ErrorKind, Index, Result, Tuple, ensure, error};

pub use self::picker::Picker;
use crate::array::{Array, Blank, Operand, Order, promote_all};
use crate::elementwise::{greater, less, not_equal, subtract};
use crate::key;
use crate::segments::{Grouped, Segments};

/// A batch of sequences of different lengths, whose rows are stored one after another in one array.
///
/// ```
/// use raddle::{Array, Ragged, Reduction, greater};
///
/// let r = Ragged::from_sequences(&[Array::from_iter([3, 1, 4]), Array::from_iter([1, 5])])?;
/// let large = r.picker(None)?.select(&r.with_values(greater(r.values(), 2)?)?)?;
/// assert_eq!(large.group().reduce(Reduction::Sum)?.to_vec::<i64>()?, [7, 5]);
/// assert_eq!(large.to_padded(0, None)?.to_vec::<i32>()?, [3, 4, 5, 0]);
/// # Ok::<(), raddle::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ragged {
    values: Array,
    segments: Segments,
}

impl Ragged {
    /// Groups the rows of `values` by `segments`. The batch shares the memory of `values`, unless
    /// the segments come from unsorted ids, in which case it holds a sorted copy.
    pub fn new(values: &Array, segments: &Segments) -> Result<Self> {
        let rows = segments.rows();
        ensure!(
            values.shape().first() == Some(&rows),
            Value,
            "Ragged: the segments cover {rows} rows, but values has shape {}",
            Tuple(values.shape())
        );
        let segments = segments.on_backend(values.backend())?;
        Ok(Self { values: segments.sort_rows(values)?, segments: segments.consecutive() })
    }

    /// Copies sequences whose rows all have one shape. Empty sequences affect neither the row shape
    /// nor the dtype.
    pub fn from_sequences(sequences: &[Array]) -> Result<Self> {
        let run = || {
            if let Some(nth) = sequences.iter().position(|sequence| sequence.ndim() == 0) {
                return Err(error!(Value, "sequence {nth} is 0-d, but needs an axis of rows"));
            }
            let non_empty =
                || sequences.iter().enumerate().filter(|(_, sequence)| sequence.shape()[0] > 0);
            let model = non_empty().map(|(_, sequence)| sequence).chain(sequences).next();
            let model = &model.cloned().map_or_else(|| Array::zeros(&[0], DType::Float64), Ok)?;
            let dtype = exact_dtype(non_empty().map(|(_, sequence)| sequence).chain([model]))?;
            let lengths =
                Array::from_iter(sequences.iter().map(|sequence| sequence.shape()[0] as u64));
            let segments = Segments::from_lengths(&*lengths.on_backend(model.backend())?)?;
            let row = &model.shape()[1..];
            let values = Blank::like(model, Order::C)
                .shape(&[&[segments.rows()], row].concat())
                .dtype(dtype)
                .uninitialized()?;
            let mut start = 0;
            for (nth, sequence) in non_empty() {
                let (len, own_row) = (sequence.shape()[0] as isize, &sequence.shape()[1..]);
                ensure!(
                    own_row == row,
                    Value,
                    "sequence {nth} has rows of shape {}, not {}",
                    Tuple(own_row),
                    Tuple(row)
                );
                values.set(key![start..start + len], sequence)?;
                start += len;
            }
            Ok(Self { values, segments })
        };
        run().during("Ragged.from_list")
    }

    /// Copies the first `lengths[i]` rows of each `padded[i]`.
    pub fn from_padded(padded: &Array, lengths: &Array) -> Result<Self> {
        let run = || {
            let (segments, shape) =
                (Segments::from_lengths(lengths)?.on_backend(padded.backend())?, padded.shape());
            let (count, lengths) = (segments.len(), segments.lengths()?);
            ensure!(
                shape.len() >= 2 && shape[0] == count,
                Value,
                "{count} lengths need an array of shape ({count}, longest, ...), not {}",
                Tuple(shape)
            );
            if let Some(nth) = greater(&lengths, shape[1] as u64)?.first_nonzero()? {
                let len = lengths.integer_at(nth)?;
                return Err(error!(
                    Value,
                    "lengths[{nth}] is {len}, but the padded length is {}", shape[1]
                ));
            }
            Ok(Self { values: padded.get(key![&valid_rows_mask(&lengths, shape[1])?])?, segments })
        };
        run().during("Ragged.from_padded")
    }

    /// Returns an array of shape `(len, length, ...)`, with `fill` past the end of each sequence.
    /// `length` defaults to the longest sequence's, and cuts any sequence that is longer.
    pub fn to_padded<'a>(
        &self,
        fill: impl Into<Operand<'a>>,
        length: Option<usize>,
    ) -> Result<Array> {
        let run = || {
            let fill = fill.into();
            fill.check_fits(self.values.dtype())?;
            let lengths = self.segments.lengths()?;
            let longest = lengths.max_integer()? as usize;
            let length = length.unwrap_or(longest);
            let shape = [&[self.len(), length], &self.values.shape()[1..]].concat();
            let padded = Blank::like(&self.values, Order::C).shape(&shape).full(fill)?;
            let rows = match length < longest {
                true => &self.picker(None)?.slice((..length as isize).into())?.values,
                false => &self.values,
            };
            if rows.size() > 0 {
                padded.set(key![&valid_rows_mask(&lengths, length)?], rows)?;
            }
            Ok(padded)
        };
        run().during("Ragged.to_padded")
    }

    /// The rows of all sequences.
    pub fn values(&self) -> &Array {
        &self.values
    }

    /// The segments that divide the rows into sequences.
    pub fn segments(&self) -> &Segments {
        &self.segments
    }

    /// The number of sequences.
    pub fn len(&self) -> usize {
        self.segments.len()
    }

    /// Whether there are no sequences.
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    /// Returns a batch with the same lengths and new rows. Use it to apply any row-wise function.
    pub fn with_values(&self, values: Array) -> Result<Self> {
        Self::new(&values, &self.segments)
    }

    /// Starts a reduction of each sequence.
    pub fn group(&self) -> Grouped<'_> {
        self.segments.group(&self.values)
    }

    /// Returns a view of one sequence. A negative `nth` counts from the end.
    pub fn sequence(&self, nth: isize) -> Result<Array> {
        self.values.get(key![self.rows_of(nth)?])
    }

    /// Returns the range of one sequence's rows. A negative `nth` counts from the end.
    pub fn rows_of(&self, nth: isize) -> Result<Range<isize>> {
        let [start, end] = self.starts_and_ends(Index::At(nth)).during("Ragged.getitem")?;
        Ok(start.item()?.get::<i64>() as isize..end.item()?.get::<i64>() as isize)
    }

    /// Selects sequences by a slice, a 1-d index array or a mask. A slice with step 1 gives a view.
    pub fn select(&self, index: Index<'_>) -> Result<Self> {
        let run = || {
            if let Some((segments, values)) = self.select_fused(index)? {
                return Ok(Self { values, segments });
            }
            let [starts, ends] = self.vector_of_bounds(index)?;
            let segments = Segments::from_lengths(&subtract(&ends, &starts)?)?;
            if matches!(index, Index::Slice(slice) if slice.step == 1) {
                let first = if segments.is_empty() { 0 } else { starts.integer_at(0)? as isize };
                return Ok(Self {
                    values: self.values.get(key![first..first + segments.rows() as isize])?,
                    segments,
                });
            }
            Ok(Self { values: segments.runs(Some(&starts), Some(&self.values))?, segments })
        };
        run().during("Ragged.getitem")
    }

    /// Copies whole sequences, with no index for each row. Returns `None` if that is not possible,
    /// or if [`select`](Self::select) gives a view or an error.
    fn select_fused(&self, index: Index<'_>) -> Result<Option<(Segments, Array)>> {
        if self.values.backend().fused_segments().is_none() || !self.values.is_c_contiguous() {
            return Ok(None);
        }
        let numbers = match index {
            Index::Array(key)
                if key.ndim() != 1 || key.backend().device() != self.values.device() =>
            {
                return Ok(None);
            }
            // A `uint64` that is out of bounds could become a valid `int64`.
            Index::Array(key) if key.dtype().is_integer() && key.dtype() != DType::UInt64 => {
                Array::borrowing(key.clone(), false)
            }
            Index::Array(_) => {
                Array::arange_on(self.values.backend(), self.len())?.get(&[index])?
            }
            Index::Slice(slice) if slice.step != 1 => {
                Array::arange_on(self.values.backend(), self.len())?.get(&[index])?
            }
            _ => return Ok(None),
        };
        self.segments.select_fused(&self.values, &numbers)
    }

    /// Fails unless both batches have the same sequence lengths. The error names the first
    /// difference.
    pub fn check_same_lengths(&self, other: &Self) -> Result<()> {
        self.values.check_same_device(&other.values)?;
        let (left, right) = (self.segments.plan_offsets(), other.segments.plan_offsets());
        if left.may_share_memory(&right) {
            return Ok(());
        }
        ensure!(
            self.len() == other.len(),
            Value,
            "one batch has {} sequences and the other {}",
            self.len(),
            other.len()
        );
        // Both offsets start with zero, so the first that differs is the end of a sequence.
        let Some(end) = not_equal(&left, &right)?.first_nonzero()? else { return Ok(()) };
        let (nth, start) = (end - 1, left.integer_at(end - 1)?);
        let (left, right) = (left.integer_at(end)? - start, right.integer_at(end)? - start);
        Err(error!(Value, "sequence {nth} has length {left} in one batch and {right} in the other"))
    }

    /// Like [`starts_and_ends`](Self::starts_and_ends), but the selection must have one axis.
    fn vector_of_bounds(&self, index: Index<'_>) -> Result<[Array; 2]> {
        let [starts, ends] = self.starts_and_ends(index)?;
        let shape = starts.shape();
        ensure!(
            shape.len() == 1,
            Index,
            "the key selects shape {}, but a batch has one axis",
            Tuple(shape)
        );
        Ok([starts, ends])
    }

    /// Returns the start and end offsets of the sequences that `index` selects.
    fn starts_and_ends(&self, index: Index<'_>) -> Result<[Array; 2]> {
        let offsets = self.segments.plan_offsets();
        let starts = offsets.get(key![..-1])?.get(&[index])?;
        Ok([starts, offsets.get(key![1..])?.select_in_bounds(&[index])?.read()?])
    }
}

/// Promotes the dtypes of `arrays`, but keeps integers as integers. NumPy promotes `uint64` with a
/// signed dtype to `float64`, which would round large values.
fn exact_dtype<'a>(arrays: impl Iterator<Item = &'a Array> + Clone) -> Result<DType> {
    let promoted = promote_all(arrays.clone().map(Array::dtype));
    if !promoted.is_inexact() || arrays.clone().any(|array| array.dtype().is_inexact()) {
        return Ok(promoted);
    }
    let all_fit =
        |dtype| arrays.clone().try_for_each(|array| Operand::Array(array).check_fits(dtype));
    match all_fit(DType::Int64) {
        Err(error) if error.kind() == ErrorKind::Overflow => {
            all_fit(DType::UInt64).map(|()| DType::UInt64)
        }
        other => other.map(|()| DType::Int64),
    }
}

/// Returns a `(len, longest)` mask that is true where a padded array holds a row rather than
/// padding.
fn valid_rows_mask(lengths: &Array, longest: usize) -> Result<Array> {
    less(&Array::arange_on(lengths.backend(), longest)?, &lengths.get(key![.., Index::NewAxis])?)
}
