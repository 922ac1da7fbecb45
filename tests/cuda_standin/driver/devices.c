// The devices and their attributes. The devices are identical, and resemble an H100.

#include <stdio.h>

#include "driver.h"

static int device_count(void) {
    long count = setting("DEVICES", 1);
    return count < MAX_DEVICES ? count : MAX_DEVICES;
}

bool is_device(int device) {
    return device >= 0 && device < device_count();
}

u64 memory_size(void) {
    return setting("MEMORY", 12l << 30);
}

int architecture(void) {
    return setting("ARCHITECTURE", 90);
}

EXPORT Status cuDeviceGetCount(int* count) {
    BEGIN_CALL(NEEDS_INIT);
    *count = device_count();
    return SUCCESS;
}

EXPORT Status cuDeviceGet(int* device, int number) {
    BEGIN_CALL(NEEDS_INIT);
    if (!is_device(number)) return INVALID_DEVICE;
    *device = number;
    return SUCCESS;
}

EXPORT Status cuDeviceGetName(char* name, int capacity, int device) {
    BEGIN_CALL(NEEDS_INIT);
    if (!is_device(device)) return INVALID_DEVICE;
    snprintf(name, capacity, "CUDA stand-in (PTX on the CPU)");
    return SUCCESS;
}

EXPORT Status cuDeviceTotalMem_v2(size_t* bytes, int device) {
    BEGIN_CALL(NEEDS_INIT);
    if (!is_device(device)) return INVALID_DEVICE;
    *bytes = memory_size();
    return SUCCESS;
}

EXPORT Status cuDeviceCanAccessPeer(int* can_access, int device, int peer) {
    BEGIN_CALL(NEEDS_INIT);
    *can_access = false;
    return is_device(device) && is_device(peer) ? SUCCESS : INVALID_DEVICE;
}

EXPORT Status cuDeviceGetAttribute(int* value, int attribute, int device) {
    BEGIN_CALL(NEEDS_INIT);
    if (!is_device(device)) return INVALID_DEVICE;
    // Indexed by `CUdevice_attribute`. An unlisted attribute is zero, meaning an absent feature.
    const int values[148] = {
        [1] = MAX_THREADS,                  // MAX_THREADS_PER_BLOCK
        [2] = MAX_THREADS,                  // MAX_BLOCK_DIM_X
        [3] = MAX_THREADS,                  // MAX_BLOCK_DIM_Y
        [4] = MAX_BLOCK_DEPTH,              // MAX_BLOCK_DIM_Z
        [5] = MAX_GRID_WIDTH,               // MAX_GRID_DIM_X
        [6] = MAX_GRID_HEIGHT,              // MAX_GRID_DIM_Y
        [7] = MAX_GRID_HEIGHT,              // MAX_GRID_DIM_Z
        [8] = DEFAULT_SHARED_BYTES,         // MAX_SHARED_MEMORY_PER_BLOCK
        [9] = 64 << 10,                     // TOTAL_CONSTANT_MEMORY
        [10] = WARP_SIZE,                   // WARP_SIZE
        [12] = 64 << 10,                    // MAX_REGISTERS_PER_BLOCK
        [13] = 1980000,                     // CLOCK_RATE
        [16] = setting("PROCESSORS", 132),  // MULTIPROCESSOR_COUNT
        [31] = true,                        // CONCURRENT_KERNELS
        [33] = 1 + device,                  // PCI_BUS_ID
        [38] = 50 << 20,                    // L2_CACHE_SIZE
        [39] = 2048,                        // MAX_THREADS_PER_MULTIPROCESSOR
        [41] = true,                        // UNIFIED_ADDRESSING
        [75] = architecture() / 10,         // COMPUTE_CAPABILITY_MAJOR
        [76] = architecture() % 10,         // COMPUTE_CAPABILITY_MINOR
        [81] = 228 << 10,                   // MAX_SHARED_MEMORY_PER_MULTIPROCESSOR
        [82] = 64 << 10,                    // MAX_REGISTERS_PER_MULTIPROCESSOR
        [97] = OPT_IN_SHARED_BYTES,         // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
        [106] = 32,                         // MAX_BLOCKS_PER_MULTIPROCESSOR
        [111] = 1 << 10,                    // RESERVED_SHARED_MEMORY_PER_BLOCK
    };
    if (attribute < 1 || attribute >= sizeof values / sizeof *values) return INVALID_VALUE;
    *value = values[attribute];
    return SUCCESS;
}
