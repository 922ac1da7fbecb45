//! Calls from Rust into Python, in place of PyO3's `call` methods, which `clippy.toml` bans.
//!
//! Before 3.13.8, Python ends a daemon thread that asks for the GIL at exit by unwinding the
//! thread's stack. That aborts the process if the stack has Rust frames. The calls here make the
//! thread sleep forever instead, as later versions of Python do.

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

/// A guard whose destructor never returns, which stops an unwinding thread.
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

/// Drops a reference under the same guard as a call. Dropping may run a finalizer, or release the
/// GIL, as closing a mapped file does.
pub fn drop_reference(object: Py<PyAny>) {
    // If `drop` were inlined, the compiler would infer that it never unwinds, and remove the guard.
    guarded(|| black_box(drop as fn(Py<PyAny>))(object));
}

/// Replacements for PyO3's `call` methods that cannot abort the process at interpreter exit.
pub trait Invoke<'py> {
    /// Calls `self(*arguments, **options)`.
    fn invoke_with(
        &self,
        arguments: impl IntoPyObject<'py, Target = PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>>;

    /// Calls `self(*arguments)`.
    fn invoke(
        &self,
        arguments: impl IntoPyObject<'py, Target = PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.invoke_with(arguments, None)
    }

    /// Calls `self.name(*arguments)`.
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
        // PyO3 declares that `PyObject_Call` never unwinds. Hide that from the optimizer.
        // SAFETY: the "C" and "C-unwind" ABIs differ only in whether unwinding is allowed.
        let call = black_box(unsafe { transmute::<Call, UnwindingCall>(ffi::PyObject_Call) });
        // SAFETY: the GIL is held, and the arguments are a live object, a tuple, and a dict or null.
        let result = guarded(|| unsafe { call(self.as_ptr(), arguments.as_ptr(), options) });
        // SAFETY: `PyObject_Call` returns a new reference, or null with an exception set.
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
