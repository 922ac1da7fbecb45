//! What `#include` can find under NVRTC, which comes with no search path and no C library.

use std::ffi::CStr;
use std::path::{Path, PathBuf};

/// The names under which NVRTC is given [`STANDARD_LIBRARY`].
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

/// The folders with CUDA's own headers for this major version: Python's packages, then the toolkit.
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

/// What to add to a compiler's log that reports a missing header.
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
