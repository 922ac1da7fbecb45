//! Lists NVIDIA's GPUs and reads their properties, without creating a context.

use std::ffi::{CStr, c_int};

use raddle_core::Result;

use super::api::{self, Api, USUAL_SHARED_BYTES};
use super::nvrtc::{self, Nvrtc};
use crate::drivers::Profile;
use crate::drivers::fork::forked_error;

/// A GPU that has been found but not opened.
pub struct DeviceInfo {
    pub(super) number: u32,
    pub(super) nvrtc: &'static Nvrtc,
    /// The compute capability to compile for, such as 90.
    pub(super) architecture: i32,
    pub profile: Profile,
}

/// Starts the driver and returns the number of GPUs.
pub fn count() -> Result<usize> {
    let api = Api::get()?;
    // SAFETY: `cuInit` may be called at any time, and more than once.
    match unsafe { (api.init)(0) } {
        api::NO_DEVICE => return Ok(0),
        api::NOT_INITIALIZED => return Err(forked_error()),
        status => api.check(status)?,
    }
    // SAFETY: the call writes only the count.
    api.query(|count| unsafe { (api.device_count)(count) }).map(|count| count as usize)
}

impl DeviceInfo {
    /// Reads the properties of the GPU `number`, which must be less than [`count`].
    pub fn new(number: usize) -> Result<Self> {
        let (api, mut name) = (Api::get()?, [0_u8; 256]);
        // SAFETY: each call writes only through its output pointer, and `name` holds 255 bytes and
        // a NUL.
        let (device, version, memory) = unsafe {
            let device = api.query(|device| (api.device)(device, number as c_int))?;
            api.check((api.device_name)(name.as_mut_ptr().cast(), 255, device))?;
            let version = api.query(|version| (api.version)(version))?;
            (device, version, api.query(|bytes| (api.device_memory)(bytes, device))?)
        };
        // SAFETY: the call writes one integer.
        let attribute =
            |which| api.query(|value| unsafe { (api.device_attribute)(value, which, device) });
        let capability = 10 * attribute(api::DEVICE_CAPABILITY_MAJOR)?
            + attribute(api::DEVICE_CAPABILITY_MINOR)?;
        let (nvrtc, architecture) = Nvrtc::find(version / 1000, capability)?;
        let processors = attribute(api::DEVICE_PROCESSORS)? as usize;
        let opt_in_shared_bytes = attribute(api::DEVICE_OPT_IN_SHARED_BYTES)? as usize;
        let profile = Profile {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            toolchain: format!("NVRTC {:?} sm_{architecture}", nvrtc.version),
            prelude: nvrtc::PRELUDE,
            largest_group: 1024,
            platform: 0,
            processors,
            shared_memory: USUAL_SHARED_BYTES,
            most_shared_memory: opt_in_shared_bytes.max(USUAL_SHARED_BYTES),
            argument_bytes: 4096,
            busy_groups: 8 * processors,
            memory,
            largest_block: memory,
            shares_host_memory: attribute(api::DEVICE_IS_INTEGRATED)? != 0,
            has_float64: true,
            has_atomics_64: true,
            has_inner_pointers: true,
            defers_frees: false,
            // A free stalls the whole device, and breaks any graph that another library is
            // capturing.
            frees_in_background: false,
        };
        Ok(Self { number: number as u32, nvrtc, architecture, profile })
    }
}
