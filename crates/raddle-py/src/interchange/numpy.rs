//! NumPy's dtypes and arrays, as they come in. NumPy also reads lists and foreign buffers for us.

use std::ffi::{c_char, c_int};

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict, PyEllipsis, PyMemoryView};
use raddle::{Array, DType, ErrorKind, Kind, ensure, error};

use crate::array::PyArray;
use crate::interchange::dlpack::{self, Copying};
use crate::interpreter::exceptions::{Failure, Result};
use crate::interpreter::invoke::Invoke;
use crate::interpreter::keep_alive::KeepAlive;
use crate::interpreter::object_cache::{Lazy, imported, interned};
use crate::operands::array_like::is_untyped;
use crate::operands::lists::has_foreign_items;

/// The start of `PyArrayObject`, which is part of NumPy 2's ABI. Reading it directly is several
/// times faster than the buffer protocol, which also has no code for bfloat16.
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

/// The start of NumPy 2's `PyArray_Descr`.
#[repr(C)]
struct Descr {
    head: ffi::PyObject,
    scalar_type: *mut ffi::PyObject,
    kind: u8,
    code: c_char,
    byte_order: u8,
    former_flags: c_char,
    number: c_int,
    flags: u64,
    itemsize: isize,
}

/// Dtypes numbered from here on belong to other packages.
const FIRST_USER_DTYPE: c_int = 256;

fn dtype_class(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    imported!(py, "numpy", "dtype")
}

pub fn is_ndarray(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let class = imported!(object.py(), "numpy", "ndarray")?;
    // SAFETY: a live object and a live type. Unlike `isinstance`, this cannot be fooled by `__class__`.
    Ok(unsafe { ffi::PyObject_TypeCheck(object.as_ptr(), class.as_ptr().cast()) } != 0)
}

/// The NumPy dtype for one of ours.
pub fn dtype_object(py: Python<'_>, dtype: DType) -> PyResult<&Bound<'_, PyAny>> {
    static OBJECTS: [Lazy; DType::ALL.len()] = [const { Lazy::new() }; _];
    OBJECTS[dtype as usize].get_or_make(py, || {
        if dtype == DType::BFloat16 {
            py.import("ml_dtypes")?;
        }
        dtype_class(py)?.invoke((dtype.name(),))
    })
}

/// Our dtype for anything that `numpy.dtype` takes, and whether its bytes are swapped.
pub fn parse_dtype(spec: &Bound<'_, PyAny>) -> Result<(DType, bool)> {
    // SAFETY: `numpy.dtype` returns a descriptor.
    unsafe { read_descr(&dtype_class(spec.py())?.invoke((spec,))?) }
}

/// The dtype that a caller asks an array to have.
pub fn requested_dtype(spec: &Bound<'_, PyAny>) -> Result<DType> {
    let (dtype, is_swapped) = parse_dtype(spec)?;
    ensure!(
        !is_swapped,
        Type,
        "dtype {spec} is byte-swapped, but arrays have the machine's byte order; ask for {dtype}, or convert x.numpy()"
    );
    Ok(dtype)
}

/// # Safety
/// `object` must be a NumPy dtype.
unsafe fn read_descr(object: &Bound<'_, PyAny>) -> Result<(DType, bool)> {
    // SAFETY: the caller vouches for the type, and `object` keeps it alive.
    let descr = unsafe { &*object.as_ptr().cast::<Descr>() };
    let kind = match descr.kind {
        b'b' => Some(Kind::Bool),
        b'u' => Some(Kind::Unsigned),
        b'i' => Some(Kind::Signed),
        b'f' => Some(Kind::Float),
        b'c' => Some(Kind::Complex),
        _ => None,
    };
    let dtype = if descr.number < FIRST_USER_DTYPE {
        kind.and_then(|kind| DType::of(kind, descr.itemsize as usize))
    } else {
        let bfloat16 = dtype_object(object.py(), DType::BFloat16)?.getattr("type")?;
        (descr.scalar_type == bfloat16.as_ptr()).then_some(DType::BFloat16)
    };
    let Some(dtype) = dtype else {
        let name = object.invoke_method("__str__", ())?;
        return Err(error!(Type, "dtype {name} is not supported; only bool, integers, floats and complex numbers of up to 64 bits a part are").into());
    };
    let foreign_order = if cfg!(target_endian = "little") { b'>' } else { b'<' };
    Ok((dtype, descr.byte_order == foreign_order))
}

/// `numpy.asarray`. With `shares`, it fails rather than copy.
pub fn to_ndarray<'py>(
    object: &Bound<'py, PyAny>,
    dtype: Option<DType>,
    shares: bool,
) -> Result<Bound<'py, PyAny>> {
    let py = object.py();
    if dtype.is_none() && is_ndarray(object)? {
        return Ok(object.clone());
    }
    // NumPy would take bytes for a string.
    let object = match object.is_instance_of::<PyBytes>() {
        true => PyMemoryView::from(object)?.into_any(),
        false => object.clone(),
    };
    let dtype = dtype.map(|dtype| dtype_object(py, dtype)).transpose()?;
    let options: Option<Bound<'_, PyDict>> =
        shares.then(|| [("copy", false)].into_py_dict(py)).transpose()?;
    Ok(imported!(py, "numpy", "asarray")?.invoke_with((object, dtype), options.as_ref())?)
}

