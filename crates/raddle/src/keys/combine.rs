//! Combines several columns of keys into one `int64` for each row, with the same order.
//!
//! Each column becomes a digit of a mixed-radix number. When the next digit would overflow, the
//! number so far is replaced by its rank.

use raddle_core::{DType, MapOp, Result, error};

use super::KeyColumn;
use super::ranks::Ranks;
use crate::array::{Array, Order};
use crate::elementwise::map_into;

/// Integers that span at most this many values serve as digits without being ranked.
const MAX_UNRANKED_SPAN: i128 = 1 << 31;

/// Private `int64` values from zero up to `base`, which is excluded.
pub struct Digits {
    pub values: Array,
    pub base: i64,
}

impl Digits {
    pub fn ranked(column: &KeyColumn) -> Result<Self> {
        let ranks = Ranks::of(column)?;
        Ok(Self { values: ranks.ids()?, base: ranks.count() as i64 })
    }

    fn of(column: &KeyColumn) -> Result<Self> {
        if let KeyColumn::Numbers(numbers) = column
            && !numbers.dtype().is_inexact()
            && numbers.size() > 0
        {
            // A `uint64` may wrap in this cast, and then its order is lost.
            let values = numbers.astype(DType::Int64, Order::C)?;
            let least = values.whole().min()?.item()?.get::<i64>();
            let greatest = values.whole().max()?.item()?.get::<i64>();
            let keeps_order = numbers.dtype() != DType::UInt64 || (least < 0) == (greatest < 0);
            if keeps_order && i128::from(greatest) - i128::from(least) < MAX_UNRANKED_SPAN {
                map_into(MapOp::Subtract, &[(&values).into(), least.into()], &values)?;
                return Ok(Self { values, base: greatest - least + 1 });
            }
        }
        Self::ranked(column)
    }

    /// Appends a less significant digit.
    pub fn followed_by(self, next: &Self) -> Result<Self> {
        let Self { values, base } = match self.base.checked_mul(next.base) {
            Some(_) => self,
            None => Self::ranked(&KeyColumn::Numbers(self.values))?,
        };
        let combined = base.checked_mul(next.base).ok_or_else(|| {
            error!(Value, "{base} keys and {} keys have more than 2**63 combinations", next.base)
        })?;
        map_into(MapOp::Multiply, &[(&values).into(), next.base.into()], &values)?;
        map_into(MapOp::Add, &[(&values).into(), (&next.values).into()], &values)?;
        Ok(Self { values, base: combined })
    }
}

/// `columns` is not empty.
pub fn codes(columns: &[KeyColumn]) -> Result<Array> {
    let append = |digits: Digits, column| digits.followed_by(&Digits::of(column)?);
    Ok(columns[1..].iter().try_fold(Digits::of(&columns[0])?, append)?.values)
}
