//! Imports NumPy arrays, sharing their memory where raddle's loops can use it as it is.

use std::ffi::c_int;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict, PyEllipsis, PyMemoryView};
use raddle::{Array, DType, ensure, error};

use crate::arguments::{dtype_object, read_descriptor};
use crate::array::PyArray;
use crate::interpreter::exceptions::Result;
use crate::interpreter::invoke::Invoke;
use crate::interpreter::keep_alive::KeepAlive;
use crate::interpreter::object_cache::{imported, interned};

/// The leading fields of `PyArrayObject`, which are part of NumPy 2's ABI. Reading them directly is
/// several times faster than the buffer protocol, which also has no format code for bfloat16.
#[repr(C)]
struct NdArray {
    head: ffi::PyObject,
    data: *mut u8,
    ndim: c_int,
    shape: *const usize,
    strides: *const isize,
    base: *mut ffi::PyObject,
    descr: *mut ffi::PyObject,
    flags: c_int,
}

const WRITEABLE: c_int = 0x400;

/// Returns whether `object` is a `numpy.ndarray` or an instance of a subclass.
pub fn is_ndarray(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let class = imported!(object.py(), "numpy", "ndarray")?;
    // Unlike `isinstance`, this check cannot be fooled by an object that overrides `__class__`.
    // SAFETY: the arguments are a live object and a live type.
    Ok(unsafe { ffi::PyObject_TypeCheck(object.as_ptr(), class.as_ptr().cast()) } != 0)
}

pub fn is_exact_ndarray(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(object.is_exact_instance(imported!(object.py(), "numpy", "ndarray")?))
}

pub fn is_numpy_scalar(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    object.is_instance(imported!(object.py(), "numpy", "generic")?)
}

/// The memory of an array, as raw parts.
pub struct RawArray<'a> {
    pub data: *const u8,
    pub dtype: DType,
    pub shape: &'a [usize],
    pub strides: &'a [isize],
}

/// Reads the memory of many NumPy arrays, without making a raddle array of each.
#[derive(Default)]
pub struct RawReader<'py> {
    /// The dtype object that was read last, and its dtype if raddle can use that as it is.
    last: Option<(Bound<'py, PyAny>, Option<DType>)>,
}

impl<'py> RawReader<'py> {
    /// Returns `None` unless `object` is exactly an ndarray with at least one axis, and has a dtype
    /// of raddle's in native byte order.
    ///
    /// # Safety
    /// No Python code may run while the result is in use, because it could reshape the array.
    pub unsafe fn read<'a>(
        &mut self,
        object: &'a Bound<'py, PyAny>,
    ) -> PyResult<Option<RawArray<'a>>> {
        if !is_exact_ndarray(object)? {
            return Ok(None);
        }
        let fields = object.as_ptr().cast::<NdArray>();
        // SAFETY: the object is an ndarray, so `descr` points to a live dtype object.
        unsafe {
            if self.last.as_ref().is_none_or(|(descr, _)| descr.as_ptr() != (*fields).descr) {
                let descr = Bound::from_borrowed_ptr(object.py(), (*fields).descr);
                let native = read_descriptor(&descr).ok().filter(|&(_, is_swapped)| !is_swapped);
                self.last = Some((descr, native.map(|(dtype, _)| dtype)));
            }
        }
        // SAFETY: the object is an ndarray, and the caller keeps it from changing.
        let fields = unsafe { &*fields };
        let known = self
            .last
            .as_ref()
            .filter(|(descr, _)| descr.as_ptr() == fields.descr && fields.ndim > 0);
        Ok(known.and_then(|&(_, dtype)| dtype).map(|dtype| {
            // SAFETY: an ndarray has a length and a stride for each axis.
            let (shape, strides) = unsafe {
                (
                    std::slice::from_raw_parts(fields.shape, fields.ndim as usize),
                    std::slice::from_raw_parts(fields.strides, fields.ndim as usize),
                )
            };
            RawArray { data: fields.data, dtype, shape, strides }
        }))
    }
}

/// Calls `numpy.asarray`. With `must_share`, an object that would have to be copied is an error.
pub fn to_ndarray<'py>(
    object: &Bound<'py, PyAny>,
    dtype: Option<DType>,
    must_share: bool,
) -> Result<Bound<'py, PyAny>> {
    let py = object.py();
    if dtype.is_none() && is_ndarray(object)? {
        return Ok(object.clone());
    }
    // NumPy would read `bytes` as one string, so pass it a view of the buffer.
    let object = match object.is_instance_of::<PyBytes>() {
        true => PyMemoryView::from(object)?.into_any(),
        false => object.clone(),
    };
    let dtype = dtype.map(|dtype| dtype_object(py, dtype)).transpose()?;
    let options: Option<Bound<'_, PyDict>> =
        must_share.then(|| [("copy", false)].into_py_dict(py)).transpose()?;
    Ok(imported!(py, "numpy", "asarray")?.invoke_with((object, dtype), options.as_ref())?)
}

/// An array that shares another library's memory, or that holds a usable copy of that memory.
pub struct Imported<'py> {
    pub array: Array,
    /// The original NumPy array and its copy, if a copy was needed: the original is byte-swapped or
    /// misaligned, or has a stride that is not a multiple of the item size.
    copied: Option<[Bound<'py, PyAny>; 2]>,
    is_swapped: bool,
}

impl<'py> Imported<'py> {
    pub(super) fn shared(array: Array) -> Self {
        Self { array, copied: None, is_swapped: false }
    }

