//! `flip`, as a slice with a negative step.

use raddle_core::{During, Index, Result, Slice};

use crate::array::{Array, resolve_axes};

impl Array {
    /// Returns a view with `axes` reversed. `None` reverses every axis.
    pub fn flip(&self, axes: Option<&[isize]>) -> Result<Self> {
        let flipped =
            axes.map(|axes| resolve_axes(axes, self.ndim())).transpose().during("flip")?;
        let step =
            |axis| if flipped.as_ref().is_none_or(|axes| axes.contains(&axis)) { -1 } else { 1 };
        let key: Vec<Index<'_>> =
            (0..self.ndim()).map(|axis| Slice::stepped(.., step(axis)).into()).collect();
        self.get(&key)
    }
}
