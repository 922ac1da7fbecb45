//! Gathers from a NumPy array that is byte-swapped or misaligned. Importing such an array copies
//! all of it, so a gather of a few elements moves their bytes first, and converts only those.

use pyo3::prelude::*;
use raddle::{Array, DType, Device, IndexMode, MAX_AXES, Order};

use super::numpy::{Unshareable, is_exact_ndarray, is_ndarray, share, share_bytes};
use crate::interpreter::exceptions::Result;
use crate::interpreter::object_cache::{imported, interned};

/// Copying an array of fewer bytes than this is faster than the steps that avoid the copy.
const MIN_BYTES: usize = 64 << 10;

/// The elements of a NumPy array that raddle's loops cannot use as they are.
pub struct RawElements {
    /// The array's memory, with each element's bytes along an extra last axis.
    bytes: Array,
    dtype: DType,
    is_swapped: bool,
}

impl RawElements {
    /// Returns `None` unless `object` is a large array or memory map that an import would copy, and
    /// the call runs on the CPU. `device` is that of the call's other operands.
    pub fn new(object: &Bound<'_, PyAny>, device: Option<Device>) -> Result<Option<Self>> {
        let py = object.py();
        // Other subclasses may have a mask.
        let is_plain = is_ndarray(object)?
            && (is_exact_ndarray(object)?
                || object.is_exact_instance(imported!(py, "numpy", "memmap")?));
        if !is_plain
            || object.getattr(interned!(py, "nbytes"))?.extract::<usize>()? < MIN_BYTES
            || object.getattr(interned!(py, "ndim"))?.extract::<usize>()? >= MAX_AXES
            || device.map_or_else(raddle::default_device, Ok)? != Device::Cpu
        {
            return Ok(None);
        }
        // The ordinary import reports an unsupported dtype.
        let Ok(Err(Unshareable { dtype, is_swapped, .. })) = share(object) else { return Ok(None) };
        Ok(Some(Self { bytes: share_bytes(object)?, dtype, is_swapped }))
    }

    /// Works like [`Array::take`]. Returns `None` if importing the whole array is as fast, or if
    /// the call has a mistake that the ordinary path words better.
    pub fn take(
        &self,
        indices: &Array,
        axis: Option<isize>,
        mode: IndexMode,
    ) -> raddle::Result<Option<Array>> {
        let flat;
        let (bytes, axis) = match axis.map(|axis| self.resolve(axis)) {
            Some(Some(axis)) => (&self.bytes, axis),
            Some(None) => return Ok(None),
            None => {
                flat = self.bytes.reshape(&[-1, self.dtype.size() as isize])?;
                (&flat, 0)
            }
        };
        if indices.size() >= bytes.shape()[axis] || bytes.ndim() + indices.ndim() > MAX_AXES {
            return Ok(None);
        }
        self.convert(&bytes.take(indices, Some(axis as isize), mode)?).map(Some)
    }

    /// Works like [`Array::take_along_axis`], and returns `None` as [`take`](Self::take) does.
    pub fn take_along_axis(
        &self,
        indices: &Array,
        axis: Option<isize>,
    ) -> raddle::Result<Option<Array>> {
        let Some(axis) = axis else {
            let is_valid = indices.ndim() == 1 && indices.dtype().is_integer();
            return if is_valid { self.take(indices, None, IndexMode::Raise) } else { Ok(None) };
        };
        // Each byte is located separately, so this pays only for a small part of the array.
        let suits = |&axis: &usize| {
            indices.ndim() + 1 == self.bytes.ndim()
                && indices.shape()[axis] < self.bytes.shape()[axis] / 16
        };
        let Some(axis) = self.resolve(axis).filter(suits) else { return Ok(None) };
        let bytes =
            self.bytes.take_along_axis(&indices.expand_dims(&[-1])?, Some(axis as isize))?;
        self.convert(&bytes).map(Some)
    }

    fn resolve(&self, axis: isize) -> Option<usize> {
        let ndim = self.bytes.ndim() as isize - 1;
        (-ndim..ndim).contains(&axis).then(|| axis.rem_euclid(ndim) as usize)
    }

    /// Turns gathered bytes into elements.
    fn convert(&self, bytes: &Array) -> raddle::Result<Array> {
        // The two parts of a complex number are swapped separately.
        let numbers = bytes.reshape(&[-1, self.dtype.real_part().size() as isize])?;
        let numbers = match self.is_swapped {
            true => numbers.flip(Some(&[1]))?.copy(Order::C)?,
            false => numbers,
        };
        let shape: Vec<_> = bytes.shape().iter().map(|&len| len as isize).collect();
        let elements = numbers.reshape(&[-1])?.view_as(self.dtype)?;
        elements.reshape(&shape[..shape.len() - 1])?.copy(Order::C)
    }
}
