//! Checks that the globals, closure values and attributes compiled into a kernel are unchanged.

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use pyo3::{PyTraverseError, PyVisit};

use crate::interpreter::invoke::Invoke;

/// How a launch looks up the current value of a global or attribute that the kernel read. The
/// compiler passes these as `"item"`, `"field"` and `"attribute"`.
#[derive(Clone, Copy)]
enum Lookup {
    /// An item of a dict, such as a module's globals.
    Item,
    /// An attribute of a function or a closure cell, whose lookup runs no Python code.
    Field,
    /// Any other attribute, which may be a property.
    Attribute,
}

type BindingFields = (String, Py<PyAny>, Py<PyString>, Py<PyAny>);

struct Binding {
    lookup: Lookup,
    holder: Py<PyAny>,
    name: Py<PyString>,
    /// The value that the compiler saw.
    value: Py<PyAny>,
}

/// Every value that the compiler read from outside a kernel's arguments.
#[pyclass(module = "raddle._raddle", frozen)]
pub struct Bindings {
    bindings: Vec<Binding>,
    /// The sentinel value for a name that is absent from its dict.
    missing: Py<PyAny>,
    getattr: Py<PyAny>,
    /// A Python function that says whether two distinct objects compile to the same code.
    #[pyo3(get)]
    pub(super) are_equivalent: Py<PyAny>,
}

#[pymethods]
impl Bindings {
    #[new]
    fn new(
        py: Python<'_>,
        bindings: Vec<BindingFields>,
        missing: Py<PyAny>,
        are_equivalent: Py<PyAny>,
    ) -> PyResult<Self> {
        let bindings = bindings.into_iter().map(|(lookup, holder, name, value)| {
            let lookup = match lookup.as_str() {
                "item" => Lookup::Item,
                "field" => Lookup::Field,
                _ => Lookup::Attribute,
            };
            Binding { lookup, holder, name, value }
        });
        let getattr = py.import("builtins")?.getattr("getattr")?.unbind();
        Ok(Self { bindings: bindings.collect(), missing, getattr, are_equivalent })
    }

    /// Whether each binding still has the value that the compiler saw.
    pub fn are_current(&self, py: Python<'_>) -> PyResult<bool> {
        for binding in &self.bindings {
            let now = match self.read(py, binding) {
                Ok(now) => now,
                // Recompiling reports the exception, with the source line that reads the name.
                Err(error) if error.is_instance_of::<PyException>(py) => return Ok(false),
                Err(error) => return Err(error),
            };
            if !now.is(&binding.value)
                && !self.are_equivalent.bind(py).invoke((now, &binding.value))?.is_truthy()?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Lets the garbage collector find a cycle: a module's globals hold its kernels, whose bindings
    /// hold those globals.
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.bindings.iter().try_for_each(|binding| {
            visit.call(&binding.holder)?;
            visit.call(&binding.value)
        })
    }
}

impl Bindings {
    #[inline]
    fn read<'py>(&self, py: Python<'py>, binding: &Binding) -> PyResult<Bound<'py, PyAny>> {
        let (holder, name) = (binding.holder.bind(py), binding.name.bind(py));
        match binding.lookup {
            Lookup::Item => {
                let item = holder.cast::<PyDict>()?.get_item(name)?;
                Ok(item.unwrap_or_else(|| self.missing.bind(py).clone()))
            }
            Lookup::Field => holder.getattr(name),
            Lookup::Attribute => self.getattr.bind(py).invoke((holder, name)),
        }
    }
}
