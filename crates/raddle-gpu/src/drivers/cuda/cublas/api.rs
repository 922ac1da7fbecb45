//! Finds cuBLAS, and binds the functions of `cublas_api.h` that raddle calls.

use std::ffi::{CStr, c_char, c_int, c_longlong, c_void};
use std::sync::OnceLock;

use libloading::Library;
use raddle_core::{Result, error};

use crate::drivers::cuda::api::{Address, Handle};
use crate::drivers::cuda::nvrtc::library_folders;

/// Each major version, newest first, with its folder in NVIDIA's Python packages.
const VERSIONS: [(i32, &str); 2] = [(13, "nvidia/cu13/lib"), (12, "nvidia/cublas/lib")];

/// A `cublasStatus_t`.
pub type Status = c_int;

pub const SUCCESS: Status = 0;
pub const ALLOC_FAILED: Status = 3;
pub const ARCH_MISMATCH: Status = 8;
pub const NOT_SUPPORTED: Status = 15;

pub const OP_N: c_int = 0;
pub const OP_T: c_int = 1;
pub const ATOMICS_NOT_ALLOWED: c_int = 0;
pub const MATH_DISALLOW_REDUCED_PRECISION_REDUCTION: c_int = 16;
pub const GEMM_DEFAULT: c_int = -1;
pub const COMPUTE_32F: c_int = 68;
pub const COMPUTE_32F_PEDANTIC: c_int = 69;
pub const COMPUTE_64F: c_int = 70;

/// The values of `cudaDataType`.
pub const R_32F: c_int = 0;
pub const R_64F: c_int = 1;
pub const R_16F: c_int = 2;
pub const C_32F: c_int = 4;
pub const C_64F: c_int = 5;
pub const R_16BF: c_int = 14;

/// The values of `libraryPropertyType`: the major version, the minor version and the patch level.
const VERSION_PARTS: [c_int; 3] = [0, 1, 2];

macro_rules! functions {
    ($($field:ident = $symbol:literal($($parameter:ty),*) -> $result:ty;)*) => {
        pub struct Api {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Api {
            fn bind(library: Library) -> Option<Self> {
                // SAFETY: the types are those of `cublas_api.h`, and the library is never unloaded.
                let api = unsafe { Self { $($field: *library.get($symbol).ok()?,)* } };
                std::mem::forget(library);
                Some(api)
            }
        }
    };
}

functions! {
    property = "cublasGetProperty"(c_int, *mut c_int) -> Status;
    companion_property = "cublasLtGetProperty"(c_int, *mut c_int) -> Status;
    status_text = "cublasGetStatusString"(Status) -> *const c_char;
    create = "cublasCreate_v2"(*mut Handle) -> Status;
    set_math_mode = "cublasSetMathMode"(Handle, c_int) -> Status;
    set_atomics_mode = "cublasSetAtomicsMode"(Handle, c_int) -> Status;
    set_stream = "cublasSetStream_v2"(Handle, Handle) -> Status;
    set_workspace = "cublasSetWorkspace_v2"(Handle, Address, usize) -> Status;
    multiply = "cublasGemmEx"(
        Handle, c_int, c_int, c_int, c_int, c_int, *const c_void,
        Address, c_int, c_int,
        Address, c_int, c_int, *const c_void,
        Address, c_int, c_int,
        c_int, c_int
    ) -> Status;
    multiply_stacks = "cublasGemmStridedBatchedEx"(
        Handle, c_int, c_int, c_int, c_int, c_int, *const c_void,
        Address, c_int, c_int, c_longlong,
        Address, c_int, c_int, c_longlong, *const c_void,
        Address, c_int, c_int, c_longlong,
        c_int, c_int, c_int
    ) -> Status;
}

impl Api {
    /// Opens the newest cuBLAS of at most this major version, if one is installed.
    pub fn find(newest: i32) -> Option<&'static Self> {
        static LOADED: [OnceLock<Option<Api>>; 2] = [const { OnceLock::new() }; 2];
        let mut usable = VERSIONS.iter().zip(&LOADED).filter(|((major, _), _)| *major <= newest);
        usable.find_map(|(&(major, folder), slot)| {
            slot.get_or_init(|| Self::load(major, folder)).as_ref()
        })
    }

    fn load(major: i32, in_package: &str) -> Option<Self> {
        library_folders(in_package).find_map(|folder| {
            // SAFETY: the initializers of NVIDIA's libraries have no preconditions.
            let library = unsafe { Library::new(folder.join(format!("libcublas.so.{major}"))) };
            Self::bind(library.ok()?).filter(Self::matches_companion)
        })
    }

    /// cuBLAS works only with the cuBLASLt of its own release. The loader gives it another if some
    /// library, such as PyTorch, has already loaded one from elsewhere.
    fn matches_companion(&self) -> bool {
        let [own, companion] = [self.property, self.companion_property].map(|property| {
            VERSION_PARTS.map(|part| {
                let mut value = 0;
                // SAFETY: the call writes one integer.
                (unsafe { property(part, &mut value) }, value)
            })
        });
        own == companion
    }

    pub fn check(&self, status: Status) -> Result<()> {
        match status {
            SUCCESS => Ok(()),
            ALLOC_FAILED => Err(error!(Memory, "the GPU has no memory left for cuBLAS")),
            _ => {
                // SAFETY: cuBLAS returns a static, NUL-terminated string for any status.
                let text = unsafe { CStr::from_ptr((self.status_text)(status)) }.to_string_lossy();
                Err(error!(
                    Device,
                    "cuBLAS failed with error {status}: {text}; RADDLE_CUBLAS=0 turns cuBLAS off"
                ))
            }
        }
    }
}
