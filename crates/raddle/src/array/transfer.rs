//! Copies elements between devices, and to the host's own types.

use std::borrow::Cow;
use std::slice::from_raw_parts_mut;

use raddle_core::{Backend, DType, Device, During, Element, HostBytes, Item, Result, View, error};
use raddle_cpu::Cpu;

use super::{Array, Order};
use crate::devices;

impl Array {
    /// Waits until the work queued on the array's device has finished.
    pub fn synchronize(&self) -> Result<()> {
        self.backend().synchronize()
    }

    /// Returns the elements in C order, cast to `T`.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        // A `bool` array may hold bytes other than 0 and 1, which are invalid in Rust. A cast from
        // `uint8` normalizes them.
        let source = if T::DTYPE == DType::Bool && self.dtype() == DType::Bool {
            self.view_as(DType::UInt8)?.astype(DType::Bool, Order::C)?
        } else {
            self.contiguous_as(T::DTYPE)?.into_owned()
        };
        let mut elements = Vec::new();
        elements.try_reserve_exact(self.size()).map_err(|_| {
            error!(Memory, "the system refused {} bytes", source.nbytes()).during("to_vec")
        })?;
        elements.resize(self.size(), false.cast::<T>());
        // SAFETY: `T` has no padding, the vector holds exactly `nbytes` bytes, and the download
        // writes only valid values of `T`.
        let bytes = unsafe { from_raw_parts_mut(elements.as_mut_ptr().cast(), source.nbytes()) };
        source.backend().download(&source.view, bytes)?;
        Ok(elements)
    }

    /// Returns the element of an array of size one.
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

    /// Returns a copy on `device`, or another handle to the same memory if the array is already
    /// there.
    pub fn to_device(&self, device: Device) -> Result<Self> {
        let moved = devices::backend(device).and_then(|backend| self.on_backend(backend));
        moved.map(Cow::into_owned).during("to_device")
    }

    /// Like [`to_device`](Self::to_device), but borrows the array if it is already there.
    pub(crate) fn on_backend(&self, backend: &'static dyn Backend) -> Result<Cow<'_, Self>> {
        if self.device() == backend.device() {
            return Ok(Cow::Borrowed(self));
        }
        // Transfer an F-contiguous array as its C-contiguous transpose, to avoid reordering it.
        if self.is_f_contiguous() && !self.is_c_contiguous() {
            return Ok(Cow::Owned(Self::owning(self.t().on_backend(backend)?.t().view)));
        }
        let contiguous = self.contiguous_as(self.dtype())?;
        let moved = View::allocate(backend, self.shape(), self.dtype())?;
        let (moved, len) = (Self::owning(moved), self.nbytes());
        match (HostBytes::of(&contiguous.view), moved.host_address()) {
            _ if len == 0 => {}
            (Some(bytes), _) => backend.upload(bytes, &moved.view)?,
            (_, Some(to)) => {
                // SAFETY: the CPU's allocator returns initialised bytes, and nothing else refers to
                // this new buffer yet.
                let bytes = unsafe { from_raw_parts_mut(to, len) };
                contiguous.backend().download(&contiguous.view, bytes)?;
            }
            // A copy between two GPUs goes through the host.
            _ => {
                return Ok(Cow::Owned(
                    contiguous.on_backend(&Cpu)?.on_backend(backend)?.into_owned(),
                ));
            }
        }
        Ok(Cow::Owned(moved))
    }
}