/// An array over another library's memory, or over a cleaned copy of it.
pub struct Imported<'py> {
    pub array: Array,
    /// The original and the copy, if it was byte-swapped, misaligned or strided by part of an item.
    copied: Option<[Bound<'py, PyAny>; 2]>,
    is_swapped: bool,
}

impl<'py> Imported<'py> {
    fn shared(array: Array) -> Self {
        Self { array, copied: None, is_swapped: false }
    }

    fn new(ndarray: Bound<'py, PyAny>) -> Result<Self> {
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

    /// The NumPy array that was copied, if one was.
    pub fn original(&self) -> Option<&Bound<'py, PyAny>> {
        self.copied.as_ref().map(|[original, _]| original)
    }

    /// Whether two elements of the original may share memory.
    pub fn may_overlap_itself(&self) -> Result<bool> {
        let Some(original) = self.original() else { return Ok(self.array.may_overlap_itself()) };
        // Any array can be shared as bytes.
        let py = original.py();
        let elements = original.get_item((PyEllipsis::get(py), py.None()))?;
        Self::new(elements.invoke_method("view", ("uint8",))?)?.may_overlap_itself()
    }

    /// The array, for a caller that will not write back. A copy then refuses writes.
    pub fn into_source(self) -> Array {
        if self.is_copy() { self.array.into_implicit_copy() } else { self.array }
    }

    /// Carries writes over to the original, if they went to a copy.
    pub fn write_back(&self) -> PyResult<()> {
        let Some([original, copy]) = &self.copied else { return Ok(()) };
        original.set_item(PyEllipsis::get(original.py()), copy)
    }
}

/// A NumPy array whose memory kernels cannot use as it lies.
struct Unshareable {
    dtype: DType,
    writeable: bool,
    is_swapped: bool,
}

fn share(ndarray: &Bound<'_, PyAny>) -> Result<std::result::Result<Array, Unshareable>> {
    ensure!(is_ndarray(ndarray)?, Type, "{} did not give a NumPy array", ndarray.get_type());
    let exporter = exporter_of(ndarray)?;
    let fields = ndarray.as_ptr().cast::<NdArray>();
    // SAFETY: it is an ndarray, whose descriptor is a live dtype.
    let descr = unsafe { Bound::from_borrowed_ptr(ndarray.py(), (*fields).descr) };
    // SAFETY: as above.
    let (dtype, is_swapped) = unsafe { read_descr(&descr)? };
    // SAFETY: as above. No Python code runs from here on, so nothing can reshape the array.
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
    let is_regular = fields.data.addr().is_multiple_of(dtype.alignment())
        && axes
            .all(|(&len, stride)| len == 1 || stride.unsigned_abs().is_multiple_of(dtype.size()));
    if !shape.contains(&0) && (is_swapped || !is_regular) {
        return Ok(Err(Unshareable { dtype, writeable, is_swapped }));
    }
    // Memory that has come back from NumPy needs no second owner, or round trips would pile them up.
    if let Some(exporter) = exporter
        && let Ok(array) = exporter.get().0.view_at(fields.data, dtype, shape, strides)
        && array.set_writeable(writeable).is_ok()
    {
        return Ok(Ok(array));
    }
    let owner = Box::new(KeepAlive::new(ndarray));
    // SAFETY: an ndarray's memory lives as long as it does, and the owner holds on to it.
    Ok(Ok(unsafe { Array::from_raw_parts(fields.data, dtype, shape, strides, writeable, owner)? }))
}

