//! A batch of sequences of different lengths.

use raddle_core::{DType, During, ErrorKind, Index, Result, Tuple, ensure, error};

use crate::{Array, Blank, Grouped, Operand, Order, Reduction, Segments};
use crate::{add, greater, key, less, not_equal, promote_all, subtract};

/// Sequences whose rows lie one after another in a single array.
///
/// ```
/// use raddle::{Array, Ragged, Reduction, greater};
///
/// let r = Ragged::from_sequences(&[Array::from_iter([3, 1, 4]), Array::from_iter([1, 5])])?;
/// let large = r.filter(&r.with_values(greater(r.values(), 2)?)?)?;
/// assert_eq!(large.group().reduce(Reduction::Sum)?.to_vec::<i64>()?, [7, 5]);
/// assert_eq!(large.to_padded(0)?.to_vec::<i32>()?, [3, 4, 5, 0]);
/// # Ok::<(), raddle::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ragged {
    values: Array,
    segments: Segments,
}

impl Ragged {
    /// Shares the values, unless the segments come from unsorted ids: then it sorts a copy.
    pub fn new(values: &Array, segments: &Segments) -> Result<Self> {
        let rows = segments.rows();
        ensure!(
            values.shape().first() == Some(&rows),
            Value,
            "Ragged: the segments cover {rows} rows, but values has shape {}",
            Tuple(values.shape())
        );
        let segments = segments.on(values.backend())?;
        Ok(Self { values: segments.sort_rows(values)?, segments: segments.consecutive() })
    }

    /// Copies sequences whose rows have one shape. Empty ones have no say in that, or in the dtype.
    pub fn from_sequences(sequences: &[Array]) -> Result<Self> {
        let run = || {
            if let Some(nth) = sequences.iter().position(|sequence| sequence.ndim() == 0) {
                return Err(error!(Value, "sequence {nth} is 0-d, but needs an axis of rows"));
            }
            let filled =
                || sequences.iter().enumerate().filter(|(_, sequence)| sequence.shape()[0] > 0);
            let model = filled().map(|(_, sequence)| sequence).chain(sequences).next();
            let model = &model.cloned().map_or_else(|| Array::zeros(&[0], DType::Float64), Ok)?;
            let dtype = exact_dtype(filled().map(|(_, sequence)| sequence).chain([model]))?;
            let lengths =
                Array::from_iter(sequences.iter().map(|sequence| sequence.shape()[0] as u64));
            let segments = Segments::from_lengths(&*lengths.on(model.backend())?)?;
            let row = &model.shape()[1..];
            let values = Blank::like(model, Order::C)
                .shape(&[&[segments.rows()], row].concat())
                .dtype(dtype)
                .uncleared()?;
            let mut start = 0;
            for (nth, sequence) in filled() {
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
                (Segments::from_lengths(lengths)?.on(padded.backend())?, padded.shape());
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
            Ok(Self { values: padded.get(key![&occupied(&lengths, shape[1])?])?, segments })
        };
        run().during("Ragged.from_padded")
    }

    /// An array of shape `(len, longest, ...)`, with `fill` past the end of each sequence.
    pub fn to_padded<'a>(&self, fill: impl Into<Operand<'a>>) -> Result<Array> {
        let run = || {
            let fill = fill.into();
            fill.check_fits(self.values.dtype())?;
            let lengths = self.segments.lengths()?;
            let longest = lengths.greatest()? as usize;
            let shape = [&[self.len(), longest], &self.values.shape()[1..]].concat();
            let padded = Blank::like(&self.values, Order::C).shape(&shape).full(fill)?;
            padded.set(key![&occupied(&lengths, longest)?], &self.values)?;
            Ok(padded)
        };
        run().during("Ragged.to_padded")
    }

    /// The rows of all sequences.
    pub fn values(&self) -> &Array {
        &self.values
    }

    /// Which rows belong to which sequence.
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

    /// Other rows in sequences of the same lengths: the way to apply any function row for row.
    pub fn with_values(&self, values: Array) -> Result<Self> {
        Self::new(&values, &self.segments)
    }

