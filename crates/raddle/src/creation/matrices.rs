//! Identity and triangular matrices: `eye`, `tril` and `triu`.

use raddle_core::{DType, Device, During, Index, Layout, Result, error};

use crate::array::{Array, Blank};
use crate::elementwise::{add, greater_equal, if_else, less_equal};
use crate::key;

impl Array {
    /// Returns a matrix of zeros with ones on one diagonal. `diagonal` is 0 for the main one,
    /// positive above it and negative below.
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

    /// Returns a copy with zeros above the given diagonal of the last two axes.
    pub fn tril(&self, diagonal: isize) -> Result<Self> {
        self.triangle(diagonal, true).during("tril")
    }

    /// Returns a copy with zeros below the given diagonal of the last two axes.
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
        let edge = add(&Self::arange_on(self.backend(), rows)?, diagonal)?
            .get(key![.., Index::NewAxis])?;
        let columns = Self::arange_on(self.backend(), columns)?;
        if_else(
            &if is_lower { less_equal(&columns, &edge)? } else { greater_equal(&columns, &edge)? },
            self,
            false,
        )
    }
}
