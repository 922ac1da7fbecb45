//! Writes one output row for each row of each segment.

use raddle_core::{Result, SegmentRows, View, error};

use super::rows::Rows;
use super::schedule::for_shares;
use super::terms::Terms;
use crate::elementwise::kernels::Cast;
use crate::elementwise::{Grid, copy_grid};
use crate::runtime::stream::{self, Stream};
use crate::runtime::{Ptr, memory};
use crate::select::{IndexReader, Pass, RowKernel, Write};
use crate::walk::Axis;

pub fn spread(source: &SegmentRows<'_>, places: Option<&View>, out: &View) -> Result<()> {
    let (rows, size) = (Rows::new(source), out.dtype().size());
    assert!(out.is_c_contiguous() && out.shape() == [rows.count(), rows.width] && out.size() > 0);
    assert!(
        source.term != raddle_core::Term::Value
            && places.is_none_or(|all| all.shape() == [rows.count()])
    );
    let whole = Grid::packed(Ptr::first(out), rows.width, size);
    let places =
        places.map(|places| IndexReader::new(places, places.shape(), rows.count(), whole.row));
    let (cast, write) = (Cast::if_needed(source.accumulator, out.dtype()), Write::new(out, 0));

    for_shares(&rows, source.segments, &|share| {
        let mut terms = Terms::new(source, &rows, share.columns.clone())?;
        let (width, to) =
            (share.columns.len(), Grid { start: whole.at(0, share.columns.start), ..whole });
        let scratch = memory::allocate(terms.capacity() * (8 + width * size), false)?;
        let (offsets, narrowed) =
            (Ptr::start(&scratch), Ptr::start(&scratch).nth::<i64>(terms.capacity()));
        let stream =
            (width == rows.width && stream::is_worthwhile(out.size() * size)).then(Stream::new);
        share.for_batches(terms.batch_rows(), usize::MAX >> 1, &mut |runs| {
            let range = runs.rows();
            if range.is_empty() {
                return Ok(());
            }
            let mut from = Grid::packed(terms.evaluate(&runs)?.0, width, size);
            if let Some(cast) = cast {
                // SAFETY: a term's results are packed, and the scratch has room for a batch.
                unsafe { cast.run(narrowed, from.start, range.len() * width) };
                from.start = narrowed;
            }
            let first = Grid { start: to.at(range.start, 0), ..to };
            // SAFETY: the batch's own rows of the output, or rows whose places have been checked.
            unsafe {
                match (&places, &stream) {
                    (Some(places), _) if !places.offsets(range.clone(), offsets, false) => {
                        return Err(error!(Index, "a row's place is outside the output"));
                    }
                    (Some(_), _) => write.run(&Pass {
                        indexed: to.start,
                        offsets,
                        rows: range.len(),
                        plain: from.start,
                        step: from.row,
                        places: None,
                        runs: Axis::UNIT,
                        run_len: width,
                        prefetches: true,
                    }),
                    (None, Some(stream)) => {
                        stream.copy(first.start, from.start, range.len() * width * size)
                    }
                    (None, None) if width == rows.width => {
                        first.start.copy_from(from.start, range.len() * width * size)
                    }
                    (None, None) => copy_grid(size, first, from, range.len(), width),
                }
            }
            Ok(())
        })
    })
}
