//! Moves elements between arrays and the host's own memory.

use std::any::Any;
use std::borrow::Cow;
use std::slice::from_raw_parts_mut;
use std::sync::Arc;

use raddle_core::{Backend, Buffer, DType, Device, During, Element, Input, Item, Layout, Owner};
use raddle_core::{HostBytes, Result, Tuple, View, ensure, error};
use raddle_cpu::Cpu;

use crate::{Array, Index, Order, devices};

/// Another library's memory on a GPU, which queued work may still be using when it is dropped.
struct Lent {
    backend: &'static dyn Backend,
    _owner: Box<dyn Any + Send + Sync>,
}

impl Drop for Lent {
    fn drop(&mut self) {
        // If the device has failed, nothing is using it.
        let _ = self.backend.synchronize();
    }
}

impl Array {
    /// A 1-d array on the CPU that takes over the vector's memory.
    pub fn from_vec<T: Element>(mut elements: Vec<T>) -> Self {
        let (start, len) = (elements.as_mut_ptr().cast(), elements.len());
        let strides = [size_of::<T>() as isize];
        // SAFETY: the vector owns these elements, and does not move them when it is itself moved.
        unsafe { Self::from_raw_parts(start, T::DTYPE, &[len], &strides, true, Box::new(elements)) }
            .expect("a vector's elements are aligned and countable")
    }

    /// An array on the CPU over memory that `owner` keeps alive. `first` is the address of the
    /// element whose indices are all zero, and strides are in bytes.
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
        // SAFETY: the caller's promise.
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

