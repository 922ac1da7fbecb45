//! [`Lists`], the ids that one task finds, and their assembly into the result.

use raddle_core::{Boundaries, DType, NeighborSearch, Neighbors, Result, View};

use super::distance::Coordinate;
use super::rule::{Periodic, Rule};
use super::store::Store;
use crate::runtime::{Ptr, pool};
use crate::{Cpu, segments};

pub struct Lists {
    /// The row of each query that has a list, and the list's length.
    queries: Vec<[u32; 2]>,
    ids: Store<u32>,
    len: usize,
}

impl Lists {
    pub fn new(queries: usize, ids_each: usize) -> Result<Self> {
        let ids = Store::new(queries * ids_each)?;
        Ok(Self { queries: Vec::with_capacity(queries), ids, len: 0 })
    }

    /// Adds a query's list, and returns it to be filled.
    #[inline(always)]
    pub fn push(&mut self, query: usize, len: usize) -> Result<&mut [u32]> {
        self.ids.reserve(self.len, self.len + len)?;
        self.queries.push([query as u32, len as u32]);
        self.len += len;
        Ok(&mut self.ids[self.len - len..self.len])
    }
}

/// Puts the lists in the order of their queries. No query has more than one.
pub fn assemble<T: Coordinate>(
    plan: &NeighborSearch<'_>,
    rule: &Rule<'_, T>,
    found: &[Lists],
) -> Result<Neighbors> {
    let (count, dimension) = (rule.queries.rows, plan.dimension());
    let lengths = View::allocate(&Cpu, &[count], DType::UInt32)?;
    // SAFETY: the view is new, and has this many elements.
    unsafe { Ptr::first(&lengths).span::<u32>(count).write_bytes(0, count) };
    pool::run(found.len(), &|task| {
        let lengths = Ptr::first(&lengths);
        for &[query, len] in &found[task].queries {
            assert!((query as usize) < count);
            // SAFETY: the element exists, and belongs to this list alone.
            unsafe { lengths.set(query as usize, len) };
        }
    });
    let lists = segments::plan(Boundaries::Lengths(&lengths))?.expect("the lengths are valid");
    let (pairs, offsets) = (lists.rows(), segments::offsets(&lists));
    let allocate = |shape: &[usize], dtype| {
        View::allocate(&Cpu, shape, dtype).map_err(|_| plan.too_large(pairs as u64, true))
    };
    let rows = allocate(&[pairs], DType::Int64)?;
    let gives_shifts = plan.images.is_some_and(|images| images.gives_shifts);
    let shifts = gives_shifts.then(|| allocate(&[pairs, dimension], DType::Int32)).transpose()?;

    pool::run(found.len(), &|task| {
        let (Lists { queries, ids, .. }, rows) = (&found[task], Ptr::first(&rows));
        let (shifts, mut rest) = (shifts.as_ref().map(Ptr::first), &ids[..]);
        for (nth, &[query, len]) in queries.iter().enumerate() {
            // The lists of neighbouring queries lie far apart in the result.
            if let Some(&[later, len]) = queries.get(nth + 4) {
                let (start, len) = (offsets[later as usize] as usize, len.min(64) as usize);
                rows.nth::<i64>(start).prefetch_range(8 * len);
                shifts.inspect(|to| {
                    to.nth::<i32>(start * dimension).prefetch_range(4 * dimension * len)
                });
            }
            let ids = rest.split_off(..len as usize).expect("the list was pushed");
            let (query, start) = (query as usize, offsets[query as usize] as usize);
            assert!(start + ids.len() == offsets[query + 1] as usize);
            // SAFETY: the view is new, and this is the query's own segment of it.
            let rows = unsafe { part::<i64>(rows, start, ids.len()) };
            let Some(periodic) = &rule.periodic else {
                rows.iter_mut().zip(ids).for_each(|(row, &id)| *row = id.into());
                continue;
            };
            let images = periodic.rows;
            rows.iter_mut().zip(ids).for_each(|(row, &id)| *row = images.at(id as usize, 0));
            if let Some(shifts) = shifts {
                // SAFETY: as for `rows`.
                let shifts = unsafe { part(shifts, start * dimension, ids.len() * dimension) };
                write_shifts(periodic, query, ids, shifts);
            }
        }
    });
    Ok(Neighbors { lists, rows, shifts })
}

/// # Safety
/// These elements must exist and be aligned, and nothing else may use them meanwhile.
#[inline(always)]
unsafe fn part<'a, E>(first: Ptr, start: usize, len: usize) -> &'a mut [E] {
    // SAFETY: the requirements are the same.
    unsafe { std::slice::from_raw_parts_mut(first.nth::<E>(start).span(len), len) }
}

#[inline(always)]
fn write_shifts<T: Coordinate>(
    periodic: &Periodic<'_, T>,
    query: usize,
    ids: &[u32],
    out: &mut [i32],
) {
    let shifts = periodic.shifts;
    if shifts.width == 3 {
        let own = |axis| periodic.query_shifts.at(query, axis);
        let [x, y, z] = [own(0), own(1), own(2)];
        for (out, &id) in out.as_chunks_mut::<3>().0.iter_mut().zip(ids) {
            let at = |axis| shifts.at(id as usize, axis);
            *out = [at(0).wrapping_sub(x), at(1).wrapping_sub(y), at(2).wrapping_sub(z)];
        }
        return;
    }
    for (out, &id) in out.chunks_exact_mut(shifts.width).zip(ids) {
        for (axis, out) in out.iter_mut().enumerate() {
            *out = periodic.shift(query, id as usize, axis);
        }
    }
}
