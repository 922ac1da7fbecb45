//! One launch of a Python kernel, from its Python arguments to [`Program::launch`].
//!
//! [`Program::launch`]: raddle::compiled::Program::launch

use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use raddle::compiled::Grid;
use raddle::{Array, Device, KernelArgument, Tuple, ensure};
use smallvec::SmallVec;

use super::arguments::{LaunchArgument, convert_arguments};
use super::dispatcher::{Dispatcher, Request, Variant};
use super::hidden::{Attached, Hidden};
use super::structure::{Call, Structure};
use crate::arguments;
use crate::array::PyArray;
use crate::interpreter::exceptions::{Failure, Result, named};
use crate::interpreter::gil::compute;
use crate::interpreter::invoke::Invoke;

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
    #[pyo3(signature = (*args, **keywords))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> Result<()> {
        let (kernel, mut call) = (this.get().kernel.bind(args.py()), Call::default());
        named("kernel", || call.fill(args, keywords))?;
        if call.has_columns {
            let arguments = (this, call.structure, call.values.into_vec());
            return Ok(kernel.invoke_method("_launch_columns", arguments).map(drop)?);
        }
        this.get().launch(kernel, &call.structure, &call.values)
    }

    /// Launches another kernel in this launcher's shape, on a call that has been taken apart.
    fn _launch<'py>(
        &self,
        kernel: &Bound<'py, Dispatcher>,
        structure: &Structure,
        values: Vec<Bound<'py, PyAny>>,
    ) -> Result<()> {
        self.launch(kernel, structure, &values)
    }

    /// Returns what the compiler would receive from `_launch`.
    fn _request<'py>(
        &self,
        kernel: &Bound<'py, Dispatcher>,
        structure: &Structure,
        values: Vec<Bound<'py, PyAny>>,
    ) -> Result<Bound<'py, PyTuple>> {
        self.with_request(kernel, structure, &values, |request, _| {
            Ok(request.to_python(kernel.py())?)
        })
    }
}

