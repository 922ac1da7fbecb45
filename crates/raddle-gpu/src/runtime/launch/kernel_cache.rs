//! Keeps the built-in kernels that a device has loaded, so that each form is loaded once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use raddle_core::{Result, ensure, error};

use super::KernelSource;
use super::definitions::{Token, definitions};
use crate::drivers::{LoadedKernel, Program};
use crate::lock::lock;
use crate::runtime::Gpu;

/// A kernel's name and the tokens of its definitions, which together determine its whole source.
type KernelKey = (&'static str, Vec<Token>);

#[derive(Default)]
pub struct KernelCache {
    loaded: Mutex<HashMap<KernelKey, Arc<dyn LoadedKernel>>>,
    /// The definitions and source of each loaded kernel, for [`Gpu::built_kernels`].
    sources: Mutex<Vec<(String, &'static KernelSource)>>,
}

impl Gpu {
    /// The definitions, source and name of each built-in kernel that this device has loaded.
    pub fn built_kernels(&self) -> Vec<(String, String, &'static str)> {
        let describe = |(definitions, source): &(String, &KernelSource)| {
            (definitions.clone(), source.parts.concat(), source.name)
        };
        lock(&self.kernels.sources).iter().map(describe).collect()
    }

    /// Returns the form of a kernel that `tokens` describe, loading it on first use.
    pub(super) fn built_in_kernel(
        &self,
        source: &'static KernelSource,
        tokens: Vec<Token>,
        has_32_bit_indices: bool,
    ) -> Result<Arc<dyn LoadedKernel>> {
        let (device, key) = (self.device, (source.name, tokens));
        if let Some(kernel) = lock(&self.kernels.loaded).get(&key) {
            return Ok(kernel.clone());
        }
        let definitions = definitions(self, &key.1, has_32_bit_indices);
        let kernel = self
            .compile(&definitions, Program::generated(&source.parts.concat(), source.name))
            .map_err(|why| error!(Device, "{device} cannot run one of raddle's kernels: {why}"))?;
        let most = kernel.largest_group()?;
        ensure!(
            most >= self.group_size,
            Device,
            "{device} runs raddle's kernel {:?} in groups of at most {most} work-items, not {}; \
             set RADDLE_GROUP_SIZE to a smaller power of two, of at least 64",
            source.name,
            self.group_size
        );
        lock(&self.kernels.sources).push((definitions, source));
        Ok(lock(&self.kernels.loaded).entry(key).or_insert_with(|| kernel.into()).clone())
    }
}
