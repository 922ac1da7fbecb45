//! Compiles and launches C kernels for the Python class `raddle.RawKernel`.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::{Device, KernelArgument, Program, RawKernel, ensure};

use crate::array::PyArray;
use crate::interchange::numpy::is_numpy_scalar;
use crate::interpreter::exceptions::{Result, abbreviated, named};
use crate::operands::array_like::ArrayLike;
use crate::{arguments, device};

/// A C kernel that is compiled for one device.
#[pyclass(module = "raddle._raddle", frozen)]
pub struct CompiledKernel(RawKernel);

#[pymethods]
impl CompiledKernel {
    #[new]
    #[pyo3(signature = (source, name, device, *, options=Vec::new(), checks_types=true))]
    fn new(
        source: &str,
        name: &str,
        device: Option<&Bound<'_, PyAny>>,
        options: Vec<String>,
        checks_types: bool,
    ) -> Result<Self> {
        let device = device::parse_optional(device)?.map_or_else(raddle::default_device, Ok)?;
        let program = Program { source, name, options: &options, reads_types: checks_types };
        Ok(Self(RawKernel::from_program(program, device)?))
    }

    fn may_write(&self, nth: usize) -> bool {
        self.0.may_write(nth)
    }

    #[getter]
    fn largest_group(&self) -> usize {
        self.0.largest_group()
    }

    #[pyo3(signature = (groups, group_size, values, shared_bytes=0))]
    fn launch(
        &self,
        groups: &Bound<'_, PyAny>,
        group_size: &Bound<'_, PyAny>,
        values: &Bound<'_, PyTuple>,
        shared_bytes: usize,
    ) -> Result<()> {
        named("RawKernel", || {
            let (groups, group_size) = (arguments::shape(groups)?, arguments::shape(group_size)?);
            let values: Vec<_> = values.iter().collect();
            let values = values.iter().enumerate().map(argument).collect::<Result<Vec<_>>>()?;
            // SAFETY: raddle cannot check a C kernel. `RawKernel`'s documentation makes the author
            // responsible for its memory accesses.
            Ok(unsafe { self.0.launch(&groups, &group_size, shared_bytes, &values) }?)
        })
    }
}

fn argument<'a>((nth, value): (usize, &'a Bound<'_, PyAny>)) -> Result<KernelArgument<'a>> {
    if let Ok(array) = value.cast_exact::<PyArray>() {
        return Ok(KernelArgument::Array(&array.get().0));
    }
    ensure!(
        is_numpy_scalar(value)?,
        Type,
        "argument {nth} is {}, but must be an array on the GPU or a scalar with a NumPy type, such as np.int32(1)",
        abbreviated(value)
    );
    Ok(KernelArgument::Item(ArrayLike::new(value, Some(Device::Cpu))?.get().item()?))
}
