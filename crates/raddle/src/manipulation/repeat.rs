//! `repeat` and `tile`.

use std::borrow::Cow;

use raddle_core::{
    During, FusedSegments, IndexMode, Layout, Repeats, Result, Shape, Tuple, View, checked_size,
    ensure,
};

use crate::array::{Array, Blank, Order, resolve_axis};
use crate::segments::Segments;

impl Array {
    /// Repeats element `i` along `axis` `counts[i]` times, or every element equally if there is one
    /// count. Without an axis, it repeats the elements of the flattened array.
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
                return if let Some(fused) = x.backend().fused_segments() {
                    let groups = groups.on_backend(x.backend())?;
                    x.repeat_fused(fused, axis, Repeats::ToFill(groups.plan()), groups.rows())
                } else if axis == 0 {
                    groups.broadcast(&x)
                } else {
                    x.take(
                        &groups.on_backend(x.backend())?.ids()?,
                        Some(axis as isize),
                        IndexMode::Clip,
                    )
                };
            }
            let count = if len == 0 { 0 } else { counts.integer_at(0)? };
            ensure!(count >= 0, Value, "repeats is {count}, but must be at least 0");
            if let Some(fused) = x.backend().fused_segments().filter(|_| count > 1) {
                let count = usize::try_from(count).unwrap_or(usize::MAX);
                return x.repeat_fused(
                    fused,
                    axis,
                    Repeats::Evenly(count),
                    len.saturating_mul(count),
                );
            }
            let mut times = vec![[1, 1]; x.ndim()];
            times[axis][1] = count as usize;
            x.repeated(&times)
        };
        run().during("repeat")
    }

    /// Repeats the slices along `axis`, which gives that axis the length `len`.
    pub(crate) fn repeat_fused(
        &self,
        fused: &dyn FusedSegments,
        axis: usize,
        repeats: Repeats<'_>,
        len: usize,
    ) -> Result<Self> {
        let mut shape = Shape::from_slice(self.shape());
        shape[axis] = len;
        let out = View::allocate(self.backend(), &shape, self.dtype())?;
        if out.size() > 0 {
            fused.repeat(&self.contiguous_as(self.dtype())?.view, axis, repeats, &out)?;
        }
        Ok(Self::owning(out))
    }

    /// Repeats the whole array, `counts[i]` times along each of the last `counts.len()` axes.
    pub fn tile(&self, counts: &[usize]) -> Result<Self> {
        let ndim = self.ndim().max(counts.len());
        let padded = |lens: &[usize]| [&vec![1; ndim - lens.len()], lens].concat();
        let times: Vec<_> = padded(counts).into_iter().map(|count| [count, 1]).collect();
        self.reshape_to(&padded(self.shape()), Order::C, None)
            .and_then(|x| x.repeated(&times))
            .during("tile")
    }

    /// Copies a broadcast view of the array. `times[axis]` holds the number of copies of the whole
    /// axis, then the number of copies of each element.
    fn repeated(&self, times: &[[usize; 2]]) -> Result<Self> {
        let axes = || self.layout().axes().zip(times);
        let shape: Shape = axes()
            .map(|((len, _), [tiles, repeats])| len.saturating_mul(*tiles).saturating_mul(*repeats))
            .collect();
        if checked_size(&shape, self.dtype())? == 0 {
            return Blank::like(self, Order::C).shape(&shape).uninitialized();
        }
        let broadcast_axes = axes()
            .flat_map(|(axis, &[tiles, repeats])| [(tiles, 0), axis, (repeats, 0)])
            .filter(|&(len, _)| len != 1);
        let copy = self
            .with_layout(Layout::from_axes(broadcast_axes, self.layout().offset()))?
            .copy(Order::C)?;
        Ok(Self::owning(copy.reshape_to(&shape, Order::C, None)?.view))
    }
}
