//! Keeps a kernel's compiled variants, and calls the compiler when none suits a launch.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use raddle::KernelArgument;
use raddle::compiled::{Accumulated, Fold, Grid, NativeCode, Program};
use smallvec::SmallVec;

use super::assumptions::Assumptions;
use super::bindings::Bindings;
use super::compiler_support::GpuProgram;
use super::hidden::Hidden;
use super::signature::Signature;
use super::structure::{Call, Structure};
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::invoke::Invoke;

/// The most variants that a kernel keeps for one signature. They differ in their constant
/// arguments, in the launch numbers that were compiled in, or in the globals that the kernel reads.
const VARIANTS_KEPT: usize = 64;

/// The most of those variants that differ only in their globals, whose old values they keep alive.
const VERSIONS_KEPT: usize = 8;

/// The launch numbers, as [`Program`] defines them.
type Numbers = SmallVec<[i64; 32]>;

/// The index of a launch number, the greatest value that the compiler would compile in, and the
/// value that it did compile in. With no value, the code serves all that are negative or greater.
type Guard = (usize, i64, Option<i64>);

/// What the compiler reports about the code of one variant.
pub(super) struct CodeProperties {
    /// The positions of the arguments that the kernel may write.
    pub written: Vec<usize>,
    pub uses_groups: bool,
    pub has_loops: bool,
    bindings: Py<Bindings>,
    guards: Vec<Guard>,
    pub hidden: Vec<Hidden>,
    pub assumptions: Assumptions,
}

impl CodeProperties {
    /// This is written by hand because a derived `FromPyObject` uses PyO3's lazy cells, which are
    /// not fork-safe. See [`crate::interpreter::object_cache`].
    fn read(owner: &Bound<'_, PyAny>) -> Result<Self> {
        let hidden = owner.getattr("hidden")?.try_iter()?;
        Ok(Self {
            written: owner.getattr("written")?.extract()?,
            uses_groups: owner.getattr("uses_groups")?.extract()?,
            has_loops: owner.getattr("has_loops")?.extract()?,
            bindings: owner
                .getattr("bindings")?
                .cast_into::<Bindings>()
                .map_err(PyErr::from)?
                .unbind(),
            guards: owner.getattr("guards")?.extract()?,
            hidden: hidden.map(|description| Hidden::read(description?)).collect::<Result<_>>()?,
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

/// All that selects the variant for a launch.
pub(super) struct Request<'a> {
    pub signature: &'a Signature,
    pub structure: &'a Structure,
    pub grid: Grid,
    pub arguments: &'a [KernelArgument<'a>],
}

impl Request<'_> {
    /// Returns the fields of the compiler's `Launch`.
    pub fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let mut numbers = Numbers::new();
        Program::push_numbers(self.grid, self.arguments, &mut numbers);
        let (device, level, ndim, parameters) = self.signature.to_python(py)?;
        let structure = self.structure.clone_ref(py);
        (device, level, ndim, parameters, structure, numbers.to_vec()).into_pyobject(py)
    }
}

/// A kernel's code for one signature, and one set of the values that were compiled in.
pub(super) struct Variant {
    signature: Signature,
    structure: Structure,
    /// Whether the compiler was allowed to make [`Assumptions`].
    may_assume: bool,
    pub program: Arc<Program>,
    pub properties: CodeProperties,
    /// The compiler's Python object, which keeps the code loaded and raises the launch's errors.
    pub owner: Py<PyAny>,
}

impl Variant {
    #[inline]
    fn has_signature(&self, request: &Request<'_>, may_assume: bool) -> bool {
        self.may_assume == may_assume
            && self.signature == *request.signature
            && self.structure.nodes == request.structure.nodes
    }

    /// `numbers` is filled on first use, so that a kernel with no guards never computes it.
    #[inline]
    fn guards_hold(&self, request: &Request<'_>, numbers: &mut Numbers) -> bool {
        self.properties.guards.iter().all(|&(slot, most, value)| {
            if numbers.is_empty() {
                Program::push_numbers(request.grid, request.arguments, numbers);
            }
            numbers.get(slot).copied().filter(|number| (0..=most).contains(number)) == value
        })
    }