impl Launcher {
    /// Converts the values, and passes them to `then`.
    #[inline]
    fn with_request<'py, T>(
        &self,
        kernel: &Bound<'py, Dispatcher>,
        structure: &Structure,
        values: &[Bound<'py, PyAny>],
        then: impl FnOnce(&Request<'_>, &[LaunchArgument<'_, 'py>]) -> Result<T>,
    ) -> Result<T> {
        let blame = |nth, failure| blame(kernel, structure, nth, failure);
        // The lists are filled in place, because collecting and moving a `SmallVec` slows a warm
        // launch.
        let (mut given, mut arguments) = (SmallVec::new(), SmallVec::<[_; 8]>::new());
        let signature =
            &named("kernel", || convert_arguments(values, self.ndim, &mut given, blame))?;
        given.iter().for_each(|given| arguments.push(given.for_kernel()));
        then(&Request { signature, structure, grid: self.grid, arguments: &arguments }, &given)
    }

    /// Runs the kernel on arrays and numbers.
    fn launch<'py>(
        &self,
        kernel: &Bound<'py, Dispatcher>,
        structure: &Structure,
        values: &[Bound<'py, PyAny>],
    ) -> Result<()> {
        let py = kernel.py();
        self.with_request(kernel, structure, values, |request, given| {
            let device = request.signature.device;
            for may_assume in [true, false] {
                let variant = Dispatcher::variant(kernel, request, may_assume)?;
                let (mut attached, mut arguments) = (Vec::new(), request.arguments);
                for hidden in &variant.properties.hidden {
                    attached.push(named("kernel", || hidden.attach(py, device))?);
                }
                let extended: Vec<_>;
                if !attached.is_empty() {
                    let hidden = attached.iter().map(|own| KernelArgument::Array(&own.array));
                    extended = arguments.iter().copied().chain(hidden).collect();
                    arguments = &extended;
                }
                if !may_assume || variant.properties.assumptions.hold(self.grid, arguments) {
                    self.check(py, &variant, device, values, given, &attached)?;
                    return self.run(py, &variant, arguments, given, &attached);
                }
            }
            Ok(())
        })
    }

    /// Refuses a launch whose shape or arrays do not suit the code.
    #[inline]
    fn check(
        &self,
        py: Python<'_>,
        variant: &Variant,
        device: Device,
        values: &[Bound<'_, PyAny>],
        given: &[LaunchArgument<'_, '_>],
        attached: &[Attached],
    ) -> Result<()> {
        let (properties, owner) = (&variant.properties, variant.owner.bind(py));
        if properties.uses_groups && !self.has_groups {
            owner.invoke_method("refuse_forall", ())?;
        }
        for &nth in &properties.written {
            let Some(array) = given[nth].original() else { continue };
            if let Err(why) = array.check_writeable() {
                owner.invoke_method("refuse_write", (nth, why.to_string()))?;
            }
            if array.device() == device {
                continue;
            }
            // The kernel will write a copy on its own device, which would not share memory as the
            // original does.
            let is_shared =
                |other: Option<&Array>| other.is_some_and(|x| x.may_share_memory(array));
            let others = given.iter().zip(values).map(|(other, object)| {
                if object.is(&values[nth]) { None } else { other.original() }
            });
            let tables = attached.iter().map(|table| table.original.as_ref());
            let overlapping = others.chain(tables).position(is_shared);
            if let Some(other) = overlapping.or(array.may_overlap_itself().then_some(nth)) {
                owner.invoke_method("refuse_overlap", (nth, other))?;
            }
        }
        let has_copied_table = || attached.iter().any(|table| table.is_converted);
        if given.iter().any(LaunchArgument::is_converted) || has_copied_table() {
            let converted: Vec<_> = (given.iter().map(LaunchArgument::is_converted))
                .chain(attached.iter().map(|table| table.is_converted))
                .collect();
            owner.invoke_method("check_converted", (values, converted))?;
        }
        Ok(())
    }

    /// Runs the code on `arguments`, which are those that were `given` and then those `attached`.
    #[inline]
    fn run(
        &self,
        py: Python<'_>,
        variant: &Variant,
        arguments: &[KernelArgument<'_>],
        given: &[LaunchArgument<'_, '_>],
        attached: &[Attached],
    ) -> Result<()> {
        let (properties, owner) = (&variant.properties, variant.owner.bind(py));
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
        // SAFETY: the variant was compiled for this signature and these tables, its guards hold,
        // the written arrays are writeable, and `owner` keeps the code loaded. The code checks its
        // indices, unless the kernel's author turned the checks off and so took responsibility.
        let launch = || unsafe { variant.program.launch(self.grid, arguments, &is_interrupted) };
        let fault = named("kernel", || {
            Ok(compute(py, if properties.has_loops { usize::MAX } else { cost }, launch)?)
        })?;
        for &nth in &properties.written {
            given[nth].write_back()?;
        }
        if properties.hidden.iter().any(|hidden| matches!(hidden, Hidden::Buffer(_))) {
            let arrays: Vec<_> = attached.iter().map(|own| PyArray(own.array.clone())).collect();
            let fault = fault.filter(|_| interruption.get().is_none());
            owner.invoke_method("finish", (arrays, fault.map(<(i64, i64, i64)>::from)))?;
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

/// Has the kernel add the parameter's name to the error about a value.
#[cold]
fn blame(
    kernel: &Bound<'_, Dispatcher>,
    structure: &Structure,
    nth: usize,
    failure: Failure,
) -> Failure {
    let (py, error) = (kernel.py(), PyErr::from(failure));
    let arguments = (structure.clone_ref(py), nth, error.value(py).clone());
    kernel.invoke_method("_refuse_value", arguments).err().unwrap_or(error).into()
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
