//! Converts the Python arguments of a launch to arrays and numbers on one device.

use pyo3::prelude::*;
use raddle::{Array, Item, KernelArgument};
use smallvec::SmallVec;

use super::signature::{ArgumentKind, Signature};
use crate::arguments::{is_untyped, python_number};
use crate::array::PyArray;
use crate::interchange::import::import;
use crate::interchange::numpy::{Imported, is_numpy_scalar};
use crate::interpreter::exceptions::{Failure, Result};
use crate::operands::array_like::device_for_import;

/// Another library's array.
pub struct ForeignArray<'py> {
    imported: Imported<'py>,
    /// The array that the kernel gets in place of `imported`: a copy on the kernel's device, or the
    /// copy that was made for an earlier argument that is the same Python object.
    replacement: Option<Array>,
}

/// One argument of a launch.
pub enum LaunchArgument<'a, 'py> {
    Raddle(&'a Array),
    Foreign(Box<ForeignArray<'py>>),
    Item(Item, ArgumentKind),
}

impl<'a, 'py> LaunchArgument<'a, 'py> {
    #[inline]
    fn new(object: &'a Bound<'py, PyAny>) -> Result<Self> {
        if let Ok(array) = object.cast_exact::<PyArray>() {
            return Ok(Self::Raddle(&array.get().0));
        }
        if let Some(number) = python_number(object)? {
            return Ok(Self::Item(number.to_item(number.default_dtype())?, ArgumentKind::Number));
        }
        let imported = import(object, None, false)?;
        if is_numpy_scalar(object)? {
            return Ok(Self::Item(imported.array.item()?, ArgumentKind::Scalar));
        }
        if is_untyped(object)? {
            // A list is converted to a temporary array, so a kernel's writes to it would be lost.
            imported.array.set_writeable(false)?;
        }
        Ok(Self::Foreign(Box::new(ForeignArray { imported, replacement: None })))
    }

    #[inline]
    pub fn for_kernel(&self) -> KernelArgument<'_> {
        match self {
            Self::Raddle(array) => KernelArgument::Array(array),
            Self::Foreign(foreign) => KernelArgument::Array(
                foreign.replacement.as_ref().unwrap_or(&foreign.imported.array),
            ),
            Self::Item(item, _) => KernelArgument::Item(*item),
        }
    }

    /// Whether the argument had to be byte-swapped or aligned, so that even `original` is a copy.
    pub fn is_converted(&self) -> bool {
        matches!(self, Self::Foreign(foreign) if foreign.imported.is_copy())
    }

    /// The argument's array before any move to the kernel's device.
    pub fn original(&self) -> Option<&Array> {
        match self {
            Self::Raddle(array) => Some(array),
            Self::Foreign(foreign) => Some(&foreign.imported.array),
            Self::Item(..) => None,
        }
    }

    /// If the kernel wrote to a copy of another library's array, copies the result to the original.
    #[inline]
    pub fn write_back(&self) -> Result<()> {
        let Self::Foreign(foreign) = self else { return Ok(()) };
        let ForeignArray { imported, replacement } = &**foreign;
        if let Some(replacement) = replacement {
            imported.array.fill(&replacement.to_device(imported.array.device())?)?;
        }
        Ok(imported.write_back()?)
    }
}

type Arguments<'a, 'py> = SmallVec<[LaunchArgument<'a, 'py>; 8]>;

/// Converts `objects` into `given`, moves other libraries' arrays to the kernel's device, and
/// returns the signature. `ndim` is the number of launch dimensions. `blame` names the object at a
/// position in an error.
#[inline]
pub fn convert_arguments<'a, 'py>(
    objects: &'a [Bound<'py, PyAny>],
    ndim: usize,
    given: &mut Arguments<'a, 'py>,
    blame: impl Fn(usize, Failure) -> Failure,
) -> Result<Signature> {
    for (nth, object) in objects.iter().enumerate() {
        given.push(LaunchArgument::new(object).map_err(|failure| blame(nth, failure))?);
    }
    let raddle_device = given.iter().find_map(|given| {
        if let LaunchArgument::Raddle(array) = given { Some(Ok(array.device())) } else { None }
    });
    let device = raddle_device
        .or_else(|| given.iter().find_map(LaunchArgument::original).map(device_for_import))
        .unwrap_or_else(raddle::default_device)?;
    let mut arguments = SmallVec::new();
    for nth in 0..given.len() {
        let (earlier, [this, ..]) = given.split_at_mut(nth) else { break };
        if let LaunchArgument::Foreign(foreign) = this
            && (foreign.imported.array.device() != device || foreign.imported.is_copy())
        {
            let same_object = (0..nth)
                .find(|&other| objects[other].is(&objects[nth]))
                .map(|other| earlier[other].for_kernel());
            if let Some(KernelArgument::Array(copy)) = same_object {
                foreign.replacement = Some(copy.clone());
            } else if foreign.imported.array.device() != device {
                foreign.replacement = Some(foreign.imported.array.to_device(device)?);
            }
        }
        let (dtype, kind) = match (&*this, this.for_kernel()) {
            (&LaunchArgument::Item(item, kind), _) => (item.dtype(), kind),
            (_, KernelArgument::Array(array)) => {
                if array.device() != device {
                    let error = raddle::error!(
                        Value,
                        "one array is on {device} and another on {}; move one with to_device",
                        array.device()
                    );
                    return Err(blame(nth, error.into()));
                }
                let mut last_axis = array.shape().iter().zip(array.strides()).rev().take(1);
                let has_contiguous_rows = last_axis
                    .all(|(&len, &stride)| len <= 1 || stride == array.dtype().size() as isize);
                (array.dtype(), ArgumentKind::Array { ndim: array.ndim(), has_contiguous_rows })
            }
            _ => unreachable!("only an item becomes KernelArgument::Item"),
        };
        arguments.push((dtype, kind));
    }
    Ok(Signature { device, level: raddle::simd_level(), ndim, arguments })
}
