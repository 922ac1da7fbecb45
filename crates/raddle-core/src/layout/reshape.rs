//! Layouts that show the same bytes under another shape or dtype.

use crate::{DType, Layout, Result, Strides, ensure, error};

impl Layout {
    /// The same elements, in C order, under `shape`; `None` if no strides can do that.
    ///
    /// `shape` must have as many elements as this layout.
    pub fn reshaped(&self, shape: &[usize], itemsize: usize) -> Option<Self> {
        if shape == self.shape() {
            return Some(self.clone());
        }
        if self.is_c_contiguous(itemsize) {
            let mut layout = Self::c_order(shape, itemsize);
            layout.set_offset(self.offset());
            return Some(layout);
        }

        // Match each shortest run of old axes with the run of new axes that has as many elements.
        // The old run must be contiguous within itself for the new run to have strides.
        let mut old_axes = self.axes().filter(|&(len, _)| len != 1);
        let mut strides = Strides::new();
        while let Some((mut old_size, mut stride)) = old_axes.next() {
            let first = strides.len();
            let (mut end, mut new_size) = (first + 1, shape[first]);
            while new_size != old_size {
                if new_size < old_size {
                    new_size *= shape[end];
                    end += 1;
                } else {
                    let (len, inner_stride) = old_axes.next()?;
                    if inner_stride.checked_mul(len as isize) != Some(stride) {
                        return None;
                    }
                    (old_size, stride) = (old_size * len, inner_stride);
                }
            }
            for &len in &shape[first..end] {
                new_size /= len;
                strides.push(stride.wrapping_mul(new_size as isize));
            }
        }
        strides.resize(shape.len(), strides.last().copied().unwrap_or(itemsize as isize));
        Self::new(shape, &strides, self.offset()).ok()
    }

    /// The same bytes as elements of another dtype. A change of size rescales the last axis.
    pub fn reinterpreted(&self, from: DType, to: DType) -> Result<Self> {
        if from.size() == to.size() {
            return Ok(self.clone());
        }
        let (len, stride) = self.axes().next_back().ok_or_else(|| {
            error!(Value, "a 0-d array of {from} cannot be seen as {to}, whose size differs")
        })?;
        ensure!(
            len == 1 || stride == from.size() as isize || self.shape().contains(&0),
            Value,
            "to see {from} as {to} the last axis must be contiguous, but its stride is {stride}"
        );
        let bytes = len * from.size();
        ensure!(
            bytes.is_multiple_of(to.size()),
            Value,
            "the last axis has {bytes} bytes, which is not a multiple of {to}'s {}",
            to.size()
        );
        let mut layout = self.with_axes(0..self.shape().len() - 1);
        layout.push_axis(bytes / to.size(), to.size() as isize);
        Ok(layout)
    }
}
