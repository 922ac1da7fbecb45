//! Compiles a kernel for a device, through the disk cache.

use raddle_cache::{CacheEntry, Target};
use raddle_core::Result;

use super::blocking::blocking;
use super::{Gpu, exit};
use crate::drivers::{LoadedKernel, Program};

impl Gpu {
    /// Loads the kernel whose source is `definitions`, the driver's prelude and `program`, in that
    /// order. It is compiled only if the disk cache lacks it.
    pub(crate) fn compile(
        &self,
        definitions: &str,
        program: Program<'_>,
    ) -> Result<Box<dyn LoadedKernel>> {
        let source = &[definitions, self.profile.prelude, program.source].concat();
        let (driver, program, name) = (self.driver()?, Program { source, ..program }, program.name);
        blocking(|| {
            let _compiling = exit::delay();
            let settings = format!("{:?} {}", program.options, program.reads_types);
            let key: [&str; 4] = [&self.profile.toolchain, name, &settings, source];
            let entry = CacheEntry::new(Target::Gpu, &key).filter(|_| !program.has_includes());
            // SAFETY: the binary comes from this driver's compiler, either just now or through a
            // cache entry that has a checksum and the toolchain in its key.
            let load = |binary: &[u8]| unsafe { driver.load(binary, name) };
            if let Some(kernel) = entry.as_ref().and_then(|entry| load(&entry.read()?).ok()) {
                return Ok(kernel);
            }
            let binary = driver.compile(program)?;
            // A failed write is ignored, since its only cost is compiling again next time.
            let _ = entry.map(|entry| entry.write(&binary));
            load(&binary)
        })
    }
}
