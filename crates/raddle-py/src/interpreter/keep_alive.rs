//! Keeps a Python object alive for as long as an array borrows its memory.

use std::cell::RefCell;

use pyo3::prelude::*;

use crate::interpreter::invoke;

/// A reference to the Python object that owns an array's memory.
///
/// That owner may itself borrow from a raddle array, and so on without limit. Dropping such a chain
/// recursively would overflow the stack, so nested drops are queued and run in a loop.
pub struct KeepAlive(Option<Py<PyAny>>);

thread_local! {
    /// The owners that are queued to be dropped. It is `Some` while this thread runs that loop.
    static WAITING: RefCell<Option<Vec<Py<PyAny>>>> = const { RefCell::new(None) };
}

impl KeepAlive {
    pub fn new(owner: &Bound<'_, PyAny>) -> Self {
        Self(Some(owner.clone().unbind()))
    }
}

impl Drop for KeepAlive {
    fn drop(&mut self) {
        // `try_with` fails while the thread is ending. The field is then dropped in the usual way.
        let _ = WAITING.try_with(|waiting| {
            if let Some(queue) = waiting.borrow_mut().as_mut() {
                return queue.extend(self.0.take());
            }
            waiting.replace(Some(Vec::new()));
            let mut next = self.0.take();
            while let Some(owner) = next {
                invoke::drop_reference(owner);
                next = waiting.borrow_mut().as_mut().and_then(Vec::pop);
            }
            waiting.replace(None);
        });
    }
}
