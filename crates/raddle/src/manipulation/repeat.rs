//! New arrays that are put together from others.

use std::borrow::Cow;

use raddle_core::{
    DType, Device, During, Index, IndexMode, Layout, Result, Shape, Tuple, checked_size, ensure,
    error,
};

use crate::array::{along, resolve_axis};
use crate::{
    Array, Blank, Order, Segments, Slice, add, greater_equal, if_else, key, less_equal, promote_all,
};

/// Joins arrays along an axis that they have, or joins them flattened.
pub fn concat(arrays: &[&Array], axis: Option<isize>) -> Result<Array> {
    let run = || {
        let Some(axis) = axis else {
            let flat = arrays.iter().map(|array| array.flat()).collect::<Result<Vec<_>>>()?;
            return concat(&flat.iter().map(AsRef::as_ref).collect::<Vec<_>>(), Some(0));
        };
        let first = *arrays.first().ok_or_else(|| error!(Value, "there are no arrays to join"))?;
        ensure!(first.ndim() > 0, Value, "0-d arrays have no axis to join along; use stack");
        let axis = resolve_axis(axis, first.ndim())?;
        let (mut shape, dtype) = (
            Shape::from_slice(first.shape()),
            promote_all(arrays.iter().map(|array| array.dtype())),
        );
        shape[axis] = 0;
        for (nth, array) in arrays.iter().enumerate() {
            let agrees = |own: usize| own == axis || array.shape()[own] == shape[own];
            ensure!(
                array.ndim() == first.ndim() && (0..first.ndim()).all(agrees),
                Value,
                "array {nth} has shape {} and the first {}, but they may differ only along axis {axis}",
                Tuple(array.shape()),
                Tuple(first.shape())
            );
            shape[axis] = shape[axis].saturating_add(array.shape()[axis]);
        }
        let (joined, mut start) =
            (Blank::like(first, Order::C).shape(&shape).dtype(dtype).uncleared()?, 0);
        for array in arrays {
            let end = start + array.shape()[axis] as isize;
            joined.set(&along(axis, start..end), *array)?;
            start = end;
        }
        Ok(joined)
    };
    run().during("concat")
}

/// Joins arrays of one shape along a new axis.
pub fn stack(arrays: &[&Array], axis: isize) -> Result<Array> {
    let run = || {
        if let Some(nth) = arrays.iter().position(|array| array.shape() != arrays[0].shape()) {
            return Err(error!(
                Value,
                "array {nth} has shape {}, but the first has {}",
                Tuple(arrays[nth].shape()),
                Tuple(arrays[0].shape())
            ));
        }
        let slices =
            arrays.iter().map(|array| array.expand_dims(&[axis])).collect::<Result<Vec<_>>>()?;
        concat(&slices.iter().collect::<Vec<_>>(), Some(axis))
    };
    run().during("stack")
}

impl Array {
    /// A matrix of zeros, with ones on the diagonal that lies `diagonal` above the main one.
    pub fn eye(
        shape: [usize; 2],
        diagonal: isize,
        dtype: DType,
        device: Option<Device>,
    ) -> Result<Self> {
        let run = || {
            let blank = Blank::new(&shape, dtype);
            let matrix = device.map_or(blank.clone(), |device| blank.device(device)).zeros()?;
            let corner = matrix.get(key![diagonal.saturating_neg().max(0).., diagonal.max(0)..])?;
            let ones = [(corner.shape()[0].min(corner.shape()[1]), corner.strides().iter().sum())];
            corner
                .with_layout(Layout::from_axes(ones, corner.layout().offset()))?
                .fill(true)
                .map(|()| matrix)
        };
        run().during("eye")
    }

    /// A copy with zeros above that diagonal of the last two axes.
    pub fn tril(&self, diagonal: isize) -> Result<Self> {
        self.triangle(diagonal, true).during("tril")
    }

    /// A copy with zeros below that diagonal of the last two axes.
    pub fn triu(&self, diagonal: isize) -> Result<Self> {
        self.triangle(diagonal, false).during("triu")
    }

    fn triangle(&self, diagonal: isize, is_lower: bool) -> Result<Self> {
        let (rows, columns) = match *self.shape() {
            [] => return Err(error!(Value, "a 0-d array has no diagonal")),
            [len] => (len, len),
            [.., rows, columns] => (rows, columns),
        };
        let diagonal = diagonal.clamp(-(rows as isize), columns as isize) as i64;
        let edge =
            add(&Self::count_up(self.backend(), rows)?, diagonal)?.get(key![.., Index::NewAxis])?;
        let columns = Self::count_up(self.backend(), columns)?;
        if_else(
            &if is_lower { less_equal(&columns, &edge)? } else { greater_equal(&columns, &edge)? },
            self,
            false,
        )
    }

