// Checks each memory access of a running kernel for alignment and bounds.

#include <string.h>

#include "driver.h"

// Dynamic shared memory starts at a multiple of 16 bytes, so allow for that padding.
static _Alignas(16) char shared_memory[OPT_IN_SHARED_BYTES + 16];
static u32 shared_bytes;

void reset_shared_memory(u32 bytes) {
    shared_bytes = bytes;
    memset(shared_memory, POISON, bytes);
}

static void check_alignment(u64 address, u32 bytes) {
    if (address & (bytes - 1))
        ptx_fault(MISALIGNED_ADDRESS, "%u bytes at %#lx are misaligned", bytes, address);
}

static bool is_within(u64 address, u32 bytes, const char* start, const char* end) {
    return address >= (u64)start && address < (u64)end && bytes <= (u64)end - address;
}

// Out of line and reached by a tail call, so that `ptx_global` saves no registers for it.
__attribute__((noipa, cold)) static void* counted(u64 address, void* host, Access access,
                                                  u64 instance) {
    count_access(address, access, instance);
    return host;
}

__attribute__((flatten)) EXPORT void* ptx_global(u64 address, u32 bytes, Access access,
                                                 u64 instance) {
    check_alignment(address, bytes);
    const Allocation* allocation = find_allocation(address, bytes);
    if (allocation && allocation->context == running_launch->function->context) {
        void* host = allocation->bytes + (address - allocation->start);
        return is_counting_sectors ? counted(address, host, access, instance) : host;
    }
    const Kernel* kernel = running_launch->function->kernel;
    if (is_within(address, bytes, kernel->module_start, kernel->module_end)) return (void*)address;
    ptx_fault(ILLEGAL_ADDRESS, "%u bytes at %#lx are %s", bytes, address,
              allocation ? "on another device" : "outside every allocation");
}

EXPORT void* ptx_shared(u32 offset, u32 bytes) {
    check_alignment(offset, bytes);
    if ((u64)offset + bytes > shared_bytes)
        ptx_fault(ILLEGAL_ADDRESS, "%u bytes at offset %u are outside the %u of shared memory",
                  bytes, offset, shared_bytes);
    return shared_memory + offset;
}

// Local variables and parameters have host addresses.
EXPORT void* ptx_generic(u64 address, u32 bytes, Access access, u64 instance) {
    if (address >> 32 == SHARED_WINDOW >> 32) return ptx_shared(address, bytes);
    const char* parameters = running_launch->parameters;
    if (is_on_running_stack(address, bytes) ||
        is_within(address, bytes, parameters, parameters + running_launch->parameter_bytes)) {
        check_alignment(address, bytes);
        return (void*)address;
    }
    return ptx_global(address, bytes, access, instance);
}
