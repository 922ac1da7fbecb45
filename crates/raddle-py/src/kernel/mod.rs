//! Launches Python kernels. `raddle._compiler` compiles them; a warm launch never leaves Rust.

mod assumptions;
mod bindings;
pub mod raw_kernel;
mod signature;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use raddle::compiled::{Grid, NativeCode, Program};
use raddle::{Tuple, ensure};
use raddle_gpu::CacheEntry;
use smallvec::SmallVec;

use self::assumptions::Assumptions;
pub use self::bindings::Bindings;
use self::signature::{Given, Signature, gather};
use crate::arguments;
use crate::interpreter::invoke::Invoke;

use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;

/// How many variants a kernel keeps for one signature, each for other values of its globals.
const VARIANTS_KEPT: usize = 8;

/// What the compiler returns.
struct Compiled {
    written: Vec<usize>,
    uses_groups: bool,
    has_loops: bool,
    bindings: Py<Bindings>,
    assumptions: Assumptions,
}

impl Compiled {
    /// Deriving this would bring in the cells that [`crate::interpreter::object_cache`] avoids.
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

struct Variant {
    signature: Signature,
    /// Whether the compiler was allowed to make [`Assumptions`].
    may_assume: bool,
    program: Arc<Program>,
    facts: Compiled,
    /// It keeps the code loaded, and words the errors.
    owner: Py<PyAny>,
}

/// The base of `raddle.Kernel`, which supplies `_compile`.
#[pyclass(module = "raddle._raddle", subclass, frozen)]
#[derive(Default)]
pub struct Dispatcher {
    /// The newest is first.
    variants: Mutex<Vec<Arc<Variant>>>,
}

impl Dispatcher {
    /// The lock is only ever taken with the GIL, and never held while Python runs.
    fn variants(&self) -> MutexGuard<'_, Vec<Arc<Variant>>> {
        self.variants.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Dispatcher {
    #[new]
    #[pyo3(signature = (*_args, **_options))]
    fn new(_args: &Bound<'_, PyTuple>, _options: Option<&Bound<'_, PyAny>>) -> Self {
        Self::default()
    }

    /// A launcher that runs the kernel once for each point of a shape, the last axis varying fastest.
    fn forall(this: Py<Self>, shape: &Bound<'_, PyAny>) -> Result<Launcher> {
        named("forall", || {
            let (ndim, groups) = dimensions(shape)?;
            Ok(Launcher {
                kernel: this,
                grid: Grid { groups, group_size: [1; 3] },
                ndim,
                has_groups: false,
            })
        })
    }

    fn __getitem__(this: Py<Self>, grid: &Bound<'_, PyAny>) -> Result<Launcher> {
        named("kernel", || {
            let pair = grid.cast::<PyTuple>().ok().filter(|pair| pair.len() == 2);
            let pair = pair.ok_or_else(|| {
                raddle::error!(
                    Type,
                    "launch it as k[groups, group_size](...) or k.forall(shape)(...), not k[{grid}]"
                )
            })?;
            let ((ndim, groups), (other, group_size)) =
                (dimensions(&pair.get_item(0)?)?, dimensions(&pair.get_item(1)?)?);
            ensure!(
                ndim == other,
                Value,
                "the groups have {ndim} dimensions, but the group size has {other}"
            );
            Ok(Launcher { kernel: this, grid: Grid { groups, group_size }, ndim, has_groups: true })
        })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
        let Ok(variants) = self.variants.try_lock() else { return Ok(()) };
        variants.iter().try_for_each(|variant| {
            visit.call(&variant.owner)?;
            visit.call(&variant.facts.bindings)
        })
    }

    #[staticmethod]
    fn _signature<'py>(ndim: usize, args: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyTuple>> {
        named("kernel", || {
            let objects: Vec<_> = args.iter().collect();
            Ok(gather(&objects, ndim, &mut SmallVec::new())?.to_python(args.py())?)
        })
    }
}

/// The number of dimensions, and their lengths from the fastest.
fn dimensions(shape: &Bound<'_, PyAny>) -> Result<(usize, [usize; 3])> {
    let lens = arguments::shape(shape)?;
    ensure!(
        (1..=3).contains(&lens.len()),
        Value,
        "{} has {} dimensions, but a launch has 1 to 3",
        Tuple(&lens),
        lens.len()
    );
    Ok((lens.len(), std::array::from_fn(|d| lens.iter().rev().nth(d).copied().unwrap_or(1))))
}

/// A kernel and its work-items. Call it with the arguments.
#[pyclass(module = "raddle._raddle", frozen)]
pub struct Launcher {
    kernel: Py<Dispatcher>,
    grid: Grid,
    ndim: usize,
    has_groups: bool,
}

#[pymethods]
impl Launcher {
    #[pyo3(signature = (*args))]
    fn __call__(&self, args: &Bound<'_, PyTuple>) -> Result<()> {
        // The lists are filled in place: collecting and moving them slows a warm launch.
        let (py, mut objects) = (args.py(), SmallVec::<[_; 8]>::new());
        args.iter().for_each(|object| objects.push(object));
        let (mut given, mut arguments) = (SmallVec::new(), SmallVec::<[_; 8]>::new());
        let signature = named("kernel", || gather(&objects, self.ndim, &mut given))?;
        given.iter().for_each(|given| arguments.push(given.argument()));
        let mut variant = self.variant(py, &signature, true)?;
        if !variant.facts.assumptions.hold(&variant.program, self.grid, &arguments) {
            variant = self.variant(py, &signature, false)?;
        }
        let (facts, owner) = (&variant.facts, variant.owner.bind(py));
        if facts.uses_groups && !self.has_groups {
            owner.invoke_method("refuse_forall", ())?;
        }
        for &nth in &facts.written {
            let Some(array) = given[nth].original() else { continue };
            if let Err(why) = array.check_writeable() {
                owner.invoke_method("refuse_write", (nth, why.to_string()))?;
            }
            if array.device() == signature.device {
                continue;
            }
            let is_apart = |other: usize| {
                objects[other].is(&objects[nth])
                    || !given[other].original().is_some_and(|theirs| theirs.may_share_memory(array))
            };
            ensure!(
                !array.may_overlap_itself() && (0..given.len()).all(is_apart),
                Value,
                "kernel: argument {nth} overlaps itself or another on the host; move their base to {} first",
                signature.device
            );
        }
        if given.iter().any(Given::is_converted) {
            let converted: Vec<_> = given.iter().map(Given::is_converted).collect();
            owner.invoke_method("check_converted", (args, converted))?;
        }

        let interruption = OnceLock::new();
        let is_interrupted = || {
            Python::attach(|py| py.check_signals())
                .map_err(|error| interruption.set(error))
                .is_err()
        };
        let items = self
            .grid
            .groups
            .into_iter()
            .chain(self.grid.group_size)
            .fold(16, usize::saturating_mul);
        // SAFETY: the variant was compiled for these arguments, and its owner keeps the code loaded.
        // It checks its indices, unless its author asked that it not.
        let launch = || unsafe { variant.program.launch(self.grid, &arguments, &is_interrupted) };
        let fault = named("kernel", || {
            Ok(compute(py, if facts.has_loops { usize::MAX } else { items }, launch)?)
        })?;
        for &nth in &facts.written {
            if let Given::Foreign(foreign) = &given[nth] {
                let (imported, moved) = &**foreign;
                moved
                    .as_ref()
                    .map(|moved| imported.array.fill(&moved.to_device(imported.array.device())?))
                    .transpose()?;
                imported.write_back()?;
            }
        }
        match (interruption.into_inner(), fault) {
            (Some(error), _) => Err(error.into()),
            (None, Some(fault)) => {
                Ok(owner.invoke_method("report", <(i64, i64, i64)>::from(fault)).map(drop)?)
            }
            (None, None) => Ok(()),
        }
    }
}

impl Launcher {
    #[inline]
    fn variant(
        &self,
        py: Python<'_>,
        signature: &Signature,
        may_assume: bool,
    ) -> Result<Arc<Variant>> {
        let kernel = self.kernel.get();
        let fits = |variant: &&Arc<Variant>| {
            variant.may_assume == may_assume && variant.signature == *signature
        };
        let newest = kernel.variants().iter().find(fits).cloned();
        if let Some(newest) = newest
            && newest.facts.bindings.get().are_current(py)?
        {
            return Ok(newest);
        }
        let candidates: SmallVec<[_; VARIANTS_KEPT]> =
            kernel.variants().iter().filter(fits).cloned().collect();
        for candidate in &candidates {
            if candidate.facts.bindings.get().are_current(py)? {
                return Ok(candidate.clone());
            }
        }
        let variant = Arc::new(self.compile(py, signature, may_assume)?);
        // `candidates` keeps the evicted alive until the lock is free, as dropping them runs Python.
        let evicted = candidates.get(VARIANTS_KEPT - 1..).unwrap_or_default();
        let mut variants = kernel.variants();
        variants.retain(|kept| !evicted.iter().any(|old| Arc::ptr_eq(old, kept)));
        variants.insert(0, variant.clone());
        Ok(variant)
    }