    /// As [`from_raw_parts`](Self::from_raw_parts), for memory of the CPU or of a CUDA device.
    ///
    /// # Safety
    /// The same, and the memory must be ready for work on CUDA's default stream.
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
        if device != Device::Cpu {
            owner = Box::new(Lent { backend, _owner: owner });
        }
        let mut layout = Layout::new(shape, strides, 0)?;
        let extent = layout
            .extent(dtype.size())
            .filter(|bytes| bytes.end.checked_sub(bytes.start).is_some());
        let extent = extent.ok_or_else(|| {
            error!(Value, "shape {} with strides {} overflows", Tuple(shape), Tuple(strides))
        })?;
        layout.advance(-1, extent.start);
        let address = first.wrapping_add_signed(extent.start);
        // SAFETY: these are the bytes that the caller vouches for.
        let buffer =
            unsafe { Buffer::new(backend, address, extent.len(), writeable, Owner::Object(owner)) };
        Ok(Self::borrowing(View::new(Arc::new(buffer), layout, dtype)?, writeable))
    }

    /// Other elements of this array's buffer, from an address that [`host_address`](Self::host_address)
    /// led to. It fails unless they all lie inside the buffer.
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

    /// The address of the element whose indices are all zero, if the array is on the CPU.
    pub fn host_address(&self) -> Option<*mut u8> {
        (self.device() == Device::Cpu)
            .then(|| std::ptr::with_exposed_provenance_mut(self.view.address()))
    }

    /// What another library needs to reach the element whose indices are all zero, once the queued
    /// work is done: an address, or else an OpenCL buffer and an offset in bytes.
    pub fn device_address(&self) -> Result<(usize, usize)> {
        match self.device() {
            device @ Device::OpenCl(_) => raddle_gpu::open(device)?.native_location(&self.view),
            _ => Ok((self.view.address(), 0)),
        }
    }

    /// Waits until the work that is queued on its device is done.
    pub fn synchronize(&self) -> Result<()> {
        self.backend().synchronize()
    }

    /// The elements in C order, cast to `T`.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        // The trip through a cast also turns a mask's stray bytes into valid `bool`s.
        let source = if T::DTYPE == DType::Bool && self.dtype() == DType::Bool {
            self.view_as(DType::UInt8)?.astype(DType::Bool, Order::C)?
        } else {
            self.packed_as(T::DTYPE)?.into_owned()
        };
        let mut elements = Vec::new();
        elements.try_reserve_exact(self.size()).map_err(|_| {
            error!(Memory, "the system refused {} bytes", source.nbytes()).during("to_vec")
        })?;
        elements.resize(self.size(), false.cast::<T>());
        // SAFETY: elements have no padding, and only valid ones are downloaded over them.
        let bytes = unsafe { from_raw_parts_mut(elements.as_mut_ptr().cast(), source.nbytes()) };
        source.backend().download(&source.view, bytes)?;
        Ok(elements)
    }

    /// The only element.
    pub fn item(&self) -> Result<Item> {
        if self.size() != 1 {
            return Err(
                error!(Value, "the array has {} elements, not 1", self.size()).during("item")
            );
        }
        let mut item = Item::zero(self.dtype());
        self.backend().download(&self.view, item.bytes_mut())?;
        Ok(item)
    }

    /// The element at one coordinate per axis, or at a single position in C order.
    pub fn item_at(&self, position: &[isize]) -> Result<Item> {
        let run = || {
            let mut key: Vec<Index<'_>> = position.iter().map(|&at| at.into()).collect();
            if let &[flat] = position {
                let size = self.size() as isize;
                ensure!(
                    (-size..size).contains(&flat),
                    Index,
                    "index {flat} is out of bounds for size {size}"
                );
                let mut rest = flat.rem_euclid(size);
                key = vec![Index::At(0); self.ndim()];
                for (entry, &len) in key.iter_mut().zip(self.shape()).rev() {
                    (*entry, rest) = (Index::At(rest % len as isize), rest / len as isize);
                }
            }
            ensure!(
                key.len() == self.ndim(),
                Value,
                "{} indices do not suit {} axes",
                key.len(),
                self.ndim()
            );
            self.get(&key)?.item()
        };
        run().during("item")
    }

    /// One element of a vector of integers.
    pub(crate) fn integer_at(&self, position: usize) -> Result<i128> {
        let item = self.get(&[Index::At(position as isize)])?.item()?;
        Ok(if self.dtype() == DType::UInt64 {
            item.get::<u64>().into()
        } else {
            item.get::<i64>().into()
        })
    }

    /// The greatest of a vector of integers, or zero if there are none.
    pub(crate) fn greatest(&self) -> Result<i128> {
        if self.size() == 0 { Ok(0) } else { self.whole().keep_axes(true).max()?.integer_at(0) }
    }

    /// The position of the first element that is not zero, if there is one.
    pub(crate) fn first_nonzero(&self) -> Result<Option<usize>> {
        let positions = self.flatnonzero()?;
        (positions.size() > 0).then(|| Ok(positions.integer_at(0)? as usize)).transpose()
    }

    /// The same elements on `device`. If they are there already, nothing is copied.
    pub fn to_device(&self, device: Device) -> Result<Self> {
        let moved = devices::backend(device).and_then(|backend| self.on(backend));
        moved.map(Cow::into_owned).during("to_device")
    }

    pub(crate) fn on(&self, backend: &'static dyn Backend) -> Result<Cow<'_, Self>> {
        if self.device() == backend.device() {
            return Ok(Cow::Borrowed(self));
        }
        // Contiguous bytes travel as they lie.
        if self.is_f_contiguous() && !self.is_c_contiguous() {
            return Ok(Cow::Owned(Self::owning(self.t().on(backend)?.t().view)));
        }
        let packed = self.packed_as(self.dtype())?;
        let moved = View::allocate(backend, self.shape(), self.dtype())?;
        let (moved, len) = (Self::owning(moved), self.nbytes());
        match (HostBytes::of(&packed.view), moved.host_address()) {
            _ if len == 0 => {}
            (Some(bytes), _) => backend.upload(bytes, &moved.view)?,
            (_, Some(to)) => {
                // SAFETY: the CPU's allocator initialises these bytes, and nothing else has them yet.
                let bytes = unsafe { from_raw_parts_mut(to, len) };
                packed.backend().download(&packed.view, bytes)?;
            }
            _ => return Ok(Cow::Owned(packed.on(&Cpu)?.on(backend)?.into_owned())),
        }
        Ok(Cow::Owned(moved))
    }

    /// A 0-d array of one item.
    pub(crate) fn of_item(backend: &'static dyn Backend, item: Item) -> Result<Self> {
        let view = View::allocate(backend, &[], item.dtype())?;
        backend.copy(Input::Item(item), &view)?;
        Ok(Self::owning(view))
    }
}

impl<T: Element> FromIterator<T> for Array {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Self::from_vec(elements.into_iter().collect())
    }
}
