//! Ranks the rows of one column by their keys, where equal keys share a rank.
//!
//! The CPU finds the distinct keys with a table, and sorts only those. All rows are sorted instead
//! on a GPU, and on the CPU if they look sorted already or most keys are distinct.

use raddle_core::{DType, Device, Result};
use raddle_cpu::{KeySlots, Strings, number_slots};

use super::{Groups, KeyColumn, string_codes};
use crate::array::{Array, Blank, Order};
use crate::elementwise::{greater, subtract};
use crate::key;
use crate::manipulation::concat;
use crate::ragged::Ragged;
use crate::segments::{Segments, UnsortedIds};

pub enum Ranks {
    Hashed {
        /// The rank of each row, as `int32`.
        ids: Array,
        /// For each rank, one of its rows.
        rows: Array,
        /// The key of each rank.
        keys: KeyColumn,
    },
    Sorted {
        /// The row numbers, sorted stably by key.
        order: Array,
        /// Whether each position of `order` is the first of its rank.
        is_first: Array,
        /// Those first positions.
        starts: Array,
        /// The keys in that order, if they are numbers.
        sorted: Option<Array>,
    },
}

impl Ranks {
    /// Ranks a column whose elements are contiguous.
    pub fn of(column: &KeyColumn) -> Result<Self> {
        let slots = match column {
            _ if column.elements().device() != Device::Cpu => None,
            KeyColumn::Numbers(numbers) => number_slots(&numbers.view)?,
            KeyColumn::Strings(strings) => on_cpu(strings).slots()?,
        };
        let hashed = slots.map(|slots| Self::from_slots(column, slots)).transpose()?;
        hashed.flatten().map_or_else(|| Self::by_sorting(column), Ok)
    }

    pub fn of_integers(integers: Array) -> Result<Self> {
        Self::of(&KeyColumn::Numbers(integers))
    }

    /// Ranks the keys, given each row's slot in a hash table. Returns `None` after a hash collision,
    /// in which two different strings got the same slot.
    fn from_slots(column: &KeyColumn, slots: KeySlots) -> Result<Option<Self>> {
        let (slots, table) = (Array::owning(slots.slots), Array::owning(slots.owners));
        let used = table.flatnonzero()?;
        let rows = subtract(&table.get_in_bounds(&used)?, 1)?;
        let distinct = column.take(&rows)?;
        let order = match &distinct {
            KeyColumn::Numbers(numbers) => numbers.argsort(0, false)?,
            KeyColumn::Strings(strings) => Array::owning(on_cpu(strings).argsort()?.0),
        };
        // The table is reused, for the rank of each slot.
        let ranks = Array::arange_on(table.backend(), order.size())?.into_dtype(DType::Int32)?;
        table.set_in_bounds(&used.get_in_bounds(&order)?, &ranks)?;
        let (ids, keys) = (table.get_in_bounds(&slots)?, distinct.take(&order)?);
        if let (KeyColumn::Strings(all), KeyColumn::Strings(distinct)) = (column, &keys)
            && !on_cpu(all).all_equal(on_cpu(distinct), &ids.view)?
        {
            return Ok(None);
        }
        Ok(Some(Self::Hashed { ids, rows: rows.get_in_bounds(&order)?, keys }))
    }

    fn by_sorting(column: &KeyColumn) -> Result<Self> {
        let (order, is_first, sorted) = match column {
            KeyColumn::Numbers(numbers) => {
                let (order, sorted, is_first) = numbers.unique(true).sorted_runs()?;
                (order, is_first, Some(sorted))
            }
            KeyColumn::Strings(strings) if strings.values().device() == Device::Cpu => {
                let (order, is_first) = on_cpu(strings).argsort()?;
                (Array::owning(order), Array::owning(is_first), None)
            }
            KeyColumn::Strings(strings) => {
                let (order, _, is_first) =
                    string_codes::codes(strings)?.unique(true).sorted_runs()?;
                (order, is_first, None)
            }
        };
        Ok(Self::Sorted { starts: is_first.flatnonzero()?, order, is_first, sorted })
    }

    /// The number of distinct keys.
    pub fn count(&self) -> usize {
        match self {
            Self::Hashed { rows, .. } => rows.size(),
            Self::Sorted { starts, .. } => starts.size(),
        }
    }

    /// Returns the rank of each row, as `int64` in new memory.
    pub fn ids(&self) -> Result<Array> {
        match self {
            Self::Hashed { ids, .. } => ids.astype(DType::Int64, Order::C),
            Self::Sorted { order, is_first, .. } => {
                let ranks = subtract(&is_first.cumulative_sum(None, None, false)?, 1)?;
                let ids = Blank::like(order, Order::C).uninitialized()?;
                ids.set_in_bounds(order, &ranks).map(|()| ids)
            }
        }
    }

    /// Returns a row for each rank. Which of a rank's rows it is may differ from run to run.
    pub fn representatives(&self) -> Result<Array> {
        match self {
            Self::Hashed { rows, .. } => Ok(rows.clone()),
            Self::Sorted { order, starts, .. } => order.get_in_bounds(starts),
        }
    }

    /// Returns the key of each rank. `column` is the one that was ranked.
    pub fn distinct_keys(&self, column: &KeyColumn) -> Result<KeyColumn> {
        match self {
            Self::Hashed { keys, .. } => Ok(keys.clone()),
            Self::Sorted { sorted: Some(sorted), starts, .. } => {
                sorted.get_in_bounds(starts).map(KeyColumn::Numbers)
            }
            Self::Sorted { .. } => column.take(&self.representatives()?),
        }
    }

    pub fn into_groups(self) -> Result<Groups> {
        let count = self.count();
        match self {
            Self::Hashed { ids, .. } => Ok(Groups::Unsorted(UnsortedIds::from_private(ids, count))),
            Self::Sorted { order, starts, .. } => {
                let end = Blank::like(&starts, Order::C).shape(&[1]).full(order.size() as u64)?;
                let segments = Segments::from_offsets(&concat(&[&starts, &end], Some(0))?)?;
                let descends = greater(&order.get(key![..-1])?, &order.get(key![1..])?)?;
                let is_moved = descends.whole().any()?.item()?.get::<bool>();
                Ok(Groups::Planned(if is_moved { segments.with_order(order) } else { segments }))
            }
        }
    }
}

fn on_cpu(strings: &Ragged) -> Strings<'_> {
    Strings::new(&strings.values().view, strings.segments().plan())
}
