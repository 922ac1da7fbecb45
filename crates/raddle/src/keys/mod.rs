//! [`KeyGroups`]: groups of rows that have equal keys, in ascending order of key.
//!
//! `ranks.rs` groups by one column. Several columns are first combined into one column of integers
//! with the same order, by `combine.rs`. On a GPU, `string_codes.rs` does the same for strings.

mod combine;
mod ranks;
mod string_codes;

use raddle_core::{DType, During, Kind, MapOp, Result, Tuple, ensure};

use self::ranks::Ranks;
use crate::array::Array;
use crate::elementwise::{equal, if_else};
use crate::ragged::Ragged;
use crate::segments::{Segments, UnsortedIds};

/// A key for each row.
#[derive(Clone, Debug)]
pub enum KeyColumn {
    /// A vector of integers, floats or bools. All NaNs are one key, which comes last, and the two
    /// zeros are one key.
    Numbers(Array),
    /// Lists of `uint8`, which are ordered byte by byte. For UTF-8 that is the order of code points.
    Strings(Ragged),
}

impl KeyColumn {
    fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.size(),
            Self::Strings(strings) => strings.len(),
        }
    }

    fn elements(&self) -> &Array {
        match self {
            Self::Numbers(numbers) => numbers,
            Self::Strings(strings) => strings.values(),
        }
    }

    /// Checks the column, which is number `nth`, and returns it with contiguous elements.
    fn checked(&self, nth: usize) -> Result<Self> {
        let (elements, dtype) = (self.elements(), self.elements().dtype());
        let shape = Tuple(elements.shape());
        match self {
            Self::Numbers(_) => {
                ensure!(
                    elements.ndim() == 1,
                    Value,
                    "column {nth} must be 1-d, not of shape {shape}; pass each column as an argument"
                );
                ensure!(
                    dtype.kind() != Kind::Complex,
                    Type,
                    "column {nth} is {dtype}, which has no order; pass its real and imag as two columns"
                );
                // A cast turns every true byte into 1, even in memory that another library wrote.
                let numbers = match dtype {
                    DType::Bool => elements.contiguous_as(DType::UInt8)?.view_as(dtype)?,
                    _ => elements.contiguous_as(dtype)?.into_owned(),
                };
                Ok(Self::Numbers(numbers))
            }
            Self::Strings(strings) => {
                ensure!(
                    dtype == DType::UInt8 && elements.ndim() == 1,
                    Type,
                    "column {nth} has lists over {dtype} of shape {shape}, but a string is a list of uint8"
                );
                Ok(Self::Strings(strings.with_values(elements.contiguous_as(dtype)?.into_owned())?))
            }
        }
    }

    /// Copies the keys of `rows`, which are in bounds.
    fn take(&self, rows: &Array) -> Result<Self> {
        Ok(match self {
            Self::Numbers(numbers) => Self::Numbers(numbers.get_in_bounds(rows)?),
            Self::Strings(strings) => Self::Strings(strings.select(rows.into())?),
        })
    }

    /// Gives every zero and NaN the same bits, so that it does not matter which row a key came from.
    fn canonical(self) -> Result<Self> {
        match self {
            Self::Numbers(keys) if keys.dtype().is_inexact() => {
                let keys = if_else(&equal(&keys, 0)?, 0, &keys)?;
                if_else(&keys.apply(MapOp::IsNan)?, f64::NAN, &keys).map(Self::Numbers)
            }
            exact => Ok(exact),
        }
    }
}

/// Groups whose rows may not have been sorted yet.
#[derive(Clone, Debug)]
pub enum Groups {
    /// The rows are sorted by group.
    Planned(Segments),
    /// Each row has the id of its group, which is all that a sum needs.
    Unsorted(UnsortedIds),
}

impl Groups {
    /// Sorts the rows by group, unless they are already.
    pub fn into_segments(self) -> Result<Segments> {
        match self {
            Self::Planned(segments) => Ok(segments),
            Self::Unsorted(ids) => ids.to_segments(),
        }
    }
}

/// A group for each distinct key. Rows keep their order within a group.
///
/// ```
/// use raddle::{Array, KeyColumn, KeyGroups};
///
/// let found = KeyGroups::new(&[KeyColumn::Numbers(Array::from_iter([70, -5, 70]))])?;
/// assert_eq!(found.groups.into_segments()?.ids()?.to_vec::<i64>()?, [1, 0, 1]);
/// # Ok::<(), raddle::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct KeyGroups {
    /// The groups, in ascending order of the first column, then of the second, and so on.
    pub groups: Groups,
    /// For each column, the key of each group.
    pub keys: Vec<KeyColumn>,
}

impl KeyGroups {
    /// Groups rows by one or more columns, which have one length and are on one device.
    pub fn new(columns: &[KeyColumn]) -> Result<Self> {
        let run = || {
            ensure!(!columns.is_empty(), Type, "at least one column of keys is needed");
            let columns = columns.iter().enumerate().map(|(nth, column)| column.checked(nth));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            for (nth, column) in columns.iter().enumerate() {
                let (len, rows) = (column.len(), columns[0].len());
                ensure!(len == rows, Value, "column {nth} has {len} rows, but column 0 has {rows}");
                columns[0].elements().check_same_device(column.elements())?;
            }
            let (ranks, keys) = match &columns[..] {
                [column] => {
                    let ranks = Ranks::of(column)?;
                    let keys = ranks.distinct_keys(column)?;
                    (ranks, vec![keys])
                }
                several => {
                    let ranks = Ranks::of_integers(combine::codes(several)?)?;
                    let rows = ranks.representatives()?;
                    (ranks, several.iter().map(|column| column.take(&rows)).collect::<Result<_>>()?)
                }
            };
            let keys = keys.into_iter().map(KeyColumn::canonical).collect::<Result<_>>()?;
            Ok(Self { groups: ranks.into_groups()?, keys })
        };
        run().during("Segments.from_keys")
    }
}