/// The array of ours whose memory an ndarray shows, if there is one.
fn exporter_of<'py>(ndarray: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyArray>>> {
    let mut owner = ndarray.clone();
    while is_ndarray(&owner)? {
        // SAFETY: it is an ndarray, whose base is null or a live object.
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

/// What becomes of the nulls in a column of pandas or Arrow.
#[derive(Clone, Copy, PartialEq)]
pub enum Nulls {
    Refused,
    NanAmongFloats,
}

/// Reads anything that DLPack, Arrow or NumPy can. Numbers that have no dtype of ours are read
/// straight into `dtype`, and others keep theirs. With `shares`, it fails rather than copy.
pub fn import<'py>(
    object: &Bound<'py, PyAny>,
    dtype: Option<DType>,
    shares: bool,
) -> Result<Imported<'py>> {
    import_with(object, dtype, shares, Nulls::Refused)
}

/// As [`import`], with a choice for nulls.
pub fn import_with<'py>(
    object: &Bound<'py, PyAny>,
    dtype: Option<DType>,
    shares: bool,
    nulls: Nulls,
) -> Result<Imported<'py>> {
    let py = object.py();
    if object.is_exact_instance(imported!(py, "numpy", "ndarray")?) {
        return import_through_numpy(object, dtype, shares, false);
    }
    // Python checks the objects that may hold missing values.
    let unwrapped = || {
        let dtype = dtype.map(|dtype| dtype_object(py, dtype)).transpose()?;
        let unwrap = imported!(py, "raddle._foreign", "unwrap")?;
        unwrap.invoke((object, dtype, shares, nulls == Nulls::NanAmongFloats))
    };
    if is_untyped(object)? {
        let plain = if has_foreign_items(object)? { &unwrapped()? } else { object };
        return import_through_numpy(plain, dtype, shares, true);
    }
    if is_numpy_scalar(object)? {
        return import_through_numpy(object, dtype, shares, false);
    }
    let mut refusal = None;
    if !is_ndarray(object)? && object.hasattr(interned!(py, "__dlpack__"))? {
        // What will not go through DLPack may still have a way through Arrow or NumPy.
        match dlpack::import(object, if shares { Copying::Never } else { Copying::IfItMust }) {
            Ok(array) => return Ok(Imported::shared(array)),
            Err(failure) if !object.hasattr(interned!(py, "__array__"))? => return Err(failure),
            Err(failure) => refusal = Some(failure),
        }
    } else if let Some(array) = crate::interchange::cuda::import(object)? {
        return Ok(Imported::shared(array));
    }
    let plain = unwrapped()?;
    if let Ok(column) = plain.cast_exact::<PyArray>() {
        let array = column.get().0.clone();
        // Only `asarray` hands the array to the caller, so elsewhere a write would be lost.
        let is_lost = nulls == Nulls::Refused && array.is_writeable();
        return Ok(Imported::shared(if is_lost { array.into_implicit_copy() } else { array }));
    }
    let is_list =
        !plain.hasattr(interned!(py, "__array__"))? && PyMemoryView::from(&plain).is_err();
    import_through_numpy(&plain, dtype, shares, is_list)
        .map_err(|failure| refusal.unwrap_or(failure))
}

fn import_through_numpy<'py>(
    object: &Bound<'py, PyAny>,
    dtype: Option<DType>,
    shares: bool,
    is_list: bool,
) -> Result<Imported<'py>> {
    let py = object.py();
    let read =
        |object: &Bound<'py, PyAny>, dtype| Imported::new(to_ndarray(object, dtype, shares)?);
    let retried = match read(object, dtype.filter(|_| is_list)) {
        Err(failure) if failure.is_type_error(py) && is_list => {
            // NumPy cannot read a bfloat16 out of a 0-d array of ours by itself.
            read(&imported!(py, "raddle._lists", "without_arrays")?.invoke((object,))?, dtype)
        }
        Err(failure) if failure.is_type_error(py) && dtype.is_some() => read(object, dtype),
        other => other,
    };
    match retried {
        Err(Failure::Raddle(error)) if error.kind() == ErrorKind::Type => {
            let why = imported!(py, "raddle._foreign", "why_not_numeric")?.invoke((object,))?;
            let why = if why.is_none() { error.to_string() } else { why.to_string() };
            Err(error!(Type, "{} has no numeric dtype: {why}", abbreviated(object)).into())
        }
        other => other,
    }
}

/// A repr that is short enough for a message.
pub fn abbreviated(object: &Bound<'_, PyAny>) -> String {
    let text = imported!(object.py(), "reprlib", "repr").and_then(|repr| repr.invoke((object,)));
    text.map_or_else(|_| object.get_type().to_string(), |text| text.to_string())
}

/// Whether it is a NumPy scalar.
pub fn is_numpy_scalar(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    object.is_instance(imported!(object.py(), "numpy", "generic")?)
}
