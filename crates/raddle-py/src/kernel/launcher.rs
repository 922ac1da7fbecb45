//! One launch of a Python kernel, from its Python arguments to [`Program::launch`].
//!
//! [`Program::launch`]: raddle::compiled::Program::launch

use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};
use raddle::compiled::Grid;
use raddle::{Tuple, ensure};
use smallvec::SmallVec;

use super::arguments::{LaunchArgument, convert_arguments};
use super::dispatcher::Dispatcher;
use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::interpreter::invoke::Invoke;
use crate::{arguments, hooks};

#[pymethods]
impl Dispatcher {
    /// Returns a launcher that runs the kernel once for each index of `shape`, with the last axis
    /// varying fastest.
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
}

/// A kernel and the shape of its launch. Call the launcher with the kernel's arguments.
#[pyclass(module = "raddle._raddle", frozen)]
pub struct Launcher {
    kernel: Py<Dispatcher>,
    grid: Grid,
    ndim: usize,
    /// Whether the user chose the groups with `kernel[groups, group_size]`, rather than using
    /// `forall`.
    has_groups: bool,
}

#[pymethods]
impl Launcher {
    /// Returns a launcher of the same shape for another kernel.
    fn _for_kernel(&self, kernel: Py<Dispatcher>) -> Self {
        Self { kernel, ..*self }
    }

    #[pyo3(signature = (*args))]
    fn __call__(this: &Bound<'_, Self>, args: &Bound<'_, PyTuple>) -> Result<()> {
        let composite = hooks::composite_class(args.py())?.cast::<PyType>().map_err(PyErr::from)?;
        let is_composite = |object: Borrowed<'_, '_, PyAny>| {
            !object.is_exact_instance_of::<PyArray>()
                && object.get_type().is_subclass(composite).unwrap_or(false)
        };
        if args.iter_borrowed().any(is_composite) {
            let kernel = this.get().kernel.bind(args.py());
            return Ok(kernel.invoke_method("_launch_columns", (this, args)).map(drop)?);
        }
        this.get().launch(args)
    }
}

impl Launcher {
    /// Runs the kernel on arrays and numbers.
    fn launch(&self, args: &Bound<'_, PyTuple>) -> Result<()> {
        // The lists are filled in place, because collecting and moving a `SmallVec` slows a warm
        // launch.
        let (py, mut objects) = (args.py(), SmallVec::<[_; 8]>::new());
        args.iter().for_each(|object| objects.push(object));
        let (mut given, mut arguments) = (SmallVec::new(), SmallVec::<[_; 8]>::new());
        let signature = named("kernel", || convert_arguments(&objects, self.ndim, &mut given))?;
        given.iter().for_each(|given| arguments.push(given.for_kernel()));
        let mut variant = Dispatcher::variant(self.kernel.bind(py), &signature, true)?;
        if !variant.properties.assumptions.hold(&variant.program, self.grid, &arguments) {
            variant = Dispatcher::variant(self.kernel.bind(py), &signature, false)?;
        }
        let (properties, owner) = (&variant.properties, variant.owner.bind(py));
        if properties.uses_groups && !self.has_groups {
            owner.invoke_method("refuse_forall", ())?;
        }
        for &nth in &properties.written {
            let Some(array) = given[nth].original() else { continue };
            if let Err(why) = array.check_writeable() {
                owner.invoke_method("refuse_write", (nth, why.to_string()))?;
            }
            if array.device() == signature.device {
                continue;
            }
            // The kernel will write a copy on its own device, which would not share memory as the
            // original does.
            let is_disjoint = |other: usize| {
                objects[other].is(&objects[nth])
                    || !given[other].original().is_some_and(|theirs| theirs.may_share_memory(array))
            };
            ensure!(
                !array.may_overlap_itself() && (0..given.len()).all(is_disjoint),
                Value,
                "kernel: argument {nth} overlaps itself or another on the host; move their base to {} first",
                signature.device
            );
        }
        if given.iter().any(LaunchArgument::is_converted) {
            let converted: Vec<_> = given.iter().map(LaunchArgument::is_converted).collect();
            owner.invoke_method("check_converted", (args, converted))?;
        }

        let interruption = OnceLock::new();
        let is_interrupted = || {
            Python::attach(|py| py.check_signals())
                .map_err(|error| interruption.set(error))
                .is_err()
        };
        // Estimate 16 units of work per work-item, to decide whether to release the GIL.
        let cost = self
            .grid
            .groups
            .into_iter()
            .chain(self.grid.group_size)
            .fold(16, usize::saturating_mul);
        // SAFETY: the variant was compiled for this signature, the written arrays are writeable,
        // and `owner` keeps the code loaded. The code checks its indices, unless the kernel's
        // author turned the checks off and so took responsibility for them.
        let launch = || unsafe { variant.program.launch(self.grid, &arguments, &is_interrupted) };
        let fault = named("kernel", || {
            Ok(compute(py, if properties.has_loops { usize::MAX } else { cost }, launch)?)
        })?;
        for &nth in &properties.written {
            given[nth].write_back()?;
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

/// Parses a launch shape. Returns the number of dimensions and their lengths, fastest-varying first
/// and padded with ones.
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
