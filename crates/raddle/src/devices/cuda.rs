//! What a language binding needs to share memory with other CUDA libraries, and to use NVRTC.

pub use raddle_gpu::{
    CudaBuild, compile_for_cuda as compile, current_cuda_device as current_device,
    locate_cuda_memory as device_of_address, search_packages_in as search_for_nvrtc_in,
    wait_for_cuda_stream as wait_for_stream,
};