    /// Each element along `axis`, or of the flattened array, as often as `counts` says for it.
    pub fn repeat(&self, counts: &Self, axis: Option<isize>) -> Result<Self> {
        let run = || {
            let x =
                if axis.is_none() || self.ndim() == 0 { self.flat()? } else { Cow::Borrowed(self) };
            let axis = resolve_axis(axis.unwrap_or(0), x.ndim())?;
            let (len, dtype) = (x.shape()[axis], counts.dtype());
            ensure!(
                !dtype.is_inexact() || counts.size() == 0,
                Type,
                "repeats must be integers, not {dtype}"
            );
            ensure!(
                counts.layout().broadcasts_to(&[len]),
                Value,
                "repeats has shape {}, but the axis has length {len}",
                Tuple(counts.shape())
            );
            let counts = counts.as_integers()?.flat()?.into_owned();
            if counts.size() != 1 {
                let groups = Segments::from_lengths(&counts)?;
                return if axis == 0 {
                    groups.broadcast(&x)
                } else {
                    x.take(&groups.on(x.backend())?.ids()?, Some(axis as isize), IndexMode::Clip)
                };
            }
            let count = if len == 0 { 0 } else { counts.integer_at(0)? };
            ensure!(count >= 0, Value, "repeats is {count}, but must be at least 0");
            let mut times = vec![[1, 1]; x.ndim()];
            times[axis][1] = count as usize;
            x.repeated(&times)
        };
        run().during("repeat")
    }

    /// The whole array, this many times along each of the last axes.
    pub fn tile(&self, counts: &[usize]) -> Result<Self> {
        let ndim = self.ndim().max(counts.len());
        let padded = |lens: &[usize]| [&vec![1; ndim - lens.len()], lens].concat();
        let times: Vec<_> = padded(counts).into_iter().map(|count| [count, 1]).collect();
        self.reshape_to(&padded(self.shape()), Order::C, None)
            .and_then(|x| x.repeated(&times))
            .during("tile")
    }

    /// For each axis: how often it is repeated whole, and how often each element is.
    fn repeated(&self, times: &[[usize; 2]]) -> Result<Self> {
        let axes = || self.layout().axes().zip(times);
        let shape: Shape = axes()
            .map(|((len, _), [whole, each])| len.saturating_mul(*whole).saturating_mul(*each))
            .collect();
        if checked_size(&shape, self.dtype())? == 0 {
            return Blank::like(self, Order::C).shape(&shape).uncleared();
        }
        let stretched = axes()
            .flat_map(|(axis, &[whole, each])| [(whole, 0), axis, (each, 0)])
            .filter(|&(len, _)| len != 1);
        let copy = self
            .with_layout(Layout::from_axes(stretched, self.layout().offset()))?
            .copy(Order::C)?;
        Ok(Self::owning(copy.reshape_to(&shape, Order::C, None)?.view))
    }

    /// A copy that is shifted round along `axes`, or along the flattened array. A single shift or
    /// axis goes with all of the other kind.
    pub fn roll(&self, shifts: &[isize], axes: Option<&[isize]>) -> Result<Self> {
        let run = || {
            let Some(axes) = axes else {
                let flat = self.flat()?.roll(shifts, Some(&[0]))?;
                return Ok(Self::owning(flat.reshape_to(self.shape(), Order::C, None)?.view));
            };
            let count =
                raddle_core::broadcast_shapes([&[shifts.len()][..], &[axes.len()]].into_iter())?[0];
            let mut moves = vec![0; self.ndim()];
            for (shift, &axis) in shifts.iter().cycle().zip(axes.iter().cycle()).take(count) {
                let axis = resolve_axis(axis, self.ndim())?;
                let len = self.shape()[axis].max(1) as i128;
                moves[axis] = (moves[axis] as i128 + *shift as i128).rem_euclid(len) as isize;
            }
            let rolled = Blank::like(self, Order::Keep).uncleared()?;
            copy_rolled(self, &rolled, &moves).map(|()| rolled)
        };
        run().during("roll")
    }
}

/// Each axis that moves splits the copy in two.
fn copy_rolled(from: &Array, to: &Array, moves: &[isize]) -> Result<()> {
    let Some(axis) = moves.iter().rposition(|&shift| shift != 0).filter(|_| to.size() > 0) else {
        return to.fill(from);
    };
    let shift = moves[axis];
    let halves: [(Slice, Slice); 2] = [
        (Slice::stepped(..-shift, 1), Slice::stepped(shift.., 1)),
        (Slice::stepped(-shift.., 1), Slice::stepped(..shift, 1)),
    ];
    halves.into_iter().try_for_each(|(source, target)| {
        copy_rolled(
            &from.get(&along(axis, source))?,
            &to.get(&along(axis, target))?,
            &moves[..axis],
        )
    })
}
