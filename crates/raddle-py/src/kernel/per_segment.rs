//! Launches the compiled code of a `per_segment` function. The Python side checks the arguments.

use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyFloat, PyList};
use raddle::compiled::{SegmentArgument, SegmentCode, SegmentFault, SegmentProgram};
use smallvec::SmallVec;

use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::segments::class::PySegments;
use crate::segments::ragged::Batch;

/// The loaded code of a `per_segment` function, for one device and signature.
#[pyclass(module = "raddle._raddle", frozen)]
pub struct SegmentLauncher(SegmentProgram);

#[pymethods]
impl SegmentLauncher {
    #[staticmethod]
    fn for_cpu(entry: usize, slot_count: usize, group_cost: usize, row_cost: usize) -> Self {
        Self(SegmentProgram::for_cpu(SegmentCode { entry, slot_count, group_cost, row_cost }))
    }

    #[staticmethod]
    fn for_gpu(device: &str, source: &str) -> Result<Self> {
        Ok(Self(SegmentProgram::for_gpu(device.parse()?, source)?))
    }

    /// Runs the code, and returns the first failed check. An argument is an array, an int64, a
    /// float64, a `Batch` for its mapped segments, or a `Segments` for segments that are not mapped.
    fn launch(&self, count: usize, arguments: &Bound<'_, PyList>) -> Result<Option<SegmentFault>> {
        let objects: SmallVec<[_; 16]> = arguments.iter().collect();
        let converted = objects.iter().map(convert).collect::<PyResult<SmallVec<[_; 16]>>>()?;
        let interruption = OnceLock::new();
        let is_interrupted = || {
            Python::attach(|py| py.check_signals())
                .map_err(|error| interruption.set(error))
                .is_err()
        };
        // SAFETY: the compiler's caller picks the code by the arguments' signature, allocates the
        // results, and keeps the code loaded.
        let launch = || unsafe { self.0.launch(count, &converted, &is_interrupted) };
        let fault = named("per_segment", || Ok(compute(arguments.py(), usize::MAX, launch)?))?;
        interruption.into_inner().map_or(Ok(fault), |error| Err(error.into()))
    }
}

fn convert<'a>(object: &'a Bound<'_, PyAny>) -> PyResult<SegmentArgument<'a>> {
    Ok(if let Ok(array) = object.cast_exact::<PyArray>() {
        SegmentArgument::Array(&array.get().0)
    } else if let Ok(batch) = object.cast_exact::<Batch>() {
        SegmentArgument::Segments { segments: batch.get().0.segments(), is_mapped: true }
    } else if let Ok(segments) = object.cast_exact::<PySegments>() {
        SegmentArgument::Segments {
            segments: segments.get().planned(object.py())?,
            is_mapped: false,
        }
    } else if let Ok(float) = object.cast_exact::<PyFloat>() {
        SegmentArgument::Number(float.value().to_bits() as i64)
    } else {
        SegmentArgument::Number(object.extract()?)
    })
}

/// The byte offset of each field in the struct that a `per_segment` function's CPU code receives.
#[pyfunction]
pub fn segment_layout(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    raddle::compiled::segment_layout().into_py_dict(py)
}
