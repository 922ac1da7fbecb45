//! The properties and limits of a device.

/// A device's name, limits and features.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The vendor's name for the device.
    pub name: String,
    /// The device, its compiler and their versions. With the source, this determines a binary.
    pub toolchain: String,
    /// The C header that defines the portable names (`GLOBAL`, `local_id`, ...) for this driver.
    pub prelude: &'static str,
    /// The most work-items in a group.
    pub largest_group: usize,
    /// The index of the device's OpenCL platform, or 0 for CUDA.
    pub platform: usize,
    /// The number of compute units (CUDA's multiprocessors).
    pub processors: usize,
    /// The most bytes of shared memory that a kernel can declare.
    pub shared_memory: usize,
    /// The most bytes of shared memory in a group: those declared plus those that a launch adds.
    pub most_shared_memory: usize,
    /// The most bytes that all the arguments of a launch can take.
    pub argument_bytes: usize,
    /// The number of groups needed to keep the device busy.
    pub busy_groups: usize,
    /// The size of the device's memory, in bytes.
    pub memory: usize,
    /// The most bytes in one block, which is a single allocation from the driver.
    pub largest_block: usize,
    /// Whether the device uses the host's memory, as an integrated GPU does.
    pub shares_host_memory: bool,
    /// Whether the device has `float64` arithmetic.
    pub has_float64: bool,
    /// Whether the device has atomic operations on 64-bit integers.
    pub has_atomics_64: bool,
    /// Whether a kernel argument can point inside a block, and not only at its start.
    pub has_inner_pointers: bool,
    /// Whether the driver keeps a freed block alive until every queue has finished with it. If so,
    /// a free neither waits nor disturbs other libraries.
    pub defers_frees: bool,
    /// Whether a thread of raddle's own may free blocks while the program uses the device.
    pub frees_in_background: bool,
}
