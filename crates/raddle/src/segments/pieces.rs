//! Cuts long groups into pieces, so that a GPU can run one group on many multiprocessors.

use std::sync::Mutex;

use raddle_core::{Device, IndexMode, MapOp, Result};

use super::Segments;
use crate::array::Array;
use crate::elementwise::{add, greater, map};

/// The groups that exceed some length, and their pieces.
#[derive(Clone, Debug)]
pub struct Pieces {
    /// The numbers of the long groups, ascending, as `int64`.
    pub long_groups: Array,
    /// One segment for each long group, with a row for each of its pieces.
    pub segments: Segments,
    /// For each piece, the position of its group in `long_groups`, as `int64`.
    pub owners: Array,
}

/// The pieces for each device, greatest whole length, and length of a piece.
pub(super) type PiecesCache = Mutex<Vec<((Device, u32, u32), Option<Pieces>)>>;

impl Segments {
    /// Cuts each group of more than `longest` rows into pieces of `piece_rows`, counted from its
    /// start. Returns `None` if no group is that long. The result is cached.
    pub fn pieces(&self, longest: u32, piece_rows: u32) -> Result<Option<Pieces>> {
        if self.plan.longest_bound() <= longest as usize {
            return Ok(None);
        }
        // Waiting for the lock could hang a forked child, and skipping the cache only costs time.
        let (key, cache) = ((self.device(), longest, piece_rows), || self.pieces.try_lock().ok());
        let known = cache().and_then(|all| all.iter().find(|(own, _)| *own == key).cloned());
        if let Some((_, pieces)) = known {
            return Ok(pieces);
        }
        let pieces = self.cut(longest.into(), piece_rows.max(1).into())?;
        if let Some(mut all) = cache() {
            all.push((key, pieces.clone()));
        }
        Ok(pieces)
    }

    fn cut(&self, longest: i64, piece_rows: i64) -> Result<Option<Pieces>> {
        let lengths = self.lengths()?;
        let long_groups = greater(&lengths, longest)?.flatnonzero()?;
        if long_groups.size() == 0 {
            return Ok(None);
        }
        let lengths = lengths.take(&long_groups, None, IndexMode::Clip)?;
        let rounded_up = add(&lengths, piece_rows - 1)?;
        let counts = map(MapOp::FloorDivide, &[(&rounded_up).into(), piece_rows.into()])?;
        let segments = Self::from_lengths(&counts)?;
        Ok(Some(Pieces { long_groups, owners: segments.ids()?, segments }))
    }
}
