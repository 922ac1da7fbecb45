//! Calls from Rust into Python. `clippy.toml` bans PyO3's own `call` methods.
//!
//! Before 3.13.8, Python ends a daemon thread that wants the GIL at exit by unwinding its stack,
//! which aborts the process if Rust is on it. Here the thread sleeps instead, as in later Pythons.

use std::hint::black_box;
use std::mem::{forget, transmute};
use std::ptr::null_mut;

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{BoundObject, IntoPyObject};

type Call = unsafe extern "C" fn(*mut PyObject, *mut PyObject, *mut PyObject) -> *mut PyObject;
type UnwindingCall =
    unsafe extern "C-unwind" fn(*mut PyObject, *mut PyObject, *mut PyObject) -> *mut PyObject;

struct SleepIfUnwound;

impl Drop for SleepIfUnwound {
    fn drop(&mut self) {
        loop {
            std::thread::park();
        }
    }
}

fn guarded<T>(enter_python: impl FnOnce() -> T) -> T {
    let guard = SleepIfUnwound;
    let result = enter_python();
    forget(guard);
    result
}

/// Drops a reference, which may run a finalizer or, as for a mapped file, let go of the GIL.
pub fn drop_reference(object: Py<PyAny>) {
    // Inlined, it would be known never to unwind, and the guard would be optimized away.
    guarded(|| black_box(drop as fn(Py<PyAny>))(object));
}

/// PyO3's `call` methods, safe at exit.
pub trait Invoke<'py> {
    /// `self(*arguments, **options)`.
    fn invoke_with(
        &self,
        arguments: impl IntoPyObject<'py, Target = PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>>;

    /// `self(*arguments)`.
    fn invoke(
        &self,
        arguments: impl IntoPyObject<'py, Target = PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.invoke_with(arguments, None)
    }

    /// `self.name(*arguments)`.
    fn invoke_method(
        &self,
        name: impl IntoPyObject<'py, Target = PyString>,
        arguments: impl IntoPyObject<'py, Target = PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>>;
}

impl<'py> Invoke<'py> for Bound<'py, PyAny> {
    fn invoke_with(
        &self,
        arguments: impl IntoPyObject<'py, Target = PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = self.py();
        let arguments = arguments.into_pyobject(py).map_err(Into::into)?.into_bound();
        let options = options.map_or(null_mut(), Bound::as_ptr);
        // PyO3 declares that the function never unwinds, which the optimizer must not see.
        // SAFETY: the two ABIs differ in nothing else.
        let call = black_box(unsafe { transmute::<Call, UnwindingCall>(ffi::PyObject_Call) });
        // SAFETY: the GIL is held, and these are an object, a tuple, and a dict or null.
        let result = guarded(|| unsafe { call(self.as_ptr(), arguments.as_ptr(), options) });
        // SAFETY: the call returns a new reference, or null with an exception set.
        unsafe { Bound::from_owned_ptr_or_err(py, result) }
    }

    fn invoke_method(
        &self,
        name: impl IntoPyObject<'py, Target = PyString>,
        arguments: impl IntoPyObject<'py, Target = PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.getattr(name)?.invoke(arguments)
    }
}
