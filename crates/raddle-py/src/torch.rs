//! What `raddle.torch` needs from native code.

use pyo3::prelude::*;

use crate::callback::Invoke;
use crate::lazy::interned;
use crate::segments::PySegments;

#[pymethods]
impl PySegments {
    /// The groups as tensors, once `raddle.torch` has been imported. `torch.compile` reads a native
    /// attribute as an input of its graph, whereas it would trace into a Python property.
    #[getter]
    fn _torch_groups<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let segments = &this.get().0;
        this.getattr(interned!(this.py(), "_to_torch_groups"))?
            .invoke((Self(segments.clone()), segments.is_consecutive()))
    }
}