    #[cold]
    fn compile(&self, py: Python<'_>, signature: &Signature, may_assume: bool) -> Result<Variant> {
        let request = (signature.to_python(py)?, may_assume);
        let owner = self.kernel.bind(py).invoke_method("_compile", request)?;
        let facts = Compiled::read(&owner)?;
        let program = match owner.getattr("native")?.extract::<Option<[usize; 5]>>()? {
            Some([entry, lanes, state_bytes, shared_bytes, cost]) => Arc::new(Program::for_cpu(
                NativeCode { entry, lanes, state_bytes, shared_bytes, cost },
                facts.uses_groups,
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
            facts,
            owner: owner.unbind(),
        })
    }
}

/// Generated C that a GPU's driver has compiled.
#[pyclass(module = "raddle._raddle", frozen)]
pub struct GpuProgram(Arc<Program>);

#[pymethods]
impl GpuProgram {
    #[new]
    fn new(device: &str, source: &str, uses_groups: bool, is_checked: bool) -> Result<Self> {
        Ok(Self(Arc::new(Program::for_gpu(device.parse()?, source, uses_groups, is_checked)?)))
    }
}

/// The bytes that the disk cache holds for `key`, or else those that `build` gives, which it then keeps.
#[pyfunction]
pub fn _cached<'py>(key: &str, build: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    let entry = CacheEntry::new("cpu", &[key]);
    if let Some(bytes) = entry.as_ref().and_then(CacheEntry::read) {
        return Ok(PyBytes::new(build.py(), &bytes));
    }
    let bytes = build.invoke(())?.cast_into::<PyBytes>()?;
    // A cache that cannot be written only costs time.
    let _ = entry.map(|entry| entry.write(bytes.as_bytes()));
    Ok(bytes)
}
