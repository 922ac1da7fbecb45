//! Arrays over memory that raddle did not allocate: a `Vec`'s, or another library's.

use std::any::Any;
use std::sync::Arc;

use raddle_core::{
    Buffer, DType, Device, Element, Layout, Owner, Result, Tuple, View, ensure, error,
};

use super::Array;
use crate::devices;

impl Array {
    /// Returns a 1-d CPU array that takes over the vector's memory, without a copy.
    pub fn from_vec<T: Element>(mut elements: Vec<T>) -> Self {
        let (start, len) = (elements.as_mut_ptr().cast(), elements.len());
        let strides = [size_of::<T>() as isize];
        // SAFETY: the vector owns these elements, and moving a `Vec` does not move its heap memory.
        unsafe { Self::from_raw_parts(start, T::DTYPE, &[len], &strides, true, Box::new(elements)) }
            .expect("a vector's elements are aligned and countable")
    }

    /// Returns a CPU array over memory that `owner` keeps alive. `first` is the address of the
    /// element at index zero on every axis. Strides are in bytes.
    ///
    /// # Safety
    /// All bytes from the lowest element to the end of the highest must be initialised. They must
    /// stay valid for reading, and for writing if `writeable`, until `owner` is dropped, which may be
    /// on any thread.
    pub unsafe fn from_raw_parts(
        first: *mut u8,
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
        writeable: bool,
        owner: Box<dyn Any + Send + Sync>,
    ) -> Result<Self> {
        // SAFETY: the caller guarantees that the memory is initialised and lives as long as
        // `owner`.
        unsafe {
            Self::from_device_memory(
                Device::Cpu,
                first.expose_provenance(),
                dtype,
                (shape, strides),
                writeable,
                owner,
            )
        }
    }

    /// Like [`from_raw_parts`](Self::from_raw_parts), for memory of the CPU or of a CUDA device.
    ///
    /// # Safety
    /// The conditions of [`from_raw_parts`](Self::from_raw_parts) apply. CUDA memory must also be
    /// ready for work on the default stream, or on that of the thread's
    /// [scope](crate::cuda::on_stream). `owner` is kept until raddle's work on the memory is done.
    pub unsafe fn from_device_memory(
        device: Device,
        first: usize,
        dtype: DType,
        (shape, strides): (&[usize], &[isize]),
        writeable: bool,
        mut owner: Box<dyn Any + Send + Sync>,
    ) -> Result<Self> {
        ensure!(!matches!(device, Device::OpenCl(_)), Value, "memory on {device} has no address");
        let backend = devices::backend(device)?;
        let mut layout = Layout::new(shape, strides, 0)?;
        let extent = layout
            .extent(dtype.size())
            .filter(|bytes| bytes.end.checked_sub(bytes.start).is_some());
        let extent = extent.ok_or_else(|| {
            error!(Value, "shape {} with strides {} overflows", Tuple(shape), Tuple(strides))
        })?;
        layout.advance(-1, extent.start);
        let address = first.wrapping_add_signed(extent.start);
        if device != Device::Cpu {
            owner = raddle_gpu::open(device)?.import(owner, extent.len())?;
        }
        // SAFETY: `extent` spans the lowest element to the end of the highest, and the caller
        // guarantees that those bytes stay valid as long as `owner`.
        let buffer =
            unsafe { Buffer::new(backend, address, extent.len(), writeable, Owner::Object(owner)) };
        Ok(Self::borrowing(View::new(Arc::new(buffer), layout, dtype)?, writeable))
    }

    /// Makes the host wait for the GPU when the last array over this imported memory is dropped.
    /// Call this if the memory's owner uses a stream that does not follow the default one, so that
    /// its later work cannot overtake raddle's.
    pub fn wait_when_dropped(&self) -> Result<()> {
        if self.device() != Device::Cpu {
            raddle_gpu::open(self.device())?.wait_when_dropped(self.view.buffer());
        }
        Ok(())
    }

    /// Returns another view of this array's buffer, starting at `first`, an address derived from
    /// [`host_address`](Self::host_address). Fails unless every element is inside the buffer.
    pub fn view_at(
        &self,
        first: *mut u8,
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self> {
        let offset = first.addr().wrapping_sub(self.view.buffer().address()) as isize;
        let view =
            View::new(self.view.buffer().clone(), Layout::new(shape, strides, offset)?, dtype)?;
        Ok(Self::borrowing(view, self.is_writeable()))
    }
}

impl<T: Element> FromIterator<T> for Array {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Self::from_vec(elements.into_iter().collect())
    }
}
