//! Orders points so that each node of the tree is one range of them.
//!
//! A range is sorted by Morton codes within its own bounding box, and splits where the highest
//! differing bit of its codes changes. Points that share a code get new codes within their own box,
//! so the resolution follows the data, and empty space costs nothing.

use std::ops::Range;

use raddle_core::{DType, Result, Sort, View};

use super::distance::{Coordinate, Matrix};
use super::tasks::map_in_parallel;
use crate::runtime::Ptr;
use crate::sort::{sort, sorter32, sorter64};
use crate::tuning::neighbors::{MAX_AXIS_BITS, MAX_UNSORTED_POINTS, SPARE_CODE_BITS};
use crate::{Cpu, num_threads};

/// A Morton code in the high half, and a point's number in the low half.
pub type Key = i64;

const CODE_BITS: u32 = 31;
/// After this many sorts in a row that left most points with one code, a range is split at a median.
/// Outliers at many scales would otherwise take one sort each.
const MAX_STALLS: u8 = 2;
const MEDIAN_SAMPLES: usize = 15;
/// The points in one task of a parallel sort.
const TASK_POINTS: usize = 8 << 10;

/// A range of keys that will become a node.
#[derive(Clone)]
pub struct Span {
    pub keys: Range<usize>,
    /// The length of the range that was last sorted, or zero if sorting cannot help.
    sorted_len: usize,
    stalls: u8,
}

impl Span {
    /// A whole cloud, whose codes are all zero.
    pub fn cloud(keys: Range<usize>) -> Self {
        let sorted_len = if keys.len() <= MAX_UNSORTED_POINTS { 0 } else { usize::MAX };
        Self { keys, sorted_len, stalls: 0 }
    }

    /// Splits in two, after sorting `keys` if they share a code. They are this span's, at least two.
    pub fn split<T: Coordinate>(
        mut self,
        points: Matrix<'_, T>,
        keys: &mut [Key],
        is_parallel: bool,
    ) -> Result<[Self; 2]> {
        let differing = |keys: &[Key]| (keys[0] ^ keys[keys.len() - 1]) >> 32;
        if differing(keys) == 0 && self.sorted_len > 0 {
            self.stalls =
                if keys.len() > self.sorted_len / 2 { self.stalls.saturating_add(1) } else { 0 };
            sort_by_codes(points, keys, self.stalls >= MAX_STALLS, is_parallel)?;
            self.sorted_len = if differing(keys) == 0 { 0 } else { keys.len() };
        }
        let middle = match differing(keys).checked_ilog2() {
            Some(bit) => keys.partition_point(|key| key >> (32 + bit) & 1 == 0),
            None => keys.len() / 2,
        };
        let (start, middle, end) = (self.keys.start, self.keys.start + middle, self.keys.end);
        Ok([start..middle, middle..end].map(|keys| Self { keys, ..self }))
    }
}

fn sort_by_codes<T: Coordinate>(
    points: Matrix<'_, T>,
    keys: &mut [Key],
    at_median: bool,
    is_parallel: bool,
) -> Result<()> {
    let is_parallel = is_parallel && num_threads() > 1 && keys.len() > TASK_POINTS;
    let extents = if is_parallel {
        let parts = map_in_parallel(keys.chunks(TASK_POINTS), |keys| Ok(extents(points, keys)))?;
        let join = |a: Vec<[f64; 2]>, b: Vec<[f64; 2]>| {
            a.iter().zip(b).map(|(a, b)| [a[0].min(b[0]), a[1].max(b[1])]).collect()
        };
        parts.into_iter().reduce(join).unwrap_or_default()
    } else {
        extents(points, keys)
    };
    let coder = match at_median {
        true => Coder::at_median(points, keys, &extents),
        false => Coder::morton(&extents, keys.len()),
    };
    if !is_parallel {
        coder.encode(points, keys);
        sorter64().sort_range(keys, 0..keys.len());
        return Ok(());
    }
    let unsorted = View::allocate(&Cpu, &[keys.len()], DType::Int64)?;
    let copy = |to: Ptr, from: Ptr, len: usize| {
        // SAFETY: both calls below pass a chunk of `keys`, and the same chunk of a private view.
        unsafe { to.copy_from(from, len * size_of::<Key>()) };
        Ok(())
    };
    map_in_parallel(keys.chunks_mut(TASK_POINTS).enumerate(), |(nth, keys)| {
        coder.encode(points, keys);
        copy(Ptr::first(&unsorted).nth::<Key>(nth * TASK_POINTS), Ptr::to(keys), keys.len())
    })?;
    let sorted = sort(&Sort { values: &unsorted, descending: false, gives_positions: false })?;
    map_in_parallel(keys.chunks_mut(TASK_POINTS).enumerate(), |(nth, keys)| {
        copy(Ptr::to_mut(keys), Ptr::first(&sorted).nth::<Key>(nth * TASK_POINTS), keys.len())
    })?;
    Ok(())
}