    pub(super) fn from_ndarray(ndarray: Bound<'py, PyAny>) -> Result<Self> {
        let Unshareable { dtype, writeable, is_swapped } = match share(&ndarray)? {
            Ok(array) => return Ok(Self::shared(array)),
            Err(unshareable) => unshareable,
        };
        let py = ndarray.py();
        let copy = imported!(py, "numpy", "array")?.invoke((&ndarray, dtype_object(py, dtype)?))?;
        let array = share(&copy)?.map_err(|_| error!(Value, "NumPy made an unusable copy"))?;
        array.set_writeable(writeable)?;
        Ok(Self { array, copied: Some([ndarray, copy]), is_swapped })
    }

    pub fn is_copy(&self) -> bool {
        self.copied.is_some()
    }

    pub fn is_swapped(&self) -> bool {
        self.is_swapped
    }

    /// Returns the NumPy array that was copied, or `None` if the memory is shared.
    pub fn original(&self) -> Option<&Bound<'py, PyAny>> {
        self.copied.as_ref().map(|[original, _]| original)
    }

    /// Returns whether two elements of the other library's array may share memory.
    pub fn may_overlap_itself(&self) -> Result<bool> {
        let Some(original) = self.original() else { return Ok(self.array.may_overlap_itself()) };
        Ok(share_bytes(original)?.may_overlap_itself())
    }

    /// Returns the array to a caller that will not call [`write_back`](Self::write_back). A copy is
    /// made read-only, since writes to it would never reach the original.
    pub fn into_source(self) -> Array {
        if self.is_copy() { self.array.into_implicit_copy() } else { self.array }
    }

    /// If the array is a copy, stores its elements in the original.
    pub fn write_back(&self) -> PyResult<()> {
        let Some([original, copy]) = &self.copied else { return Ok(()) };
        original.set_item(PyEllipsis::get(original.py()), copy)
    }
}

/// Returns a `uint8` view with each element's bytes along a new last axis. Bytes can be shared
/// whatever the elements' alignment or byte order.
pub(super) fn share_bytes(ndarray: &Bound<'_, PyAny>) -> Result<Array> {
    let py = ndarray.py();
    let elements = ndarray.get_item((PyEllipsis::get(py), py.None()))?;
    Ok(Imported::from_ndarray(elements.invoke_method("view", ("uint8",))?)?.array)
}

/// Describes a NumPy array that must be copied, because raddle's loops cannot use its memory.
pub(super) struct Unshareable {
    pub dtype: DType,
    writeable: bool,
    pub is_swapped: bool,
}

pub(super) fn share(ndarray: &Bound<'_, PyAny>) -> Result<std::result::Result<Array, Unshareable>> {
    ensure!(is_ndarray(ndarray)?, Type, "{} did not give a NumPy array", ndarray.get_type());
    let exporter = exporter_of(ndarray)?;
    let fields = ndarray.as_ptr().cast::<NdArray>();
    // SAFETY: the object was just checked to be an ndarray, so `descr` points to a live object.
    let descr = unsafe { Bound::from_borrowed_ptr(ndarray.py(), (*fields).descr) };
    // SAFETY: an ndarray's `descr` is a dtype object.
    let (dtype, is_swapped) = unsafe { read_descriptor(&descr)? };
    // SAFETY: the object is an ndarray. No Python code runs from here on, so nothing can reshape it.
    let fields = unsafe { &*fields };
    ensure!(fields.descr == descr.as_ptr(), Value, "the array's dtype changed while it was read");
    let (shape, strides) = match fields.ndim as usize {
        0 => (&[][..], &[][..]),
        // SAFETY: an ndarray has a length and a stride for each axis.
        ndim => unsafe {
            (
                std::slice::from_raw_parts(fields.shape, ndim),
                std::slice::from_raw_parts(fields.strides, ndim),
            )
        },
    };
    let writeable = fields.flags & WRITEABLE != 0;
    let mut axes = shape.iter().zip(strides);
    let is_aligned = fields.data.addr().is_multiple_of(dtype.alignment())
        && axes
            .all(|(&len, stride)| len == 1 || stride.unsigned_abs().is_multiple_of(dtype.size()));
    if !shape.contains(&0) && (is_swapped || !is_aligned) {
        return Ok(Err(Unshareable { dtype, writeable, is_swapped }));
    }
    // If raddle exported this memory in the first place, return a view of the exporting array.
    // Otherwise each round trip through NumPy would add one more owner to a growing chain.
    if let Some(exporter) = exporter
        && let Ok(array) = exporter.get().0.view_at(fields.data, dtype, shape, strides)
        && array.set_writeable(writeable).is_ok()
    {
        return Ok(Ok(array));
    }
    let owner = Box::new(KeepAlive::new(ndarray));
    // SAFETY: an ndarray's memory is valid while the ndarray lives, and `owner` keeps it alive.
    Ok(Ok(unsafe { Array::from_raw_parts(fields.data, dtype, shape, strides, writeable, owner)? }))
}

/// Returns the raddle array that owns an ndarray's memory, if the chain of bases leads to one.
fn exporter_of<'py>(ndarray: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyArray>>> {
    let mut owner = ndarray.clone();
    while is_ndarray(&owner)? {
        // SAFETY: `owner` is an ndarray, so its `base` is null or a live object.
        let base = unsafe {
            Bound::from_borrowed_ptr_or_opt(owner.py(), (*owner.as_ptr().cast::<NdArray>()).base)
        };
        let Some(base) = base else { return Ok(None) };
        owner = base;
    }
    if !owner.is_exact_instance_of::<PyMemoryView>() {
        return Ok(None);
    }
    Ok(owner.getattr(interned!(owner.py(), "obj")).ok().and_then(|object| object.cast_into().ok()))
}
