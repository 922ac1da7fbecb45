//! Holds the Python object behind borrowed memory.

use std::cell::RefCell;

use pyo3::prelude::*;

use crate::interpreter::invoke;

/// An owner may itself borrow from one of our arrays, and so on without limit. Releasing such a
/// chain by recursion would overflow the stack, so nested releases wait their turn.
pub struct KeepAlive(Option<Py<PyAny>>);

thread_local! {
    /// `Some` while a release is under way on this thread.
    static WAITING: RefCell<Option<Vec<Py<PyAny>>>> = const { RefCell::new(None) };
}

impl KeepAlive {
    pub fn new(owner: &Bound<'_, PyAny>) -> Self {
        Self(Some(owner.clone().unbind()))
    }
}

impl Drop for KeepAlive {
    fn drop(&mut self) {
        // If the thread is ending, the field is simply dropped.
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
