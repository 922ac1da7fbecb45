//! Turns a reduction's mask, NaNs and weights into operands that the primitives take.

use raddle_core::Result;

use super::Segments;
use super::mask::KeptRows;
use super::operands::{SegmentOperands, checked_operands};
use super::split::{RowArrays, Split};

/// The checked operands of a reduction, and how they were made from the caller's arrays.
pub(super) struct Prepared {
    pub operands: SegmentOperands,
    /// The rows that a mask kept, if there was one. `operands` then covers only those rows.
    pub kept: Option<KeptRows>,
    /// How the rows were split, if they were. The other fields then describe their parts.
    pub split: Option<Split>,
}

impl Prepared {
    #[inline]
    pub fn new(segments: &Segments, arrays: RowArrays<'_>, skips_nan: bool) -> Result<Self> {
        let Some(split) = Split::new(segments, arrays, skips_nan) else {
            return Self::of_whole_rows(segments, arrays);
        };
        let parts = split.with_parts(segments, arrays, skips_nan, Self::of_whole_rows)?;
        Ok(Self { split: Some(split), ..parts })
    }

    #[inline]
    fn of_whole_rows(segments: &Segments, arrays: RowArrays<'_>) -> Result<Self> {
        let RowArrays { values, indices, weights, mask } = arrays;
        let Some(mask) = mask else {
            let operands = SegmentOperands::new(segments, values, indices, weights)?;
            return Ok(Self { operands, kept: None, split: None });
        };
        let indices = checked_operands(segments, values, indices, weights)?;
        let kept = KeptRows::new(segments, mask, values)?;
        let indices = indices.map_or_else(|| Ok(kept.rows.clone()), |all| kept.select(&all))?;
        let weights = weights.map(|all| kept.select(all)).transpose()?;
        let operands =
            SegmentOperands::new(&kept.segments, values, Some(&indices), weights.as_ref())?;
        Ok(Self { operands, kept: Some(kept), split: None })
    }
}
