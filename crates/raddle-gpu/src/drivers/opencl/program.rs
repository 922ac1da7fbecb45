//! Builds OpenCL programs from source or from a binary.

use std::ptr::null_mut;

use cl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BUILD_OPTIONS};
use cl3::program::*;
use cl3::types::cl_program;
use raddle_core::{Result, error};

use super::context::OpenClContext;
use super::error::failure;
use crate::drivers::{Program, c_string};

/// Owns a `cl_program` that has been built.
pub struct BuiltProgram(pub cl_program);

impl BuiltProgram {
    pub fn from_source(context: &OpenClContext, program: Program<'_>) -> Result<Self> {
        // Rejects a source that holds a NUL, as CUDA does.
        c_string(program.source)?;
        let created = create_program_with_source(context.handle as _, &[program.source]);
        Self(created.map_err(failure)?).build(context, program.name, program.options)
    }

    /// Rebuilds a program from what [`binary`](Self::binary) returned. `name` is only for errors.
    ///
    /// # Safety
    /// The binary must be undamaged, and built for the context's device.
    pub unsafe fn from_binary(context: &OpenClContext, binary: &[u8], name: &str) -> Result<Self> {
        let devices = [context.device.handle as _];
        // SAFETY: the caller guarantees that the binary is valid for this device.
        let created =
            unsafe { create_program_with_binary(context.handle as _, &devices, &[binary]) };
        Self(created.map_err(failure)?).build(context, name, &[])
    }

    pub fn binary(&self) -> Result<Vec<u8>> {
        let binaries = get_program_info(self.0, CL_PROGRAM_BINARIES).map_err(failure)?;
        Ok(binaries.to_vec_vec_uchar().pop().unwrap_or_default())
    }

    fn build(self, context: &OpenClContext, name: &str, options: &[String]) -> Result<Self> {
        let device = context.device.handle as _;
        let options = c_string(&format!("{} {}", context.device.options, options.join(" ")))?;
        match build_program(self.0, &[device], &options, None, null_mut()) {
            Err(CL_BUILD_PROGRAM_FAILURE | CL_INVALID_BUILD_OPTIONS) => {
                let log = get_program_build_info(self.0, device, CL_PROGRAM_BUILD_LOG);
                let log = String::from(log.map_err(failure)?);
                Err(error!(Kernel, "OpenCL could not build {name:?}:\n{}", log.trim_end()))
            }
            built => built.map(|()| self).map_err(failure),
        }
    }
}

impl Drop for BuiltProgram {
    fn drop(&mut self) {
        // SAFETY: this releases the reference that the program was created with.
        let _ = unsafe { release_program(self.0) };
    }
}
