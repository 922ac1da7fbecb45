//! Calls the device's library of matrix products. Any call may load code, and so take long.

use std::sync::Mutex;

use raddle_core::{Error, Result};

use super::blocking::blocking;
use super::settings::uses_cublas;
use super::{Gpu, exit};
use crate::drivers::{Blas, MatrixProducts, Pointer};
use crate::lock::lock;

impl Gpu {
    /// Returns the library, if the device has one and the user has not turned it off.
    pub(crate) fn blas(&self) -> Result<Option<&dyn Blas>> {
        let driver = self.driver()?;
        if self.blas.get().is_none() {
            blocking(|| {
                // The lock keeps two threads from opening the library twice.
                static OPENING: Mutex<()> = Mutex::new(());
                let (_loading, _opening) = (exit::delay(), lock(&OPENING));
                if self.blas.get().is_none() {
                    let _ = self.blas.set(if uses_cublas()? { driver.open_blas()? } else { None });
                }
                Ok::<_, Error>(())
            })?;
        }
        Ok(self.blas.get().and_then(Option::as_deref))
    }

    /// Queues matrix products, as [`Blas::multiply`] does.
    ///
    /// # Safety
    /// `blas` must be this device's, and the stacks and the workspace must lie inside live blocks.
    pub(crate) unsafe fn enqueue_products(
        &self,
        blas: &dyn Blas,
        products: &MatrixProducts,
        workspace: Pointer,
    ) -> Result<bool> {
        self.ordered_driver()?;
        blocking(|| {
            let _launching = exit::delay();
            // SAFETY: the caller guarantees what `multiply` requires.
            unsafe { blas.multiply(products, workspace) }
        })
    }
}
