//! Keeps a kernel's compiled variants, and calls the compiler when none suits a launch.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit};
use raddle::compiled::{Accumulated, Fold, NativeCode, Program};
use smallvec::SmallVec;

use super::arguments::convert_arguments;
use super::assumptions::Assumptions;
use super::bindings::Bindings;
use super::compiler_support::GpuProgram;
use super::signature::Signature;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::invoke::Invoke;

/// The most variants that a kernel keeps for one signature. They differ in the values of the
/// globals that the kernel reads.
const VARIANTS_KEPT: usize = 8;

/// What the compiler reports about the code of one variant.
pub(super) struct CodeProperties {
    /// The positions of the arguments that the kernel may write.
    pub written: Vec<usize>,
    pub uses_groups: bool,
    pub has_loops: bool,
    bindings: Py<Bindings>,
    pub assumptions: Assumptions,
}

impl CodeProperties {
    /// This is written by hand because a derived `FromPyObject` uses PyO3's lazy cells, which are
    /// not fork-safe. See [`crate::interpreter::object_cache`].
    fn read(owner: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self {
            written: owner.getattr("written")?.extract()?,
            uses_groups: owner.getattr("uses_groups")?.extract()?,
            has_loops: owner.getattr("has_loops")?.extract()?,
            bindings: owner.getattr("bindings")?.cast_into::<Bindings>()?.unbind(),
            assumptions: Assumptions::read(&owner.getattr("assumptions")?)?,
        })
    }
}

/// Reads the arguments that the kernel only accumulates into.
fn read_accumulated(owner: &Bound<'_, PyAny>) -> PyResult<Vec<Accumulated>> {
    let entries: Vec<(usize, usize, String)> = owner.getattr("accumulated")?.extract()?;
    let describe = |(argument, slot, kind): (usize, usize, String)| {
        let fold = match kind.as_str() {
            "add" => Fold::Sum,
            "min" => Fold::Min,
            "max" => Fold::Max,
            _ => return None,
        };
        Some(Accumulated { argument, slot, fold })
    };
    Ok(entries.into_iter().filter_map(describe).collect())
}

/// A kernel's code for one signature and one set of values of its globals.
pub(super) struct Variant {
    signature: Signature,
    /// Whether the compiler was allowed to make [`Assumptions`].
    may_assume: bool,
    pub program: Arc<Program>,
    pub properties: CodeProperties,
    /// The compiler's Python object, which keeps the code loaded and raises the launch's errors.
    pub owner: Py<PyAny>,
}

/// The base class of `raddle.Kernel`. The subclass supplies `_compile`.
#[pyclass(module = "raddle._raddle", subclass, frozen)]
#[derive(Default)]
pub struct Dispatcher {
    /// The compiled variants, newest first.
    variants: Mutex<Vec<Arc<Variant>>>,
}

impl Dispatcher {
    /// The lock is only taken with the GIL held, and is never held while Python code runs, so it
    /// cannot deadlock.
    fn variants(&self) -> MutexGuard<'_, Vec<Arc<Variant>>> {
        self.variants.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns a variant for `signature` whose globals are still current, and compiles one if there
    /// is none.
    #[inline]
    pub(super) fn variant(
        this: &Bound<'_, Self>,
        signature: &Signature,
        may_assume: bool,
    ) -> Result<Arc<Variant>> {
        let (py, kernel) = (this.py(), this.get());
        let fits = |variant: &&Arc<Variant>| {
            variant.may_assume == may_assume && variant.signature == *signature
        };
        let newest = kernel.variants().iter().find(fits).cloned();
        if let Some(newest) = newest
            && newest.properties.bindings.get().are_current(py)?
        {
            return Ok(newest);
        }
        let candidates: SmallVec<[_; VARIANTS_KEPT]> =
            kernel.variants().iter().filter(fits).cloned().collect();
        for candidate in &candidates {
            if candidate.properties.bindings.get().are_current(py)? {
                return Ok(candidate.clone());
            }
        }
        let variant = Arc::new(Self::compile(this, signature, may_assume)?);
        // Dropping a variant can run Python code, so `candidates` keeps the evicted variants alive
        // until the lock has been released.
        let evicted = candidates.get(VARIANTS_KEPT - 1..).unwrap_or_default();
        let mut variants = kernel.variants();
        variants.retain(|kept| !evicted.iter().any(|old| Arc::ptr_eq(old, kept)));
        variants.insert(0, variant.clone());
        Ok(variant)
    }

    #[cold]
    fn compile(this: &Bound<'_, Self>, signature: &Signature, may_assume: bool) -> Result<Variant> {
        let request = (signature.to_python(this.py())?, may_assume);
        let owner = this.invoke_method("_compile", request)?;
        let properties = CodeProperties::read(&owner)?;
        let program = match owner.getattr("native")?.extract::<Option<[usize; 5]>>()? {
            Some([entry, lanes, state_bytes, shared_bytes, cost]) => Arc::new(Program::for_cpu(
                NativeCode { entry, lanes, state_bytes, shared_bytes, cost },
                properties.uses_groups,
                owner.getattr("has_open_loops")?.extract()?,
                read_accumulated(&owner)?,
            )),
            None => owner
                .getattr("gpu_program")?
                .cast_into::<GpuProgram>()
                .map_err(PyErr::from)?
                .get()
                .0
                .clone(),
        };
        Ok(Variant {
            signature: signature.clone(),
            may_assume,
            program,
            properties,
            owner: owner.unbind(),
        })
    }
}

#[pymethods]
impl Dispatcher {
    #[new]
    #[pyo3(signature = (*_args, **_options))]
    fn new(_args: &Bound<'_, PyTuple>, _options: Option<&Bound<'_, PyAny>>) -> Self {
        Self::default()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
        let Ok(variants) = self.variants.try_lock() else { return Ok(()) };
        variants.iter().try_for_each(|variant| {
            visit.call(&variant.owner)?;
            visit.call(&variant.properties.bindings)
        })
    }

    #[staticmethod]
    fn _signature<'py>(ndim: usize, args: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyTuple>> {
        named("kernel", || {
            let objects: Vec<_> = args.iter().collect();
            Ok(convert_arguments(&objects, ndim, &mut SmallVec::new())?.to_python(args.py())?)
        })
    }
}