    /// Whether the globals and tables are as the compiler saw them. This may run Python code.
    #[inline]
    fn is_current(&self, py: Python<'_>) -> Result<bool> {
        if !self.properties.bindings.get().are_current(py)? {
            return Ok(false);
        }
        for hidden in &self.properties.hidden {
            if !hidden.is_current(py)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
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

    /// Returns a variant that suits the request, and compiles one if there is none.
    #[inline]
    pub(super) fn variant(
        this: &Bound<'_, Self>,
        request: &Request<'_>,
        may_assume: bool,
    ) -> Result<Arc<Variant>> {
        let mut numbers = Numbers::new();
        let fits = |variant: &&Arc<Variant>| {
            variant.has_signature(request, may_assume)
                && variant.structure.has_same_constants(request.structure)
                && variant.guards_hold(request, &mut numbers)
        };
        let newest = this.get().variants().iter().find(fits).cloned();
        match newest {
            Some(newest) if newest.is_current(this.py())? => Ok(newest),
            _ => Self::search_or_compile(this, request, may_assume),
        }
    }

    fn search_or_compile(
        this: &Bound<'_, Self>,
        request: &Request<'_>,
        may_assume: bool,
    ) -> Result<Arc<Variant>> {
        let (py, kernel, mut numbers) = (this.py(), this.get(), Numbers::new());
        let has_signature = |variant: &&Arc<Variant>| variant.has_signature(request, may_assume);
        let candidates: Vec<_> = kernel.variants().iter().filter(has_signature).cloned().collect();
        let mut outdated = Vec::new();
        for candidate in &candidates {
            let are_equivalent = candidate.properties.bindings.get().are_equivalent.bind(py);
            if candidate.guards_hold(request, &mut numbers)
                && candidate
                    .structure
                    .has_equivalent_constants(request.structure, are_equivalent)?
            {
                if candidate.is_current(py)? {
                    return Ok(candidate.clone());
                }
                outdated.push(candidate);
            }
        }
        let variant = Arc::new(Self::compile(this, request, may_assume)?);
        // Dropping a variant can run Python code, so `candidates` keeps the evicted variants alive
        // until the lock has been released.
        let too_many = candidates.iter().skip(VARIANTS_KEPT - 1);
        let evicted: Vec<_> =
            outdated.into_iter().skip(VERSIONS_KEPT - 1).chain(too_many).collect();
        let mut variants = kernel.variants();
        variants.retain(|kept| !evicted.iter().any(|old| Arc::ptr_eq(old, kept)));
        variants.insert(0, variant.clone());
        Ok(variant)
    }

    #[cold]
    fn compile(this: &Bound<'_, Self>, request: &Request<'_>, may_assume: bool) -> Result<Variant> {
        let owner = this.invoke_method("_compile", (request.to_python(this.py())?, may_assume))?;
        let properties = CodeProperties::read(&owner)?;
        let program = match owner.getattr("native")?.extract::<Option<[usize; 6]>>()? {
            Some([entry, lanes, state_bytes, shared_bytes, cost, lane_axis]) => {
                Arc::new(Program::for_cpu(
                    NativeCode { entry, lanes, state_bytes, shared_bytes, cost, lane_axis },
                    properties.uses_groups,
                    owner.getattr("has_open_loops")?.extract()?,
                    read_accumulated(&owner)?,
                ))
            }
            None => owner
                .getattr("gpu_program")?
                .cast_into::<GpuProgram>()
                .map_err(PyErr::from)?
                .get()
                .0
                .clone(),
        };
        Ok(Variant {
            signature: request.signature.clone(),
            structure: request.structure.clone_ref(this.py()),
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
            variant.structure.constants.iter().try_for_each(|constant| visit.call(constant))?;
            variant.properties.hidden.iter().try_for_each(|hidden| visit.call(hidden.object()))?;
            visit.call(&variant.properties.bindings)
        })
    }

    /// Returns a call's structure and values, and whether a value is a `Ragged` or a `Records`.
    #[staticmethod]
    fn _take_apart<'py>(
        args: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
    ) -> Result<(Structure, Vec<Bound<'py, PyAny>>, bool)> {
        let mut call = Call::default();
        named("kernel", || call.fill(args, Some(keywords)))?;
        Ok((call.structure, call.values.into_vec(), call.has_columns))
    }
}
