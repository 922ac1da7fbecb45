//! The state of one open GPU.

use std::sync::{Mutex, OnceLock};

use raddle_core::{DType, Device, Result};

use super::exit;
use super::launch::{KernelCache, number_for};
use super::memory::{BlockCache, DroppedImports, ExportReleases};
use super::settings::{group_size, slab_bytes, specialize_from};
use crate::drivers::{Argument, Blas, Driver, Grid, LoadedKernel, Profile, fork};

/// An open device: its [`Driver`], its memory and its loaded kernels. Calls queue their work and
/// return without waiting for it.
pub struct Gpu {
    pub(crate) device: Device,
    driver: Box<dyn Driver>,
    specialize_from: usize,
    static_self: OnceLock<&'static Self>,
    pub(crate) profile: Profile,
    /// The number of work-items in a group of any built-in kernel: `GROUP` in the C.
    pub(crate) group_size: usize,
    pub(super) blocks: Mutex<BlockCache>,
    pub(super) export_releases: ExportReleases,
    pub(super) dropped_imports: Mutex<DroppedImports>,
    pub(super) kernels: KernelCache,
    pub(super) blas: OnceLock<Option<Box<dyn Blas>>>,
}

impl Gpu {
    /// Creates a back end over `driver`, which is never dropped. Arrays use the one from
    /// [`open`](crate::open) instead.
    pub fn new(device: Device, driver: Box<dyn Driver>) -> Result<&'static Self> {
        let profile = driver.profile();
        let slab_bytes = if profile.has_inner_pointers { slab_bytes()? } else { 0 };
        let gpu: &Self = Box::leak(Box::new(Self {
            device,
            driver,
            specialize_from: specialize_from()?,
            static_self: OnceLock::new(),
            group_size: 1 << profile.largest_group.min(group_size()?).ilog2(),
            blocks: Mutex::new(BlockCache::new(slab_bytes)),
            profile,
            dropped_imports: Mutex::default(),
            export_releases: ExportReleases::default(),
            kernels: KernelCache::default(),
            blas: OnceLock::new(),
        }));
        Ok(gpu.static_self.get_or_init(|| gpu))
    }

    /// The device's name, limits and features.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// Returns `self` with the `'static` lifetime that a buffer's reference to its back end needs.
    pub(crate) fn as_static(&self) -> &'static Self {
        self.static_self.get().expect("`new` set the reference")
    }

    /// Returns the driver, or fails in a forked child. Such a child must touch neither the driver
    /// nor this struct's locks, so every use of those starts with this call.
    pub(crate) fn driver(&self) -> Result<&dyn Driver> {
        if fork::is_forked() { Err(fork::forked_error()) } else { Ok(&*self.driver) }
    }

    /// Whether work on this many elements is large enough to get a specialized kernel.
    pub(crate) fn specializes(&self, elements: usize) -> bool {
        elements >= self.specialize_from
    }

    /// Whether a group may use 32 KiB of shared memory. Other devices have at least 16 KiB.
    pub(crate) fn has_ample_shared_memory(&self) -> bool {
        self.profile.shared_memory >= 32 << 10
    }

    /// The numbers that a tile in shared memory has for each work-item, when computing in `dtype`.
    pub(crate) fn tile_items(&self, dtype: DType) -> usize {
        (if self.has_ample_shared_memory() { 64 } else { 16 }) / number_for(dtype).size()
    }

    /// Queues a launch of a kernel.
    ///
    /// # Safety
    /// `kernel` must have been loaded on this device. There must be an argument of the right size
    /// for each parameter, and with those arguments the kernel must stay inside live blocks.
    pub(crate) unsafe fn enqueue(
        &self,
        kernel: &dyn LoadedKernel,
        grid: Grid,
        arguments: &[Argument<'_>],
    ) -> Result<()> {
        self.ordered_driver()?;
        let _launching = exit::delay();
        // SAFETY: the caller guarantees what `launch` requires of the arguments.
        unsafe { kernel.launch(grid, arguments) }
    }
}
