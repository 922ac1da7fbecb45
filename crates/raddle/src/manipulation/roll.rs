//! `roll`, as copies between slices.

use raddle_core::{During, Result, Slice, broadcast_shapes};

use crate::array::{Array, Blank, Order, key_for_axis, resolve_axis};

impl Array {
    /// Returns a copy that is shifted cyclically along `axes`, or along the flattened array.
    /// `shifts` and `axes` are broadcast against each other.
    pub fn roll(&self, shifts: &[isize], axes: Option<&[isize]>) -> Result<Self> {
        let run = || {
            let Some(axes) = axes else {
                let flat = self.flat()?.roll(shifts, Some(&[0]))?;
                return Ok(Self::owning(flat.reshape_to(self.shape(), Order::C, None)?.view));
            };
            let count = broadcast_shapes([&[shifts.len()][..], &[axes.len()]].into_iter())?[0];
            let mut net_shifts = vec![0; self.ndim()];
            for (shift, &axis) in shifts.iter().cycle().zip(axes.iter().cycle()).take(count) {
                let axis = resolve_axis(axis, self.ndim())?;
                let len = self.shape()[axis].max(1) as i128;
                net_shifts[axis] =
                    (net_shifts[axis] as i128 + *shift as i128).rem_euclid(len) as isize;
            }
            let rolled = Blank::like(self, Order::Keep).uninitialized()?;
            copy_rolled(self, &rolled, &net_shifts).map(|()| rolled)
        };
        run().during("roll")
    }
}

/// Copies `from` to `to`, shifted by `net_shifts[axis]` along each axis. Each nonzero shift splits
/// the copy into two slices.
fn copy_rolled(from: &Array, to: &Array, net_shifts: &[isize]) -> Result<()> {
    let Some(axis) = net_shifts.iter().rposition(|&shift| shift != 0).filter(|_| to.size() > 0)
    else {
        return to.fill(from);
    };
    let shift = net_shifts[axis];
    let halves: [(Slice, Slice); 2] = [
        (Slice::stepped(..-shift, 1), Slice::stepped(shift.., 1)),
        (Slice::stepped(-shift.., 1), Slice::stepped(..shift, 1)),
    ];
    halves.into_iter().try_for_each(|(source, target)| {
        copy_rolled(
            &from.get(&key_for_axis(axis, source))?,
            &to.get(&key_for_axis(axis, target))?,
            &net_shifts[..axis],
        )
    })
}
