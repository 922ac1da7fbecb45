//! Lists OpenCL's devices and reads their properties, without creating a context.

use cl3::device::*;
use cl3::error_codes::DLOPEN_RUNTIME_LOAD_FAILED;
use cl3::types::cl_device_id;
use raddle_core::{Result, ensure, error};

use super::error::failure;
use crate::drivers::Profile;

/// A device that has been found but not opened.
pub struct DeviceInfo {
    pub(super) handle: usize,
    /// The compiler options for every program on this device.
    pub(super) options: &'static str,
    pub profile: Profile,
}

/// Lists the devices of all platforms, in the loader's order. An unusable device is an error.
pub fn devices() -> Result<Vec<Result<DeviceInfo>>> {
    let platforms = cl3::platform::get_platform_ids().map_err(|code| {
        let missing = if code == DLOPEN_RUNTIME_LOAD_FAILED { "libOpenCL.so" } else { "OpenCL platform" };
        error!(Device, "no {missing} was found; install the OpenCL driver of your GPU, or PoCL (Debian: pocl-opencl-icd)")
    })?;
    // One broken platform should not hide the others.
    let devices = platforms.into_iter().enumerate().flat_map(|(number, platform)| {
        let handles = get_device_ids(platform, CL_DEVICE_TYPE_ALL).unwrap_or_default();
        handles.into_iter().map(move |handle| DeviceInfo::new(handle, number))
    });
    Ok(devices.collect())
}

impl DeviceInfo {
    fn new(handle: cl_device_id, platform: usize) -> Result<Self> {
        let info = |which| get_device_info(handle, which).map_err(failure);
        let text = |which| info(which).map(|text| String::from(text).trim().to_owned());
        let (name, version, extensions) =
            (text(CL_DEVICE_NAME)?, text(CL_DEVICE_VERSION)?, text(CL_DEVICE_EXTENSIONS)?);
        let largest_group = info(CL_DEVICE_MAX_WORK_GROUP_SIZE)?.to_size();
        let is_old = version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1");
        ensure!(
            !is_old && largest_group >= 64,
            Device,
            "{name} has {version} and groups of {largest_group}; raddle needs OpenCL 1.2 and groups of 64"
        );
        let rounds_correctly =
            info(CL_DEVICE_SINGLE_FP_CONFIG)?.to_ulong() & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
        let processors = info(CL_DEVICE_MAX_COMPUTE_UNITS)?.to_uint() as usize;
        let shared_memory = info(CL_DEVICE_LOCAL_MEM_SIZE)?.to_ulong() as usize;
        let profile = Profile {
            toolchain: format!("{name}, {version}, {}", text(CL_DRIVER_VERSION)?),
            // OpenCL requires thread safety, but this simulator lacks it.
            frees_in_background: !name.starts_with("Oclgrind"),
            name,
            prelude: include_str!("../../../kernels/prelude/opencl.h"),
            largest_group,
            platform,
            processors,
            shared_memory,
            most_shared_memory: shared_memory,
            argument_bytes: info(CL_DEVICE_MAX_PARAMETER_SIZE)?.to_size(),
            busy_groups: 8 * processors,
            memory: info(CL_DEVICE_GLOBAL_MEM_SIZE)?.to_ulong() as usize,
            largest_block: info(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?.to_ulong() as usize,
            shares_host_memory: info(CL_DEVICE_HOST_UNIFIED_MEMORY)?.to_uint() != 0,
            has_float64: extensions.contains("cl_khr_fp64"),
            has_atomics_64: extensions.contains("cl_khr_int64_extended_atomics"),
            has_inner_pointers: false,
            defers_frees: true,
        };
        let options = match rounds_correctly {
            true => "-w -cl-kernel-arg-info -cl-fp32-correctly-rounded-divide-sqrt",
            false => "-w -cl-kernel-arg-info",
        };
        Ok(Self { handle: handle as usize, options, profile })
    }
}
