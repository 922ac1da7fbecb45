//! The headers that `#include` can find under NVRTC, which has no search path or C library of its
//! own.

use std::ffi::CStr;
use std::path::{Path, PathBuf};

/// The standard headers for which NVRTC is given the text of [`STANDARD_LIBRARY`].
pub const STANDARD_NAMES: [&CStr; 10] = [
    c"cfloat",
    c"float.h",
    c"climits",
    c"limits.h",
    c"cmath",
    c"math.h",
    c"cstddef",
    c"stddef.h",
    c"cstdint",
    c"stdint.h",
];
pub const STANDARD_LIBRARY: &str = include_str!("../../../kernels/prelude/cuda_standard.h");

/// Returns the folders that hold CUDA's own headers for this major version: those in Python
/// packages first, then the toolkit's.
pub fn folders(major: i32, package_folders: &[PathBuf], toolkit: &Path) -> Vec<PathBuf> {
    let in_packages: &[&str] = match major {
        12 => &["nvidia/cuda_runtime", "nvidia/cuda_cccl", "nvidia/cuda_nvcc"],
        _ => &["nvidia/cu13"],
    };
    let packages =
        package_folders.iter().flat_map(|folder| in_packages.iter().map(|name| folder.join(name)));
    (packages.chain([toolkit.to_owned()]))
        .flat_map(|root| [root.join("include"), root.join("include/cccl")])
        .filter(|folder| folder.is_dir())
        .collect()
}

/// Returns installation advice if the compiler's log reports a missing header, or else "".
pub fn advice(major: i32, log: &str) -> String {
    if !log.contains("open source file") {
        return String::new();
    }
    let suffix = if major == 12 { "-cu12" } else { "" };
    format!(
        "\nFor CUDA's own headers, run pip install nvidia-cuda-runtime{suffix} \
         nvidia-cuda-cccl{suffix}, or set CUDA_HOME. For others, pass the option -I."
    )
}
