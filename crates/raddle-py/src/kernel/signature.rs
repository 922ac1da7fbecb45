//! The arguments of a launch, and what of them the compiled code depends on.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::{Array, DType, Device, Item, KernelArgument, Kind, SimdLevel, ensure};
use smallvec::SmallVec;

use crate::array::PyArray;
use crate::interchange::numpy::{Imported, import, is_numpy_scalar};
use crate::interpreter::exceptions::Result;
use crate::operands::array_like::{home_of, is_untyped, plain_number};

/// What the code for one argument depends on.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// One of Python's own numbers.
    Number,
    Scalar,
    Array {
        ndim: usize,
        has_contiguous_rows: bool,
    },
}

#[derive(Clone, PartialEq)]
pub struct Signature {
    pub device: Device,
    level: SimdLevel,
    ndim: usize,
    arguments: SmallVec<[(DType, Form); 8]>,
}

/// An argument, as it was given.
pub enum Given<'a, 'py> {
    Own(&'a Array),
    /// Another library's array, and its copy if the kernel runs on another device.
    Foreign(Box<(Imported<'py>, Option<Array>)>),
    Item(Item, Form),
}

impl<'a, 'py> Given<'a, 'py> {
    #[inline]
    fn new(object: &'a Bound<'py, PyAny>) -> Result<Self> {
        if let Ok(array) = object.cast_exact::<PyArray>() {
            return Ok(Self::Own(&array.get().0));
        }
        if let Some(number) = plain_number(object)? {
            return Ok(Self::Item(number.to_item(number.default_dtype())?, Form::Number));
        }
        let imported = import(object, None, false)?;
        if is_numpy_scalar(object)? {
            return Ok(Self::Item(imported.array.item()?, Form::Scalar));
        }
        if is_untyped(object)? {
            // What was written to a list's copy would be lost.
            imported.array.set_writeable(false)?;
        }
        Ok(Self::Foreign(Box::new((imported, None))))
    }

    #[inline]
    pub fn argument(&self) -> KernelArgument<'_> {
        match self {
            Self::Own(array) => KernelArgument::Array(array),
            Self::Foreign(foreign) => {
                KernelArgument::Array(foreign.1.as_ref().unwrap_or(&foreign.0.array))
            }
            Self::Item(item, _) => KernelArgument::Item(*item),
        }
    }

    /// Whether its bytes had to be swapped or aligned, so that `original` is itself a copy.
    pub fn is_converted(&self) -> bool {
        matches!(self, Self::Foreign(foreign) if foreign.0.is_copy())
    }

    pub fn original(&self) -> Option<&Array> {
        match self {
            Self::Own(array) => Some(array),
            Self::Foreign(foreign) => Some(&foreign.0.array),
            Self::Item(..) => None,
        }
    }
}

type Arguments<'a, 'py> = SmallVec<[Given<'a, 'py>; 8]>;

/// Fills `given` with the arguments, brought to one device, and says what they are.
#[inline]
pub fn gather<'a, 'py>(
    objects: &'a [Bound<'py, PyAny>],
    ndim: usize,
    given: &mut Arguments<'a, 'py>,
) -> Result<Signature> {
    for object in objects {
        given.push(Given::new(object)?);
    }
    let own = given.iter().find_map(|given| {
        if let Given::Own(array) = given { Some(Ok(array.device())) } else { None }
    });
    let device = own
        .or_else(|| given.iter().find_map(Given::original).map(home_of))
        .unwrap_or_else(raddle::default_device)?;
    let mut arguments = SmallVec::new();
    for nth in 0..given.len() {
        let (earlier, [this, ..]) = given.split_at_mut(nth) else { break };
        if let Given::Foreign(foreign) = this
            && (foreign.0.array.device() != device || foreign.0.is_copy())
        {
            let twin = (0..nth)
                .find(|&other| objects[other].is(&objects[nth]))
                .map(|other| earlier[other].argument());
            if let Some(KernelArgument::Array(copy)) = twin {
                foreign.1 = Some(copy.clone());
            } else if foreign.0.array.device() != device {
                foreign.1 = Some(foreign.0.array.to_device(device)?);
            }
        }
        let (dtype, form) = match (&*this, this.argument()) {
            (&Given::Item(item, form), _) => (item.dtype(), form),
            (_, KernelArgument::Array(array)) => {
                ensure!(
                    array.device() == device,
                    Value,
                    "one array is on {device} and another on {}; move one with to_device",
                    array.device()
                );
                let mut rows = array.shape().iter().zip(array.strides()).rev().take(1);
                let has_contiguous_rows =
                    rows.all(|(&len, &stride)| len <= 1 || stride == array.dtype().size() as isize);
                (array.dtype(), Form::Array { ndim: array.ndim(), has_contiguous_rows })
            }
            _ => unreachable!("all else is an array"),
        };
        ensure!(
            dtype.kind() != Kind::Complex,
            Type,
            "argument {nth} is {dtype}, but kernels take real numbers; pass .real and .imag"
        );
        arguments.push((dtype, form));
    }
    Ok(Signature { device, level: raddle::simd_level(), ndim, arguments })
}

impl Signature {
    pub fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let describe = |&(dtype, form): &(DType, Form)| match form {
            Form::Number => ("number", dtype.name(), 0, false),
            Form::Scalar => ("scalar", dtype.name(), 0, false),
            Form::Array { ndim, has_contiguous_rows } => {
                ("array", dtype.name(), ndim, has_contiguous_rows)
            }
        };
        let arguments = PyTuple::new(py, self.arguments.iter().map(describe))?;
        (self.device.to_string(), self.level.name(), self.ndim, arguments).into_pyobject(py)
    }
}