    /// The sequences, ready to be reduced.
    pub fn group(&self) -> Grouped<'_> {
        self.segments.group(&self.values)
    }

    /// A view of one sequence. A negative number counts from the end.
    pub fn sequence(&self, nth: isize) -> Result<Array> {
        let [start, end] = self.bounds(Index::At(nth)).during("Ragged.getitem")?;
        self.values
            .get(key![start.item()?.get::<i64>() as isize..end.item()?.get::<i64>() as isize])
    }

    /// The sequences that a slice, 1-d positions or a mask pick. A slice of step 1 gives a view.
    pub fn select(&self, index: Index<'_>) -> Result<Self> {
        let run = || {
            let [starts, ends] = self.bounds(index)?;
            ensure!(
                starts.ndim() == 1,
                Index,
                "the key picks shape {}, but a batch has one axis",
                Tuple(starts.shape())
            );
            let segments = Segments::from_lengths(&subtract(&ends, &starts)?)?;
            if matches!(index, Index::Slice(slice) if slice.step == 1) {
                let first = if segments.is_empty() { 0 } else { starts.integer_at(0)? as isize };
                return Ok(Self {
                    values: self.values.get(key![first..first + segments.rows() as isize])?,
                    segments,
                });
            }
            let shifts = segments
                .broadcast(&subtract(&starts, &segments.plan_offsets().get(key![..-1])?)?)?;
            let rows = add(&shifts, &Array::count_up(shifts.backend(), segments.rows())?)?;
            Ok(Self { values: self.values.get(key![&rows])?, segments })
        };
        run().during("Ragged.getitem")
    }

    /// Keeps, within each sequence, the rows where a ragged mask is true.
    pub fn filter(&self, mask: &Self) -> Result<Self> {
        let run = || {
            let (dtype, shape) = (mask.values.dtype(), mask.values.shape());
            ensure!(
                dtype == DType::Bool && shape.len() == 1,
                Index,
                "a ragged mask needs one bool for each row, not {dtype} of shape {}",
                Tuple(shape)
            );
            self.check_same_lengths(mask)?;
            // Counting and selecting must see the same mask, whatever other threads do to it.
            let keep = mask.values.copy(Order::C)?;
            let segments =
                Segments::from_lengths(&self.segments.group(&keep).reduce(Reduction::Sum)?)?;
            Ok(Self { values: self.values.get(key![&keep])?, segments })
        };
        run().during("Ragged.getitem")
    }

    /// Fails, naming the first difference, unless both have sequences of the same lengths.
    pub fn check_same_lengths(&self, other: &Self) -> Result<()> {
        self.values.check_same_device(&other.values)?;
        let (ours, theirs) = (self.segments.plan_offsets(), other.segments.plan_offsets());
        if ours.may_share_memory(&theirs) {
            return Ok(());
        }
        ensure!(
            self.len() == other.len(),
            Value,
            "one batch has {} sequences and the other {}",
            self.len(),
            other.len()
        );
        let (ours, theirs) = (self.segments.lengths()?, other.segments.lengths()?);
        let Some(nth) = not_equal(&ours, &theirs)?.first_nonzero()? else { return Ok(()) };
        let (ours, theirs) = (ours.integer_at(nth)?, theirs.integer_at(nth)?);
        Err(error!(
            Value,
            "sequence {nth} has length {ours} in one batch and {theirs} in the other"
        ))
    }

    fn bounds(&self, index: Index<'_>) -> Result<[Array; 2]> {
        let offsets = self.segments.plan_offsets();
        Ok([offsets.get(key![..-1])?.get(&[index])?, offsets.get(key![1..])?.get(&[index])?])
    }
}

/// The promoted dtype of some arrays, except that integers stay integers: NumPy's `float64` for
/// `uint64` with a signed dtype would merge large values.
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

/// The mask of the places in a padded array that hold a row.
fn occupied(lengths: &Array, longest: usize) -> Result<Array> {
    less(&Array::count_up(lengths.backend(), longest)?, &lengths.get(key![.., Index::NewAxis])?)
}