#[inline(always)]
pub fn id_of(key: Key) -> usize {
    key as u32 as usize
}

/// The least and the greatest coordinate on each axis.
fn extents<T: Coordinate>(points: Matrix<'_, T>, keys: &[Key]) -> Vec<[f64; 2]> {
    let mut extents = vec![[f64::INFINITY, f64::NEG_INFINITY]; points.width];
    // A chunk stays in the cache while each axis keeps its extent in registers.
    for keys in keys.chunks(32) {
        for (axis, extent) in extents.iter_mut().enumerate() {
            let values = keys.iter().map(|&key| points.at(id_of(key), axis).into());
            *extent = values.fold(*extent, |[low, high], x: f64| [low.lesser(x), high.greater(x)]);
        }
    }
    extents
}

enum Coder {
    Morton(Vec<AxisCoder>),
    /// The codes 0, 1 and 2 mean below, at and above `pivot`.
    Median {
        axis: usize,
        pivot: f64,
    },
}

/// Turns a coordinate into its bits of a Morton code.
struct AxisCoder {
    axis: usize,
    half_low: f64,
    scale: f64,
    /// The bits for each step along the axis.
    table: Vec<u32>,
}

/// Half of each extent's width, which cannot overflow.
fn half_widths(extents: &[[f64; 2]]) -> Vec<f64> {
    extents.iter().map(|[low, high]| 0.5 * high - 0.5 * low).collect()
}

fn widest(widths: &[f64]) -> usize {
    (0..widths.len()).fold(0, |best, axis| if widths[axis] > widths[best] { axis } else { best })
}

impl Coder {
    /// Gives each bit to the axis along which a cell is widest, so that cells are nearly cubes.
    fn morton(extents: &[[f64; 2]], len: usize) -> Self {
        let (whole, mut axes) = (half_widths(extents), Vec::<AxisCoder>::new());
        let mut widths = whole.clone();
        for bit in (0..CODE_BITS).rev().take((len.ilog2() + SPARE_CODE_BITS) as usize) {
            let axis = widest(&widths);
            let nth = axes.iter().position(|coder| coder.axis == axis).unwrap_or_else(|| {
                let (half_low, scale) = (0.5 * extents[axis][0], whole[axis].recip());
                axes.push(AxisCoder { axis, half_low, scale, table: vec![0] });
                axes.len() - 1
            });
            let coder = &mut axes[nth];
            if coder.table.len() >= len.min(1 << MAX_AXIS_BITS) {
                break;
            }
            coder.table = coder.table.iter().flat_map(|&code| [code, code | 1 << bit]).collect();
            coder.scale *= 2.0;
            widths[axis] *= 0.5;
        }
        Self::Morton(axes)
    }

    fn at_median<T: Coordinate>(points: Matrix<'_, T>, keys: &[Key], extents: &[[f64; 2]]) -> Self {
        let axis = widest(&half_widths(extents));
        let mut samples: [f64; MEDIAN_SAMPLES] = std::array::from_fn(|nth| {
            points.at(id_of(keys[nth * keys.len() / MEDIAN_SAMPLES]), axis).into()
        });
        samples.sort_unstable_by(f64::total_cmp);
        Self::Median { axis, pivot: samples[MEDIAN_SAMPLES / 2] }
    }

    fn encode<T: Coordinate>(&self, points: Matrix<'_, T>, keys: &mut [Key]) {
        for key in keys {
            let id = id_of(*key);
            let at = |axis| -> f64 { points.at(id, axis).into() };
            let code = match self {
                Self::Morton(axes) => axes.iter().fold(0, |code, coder| {
                    let step = ((0.5 * at(coder.axis) - coder.half_low) * coder.scale) as u32;
                    code | coder.table[(step as usize).min(coder.table.len() - 1)]
                }),
                &Self::Median { axis, pivot } => {
                    u32::from(at(axis) >= pivot) + u32::from(at(axis) > pivot)
                }
            };
            *key = Key::from(code) << 32 | id as Key;
        }
    }
}

/// Sorts ids, which are less than 2³¹.
#[inline]
pub fn sort_ids(ids: &mut [u32]) {
    if let len @ 2.. = ids.len() {
        // SAFETY: the two integer types have one layout, and the borrow is exclusive.
        let signed = unsafe { std::slice::from_raw_parts_mut(ids.as_mut_ptr().cast(), len) };
        sorter32().sort_range(signed, 0..len);
    }
}
