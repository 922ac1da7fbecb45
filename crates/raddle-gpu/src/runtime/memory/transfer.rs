//! Copies bytes between the host and the device, and waits for the device.

use raddle_core::{HostBytes, Result, View};

use crate::drivers::Pointer;
use crate::runtime::Gpu;
use crate::runtime::blocking::blocking;

impl Gpu {
    /// Fills a C-contiguous view, after the queued work.
    pub(crate) fn copy_from_host(&self, bytes: HostBytes<'_>, to: &View) -> Result<()> {
        let Some(to) = self.checked_start(to, bytes.len()) else { return Ok(()) };
        // SAFETY: `checked_start` asserted that the view is on this device and has exactly as many
        // contiguous bytes.
        blocking(|| unsafe { self.ordered_driver()?.upload(bytes, to) })
    }

    /// Waits for the queued work, and reads a C-contiguous view.
    pub(crate) fn copy_to_host(&self, from: &View, bytes: &mut [u8]) -> Result<()> {
        let Some(from) = self.checked_start(from, bytes.len()) else { return Ok(()) };
        // SAFETY: `checked_start` asserted that the view is on this device and has exactly as many
        // contiguous bytes.
        blocking(|| unsafe { self.ordered_driver()?.download(from, bytes) })?;
        self.return_imports()
    }

    /// Waits for the queued work.
    pub(crate) fn wait(&self) -> Result<()> {
        blocking(|| self.ordered_driver()?.wait())?;
        self.return_imports()
    }

    /// Waits for the queued work, and reads a view of `N` contiguous `int64`.
    pub(crate) fn read_i64s<const N: usize>(&self, numbers: &View) -> Result<[i64; N]> {
        let mut bytes = [[0; 8]; N];
        self.copy_to_host(numbers, bytes.as_flattened_mut())?;
        Ok(bytes.map(i64::from_ne_bytes))
    }

    /// Asserts that a view is `bytes` contiguous bytes on this device. Returns its start, or `None`
    /// if it is empty.
    fn checked_start(&self, view: &View, bytes: usize) -> Option<Pointer> {
        assert!(view.is_c_contiguous() && bytes == view.size() * view.dtype().size());
        assert_eq!(view.backend().device(), self.device);
        (bytes > 0).then(|| Pointer::first(view))
    }
}
