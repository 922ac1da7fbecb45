//! The arrays that a kernel receives after its arguments: *tables*, the global arrays that it
//! reads, and *buffers*, through which it sends output to the host.

use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::{Array, DType, Device, Order, ensure, error};

use crate::arguments;
use crate::array::PyArray;
use crate::interchange::import::import;
use crate::interpreter::exceptions::Result;
use crate::interpreter::invoke::Invoke;

/// A larger table is uploaded at each launch, since comparing it would take about as long.
const LARGEST_COMPARED_BYTES: usize = 4 << 20;

/// A table's elements at some launch, in C order: in private memory on the host, and on a GPU.
struct Upload {
    snapshot: Array,
    copy: Array,
}

/// One hidden argument of a variant.
pub enum Hidden {
    Table(Table),
    /// An object whose `take` method returns the array for one launch.
    Buffer(Py<PyAny>),
}

/// A global array. `frontend/captures.py` has a class with the same fields.
pub struct Table {
    source: Py<PyAny>,
    label: String,
    dtype: DType,
    shape: Vec<usize>,
    /// Whether the code relies on C order.
    is_contiguous: bool,
    upload: Mutex<Option<Arc<Upload>>>,
}

/// A hidden argument during one launch.
pub struct Attached {
    pub array: Array,
    /// The table on the host, if `array` is a copy of it on a GPU.
    pub original: Option<Array>,
    /// Whether the table had to be byte-swapped or aligned.
    pub is_converted: bool,
}

impl Hidden {
    pub fn read(description: Bound<'_, PyAny>) -> Result<Self> {
        if !description.is_instance_of::<PyTuple>() {
            return Ok(Self::Buffer(description.unbind()));
        }
        let (source, label, dtype, shape, is_contiguous): (_, _, Bound<'_, PyAny>, _, _) =
            description.extract()?;
        let (dtype, upload) = (arguments::requested_dtype(&dtype)?, Mutex::default());
        Ok(Self::Table(Table { source, label, dtype, shape, is_contiguous, upload }))
    }

    pub fn object(&self) -> &Py<PyAny> {
        let (Self::Table(Table { source: object, .. }) | Self::Buffer(object)) = self;
        object
    }

    /// Whether a table still has the layout that was compiled in. NumPy can change that in place.
    pub fn is_current(&self, py: Python<'_>) -> Result<bool> {
        let Self::Table(table) = self else { return Ok(true) };
        Ok(table.source.bind(py).is_exact_instance_of::<PyArray>() || table.import(py)?.is_some())
    }

    /// Returns the array for one launch on `device`.
    pub fn attach(&self, py: Python<'_>, device: Device) -> Result<Attached> {
        match self {
            Self::Table(table) => table.attach(py, device),
            Self::Buffer(owner) => {
                let taken = owner.bind(py).invoke_method("take", (device.to_string(),))?;
                let array = taken.cast_exact::<PyArray>().map_err(PyErr::from)?.get().0.clone();
                Ok(Attached { array, original: None, is_converted: false })
            }
        }
    }
}

impl Table {
    /// Returns the table and whether it was converted, unless its layout has changed.
    fn import(&self, py: Python<'_>) -> Result<Option<(Array, bool)>> {
        let (table, is_converted) = match self.source.bind(py).cast_exact::<PyArray>() {
            Ok(array) => (array.get().0.clone(), false),
            Err(_) => {
                let imported = import(self.source.bind(py), None, false)?;
                let is_converted = imported.is_copy();
                (imported.array, is_converted)
            }
        };
        let is_same = table.dtype() == self.dtype
            && table.shape() == self.shape
            && (!self.is_contiguous || table.is_c_contiguous());
        Ok(is_same.then_some((table, is_converted)))
    }

    fn attach(&self, py: Python<'_>, device: Device) -> Result<Attached> {
        let label = &self.label;
        let (table, is_converted) = self
            .import(py)?
            .ok_or_else(|| error!(Value, "{label} was reshaped during the launch"))?;
        if table.device() == device {
            return Ok(Attached { array: table, original: None, is_converted });
        }
        ensure!(
            table.device() == Device::Cpu,
            Value,
            "{label} is on {}, but the kernel runs on {device}; move it with to_device",
            table.device()
        );
        Ok(Attached { array: self.uploaded(&table, device)?, original: Some(table), is_converted })
    }

    /// Returns a copy of a table on a GPU. An upload waits for the GPU, so the last copy serves for
    /// as long as the elements stay the same.
    fn uploaded(&self, table: &Array, device: Device) -> Result<Array> {
        if table.nbytes() > LARGEST_COMPARED_BYTES {
            return Ok(table.to_device(device)?);
        }
        let snapshot = table.copy(Order::C)?;
        // The lock is not held during an upload, which releases the GIL.
        let slot = || self.upload.lock().unwrap_or_else(PoisonError::into_inner);
        let last = slot().clone();
        if let Some(last) = last
            // SAFETY: both snapshots are private copies in C order, which nothing writes.
            && unsafe { bytes_of(&last.snapshot) == bytes_of(&snapshot) }
        {
            if raddle::gpu::is_capturing(device)? {
                // The graph may read this copy at any later time, so it must never be freed.
                std::mem::forget(last.clone());
            }
            return Ok(last.copy.clone());
        }
        let copy = snapshot.to_device(device)?;
        let replaced = slot().replace(Arc::new(Upload { snapshot, copy: copy.clone() }));
        drop(replaced);
        Ok(copy)
    }
}

/// # Safety
/// The array must be contiguous, and nothing may write it while the result is in use.
unsafe fn bytes_of(array: &Array) -> &[u8] {
    match array.host_address().filter(|_| array.nbytes() > 0) {
        // SAFETY: a contiguous array has `nbytes` bytes at its address, which the caller freezes.
        Some(start) => unsafe { std::slice::from_raw_parts(start, array.nbytes()) },
        None => &[],
    }
}
