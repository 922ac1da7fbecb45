// Device memory. The host cannot dereference a device address. No address is reused, so a use after
// free is always caught.

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "driver.h"

// Addresses are handed out in slots, with an empty slot after each allocation.
#define FIRST_ADDRESS (1ul << 56)
#define SLOT_BYTES (1ul << 20)
#define SLOT_COUNT (1ul << 24)
// Only this many bytes are poisoned, because filling a huge allocation would commit all its pages.
#define MAX_POISONED_BYTES (64ul << 20)

static Allocation** slot_owners;
static u64 used_slots;

Allocation* find_allocation(u64 address, u64 size) {
    u64 slot = (address - FIRST_ADDRESS) / SLOT_BYTES;
    Allocation* owner = slot < used_slots ? slot_owners[slot] : NULL;
    if (!owner || size > owner->size || address - owner->start > owner->size - size) return NULL;
    return owner;
}

static u64 slots_for(u64 size) {
    return size / SLOT_BYTES + 2;
}

static void set_owner(const Allocation* allocation, Allocation* owner) {
    u64 first = (allocation->start - FIRST_ADDRESS) / SLOT_BYTES;
    for (u64 k = 0; k < slots_for(allocation->size); k++) slot_owners[first + k] = owner;
}

static u64 free_bytes(const Context* context) {
    return memory_size() > context->used_bytes ? memory_size() - context->used_bytes : 0;
}

EXPORT Status cuMemAlloc_v2(u64* address, size_t size) {
    BEGIN_CALL(NEEDS_CONTEXT);
    Context* context = current_context();
    if (!size) return INVALID_VALUE;
    if (size > free_bytes(context) || slots_for(size) > SLOT_COUNT - used_slots)
        return OUT_OF_MEMORY;
    if (!slot_owners) slot_owners = calloc(SLOT_COUNT, sizeof *slot_owners);
    char* bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED) return OUT_OF_MEMORY;
    memset(bytes, POISON, size < MAX_POISONED_BYTES ? size : MAX_POISONED_BYTES);

    // CUDA guarantees only 256-byte alignment, so the address is deliberately no better aligned.
    *address = FIRST_ADDRESS + used_slots * SLOT_BYTES + 256;
    Allocation* allocation = malloc(sizeof *allocation);
    *allocation = (Allocation){*address, size, context, bytes};
    set_owner(allocation, allocation);
    used_slots += slots_for(size);
    context->used_bytes += size;
    counts.allocations++;
    return SUCCESS;
}

EXPORT Status cuMemFree_v2(u64 address) {
    BEGIN_CALL(NEEDS_CONTEXT);
    if (!address) return SUCCESS;
    Allocation* allocation = find_allocation(address, 1);
    if (!allocation || allocation->start != address) return INVALID_VALUE;
    TRY(wait_for_context(allocation->context));
    set_owner(allocation, NULL);
    allocation->context->used_bytes -= allocation->size;
    munmap(allocation->bytes, allocation->size);
    free(allocation);
    counts.frees++;
    return SUCCESS;
}

EXPORT Status cuMemGetInfo_v2(size_t* available, size_t* total) {
    BEGIN_CALL(NEEDS_CONTEXT);
    *available = free_bytes(current_context());
    *total = memory_size();
    return SUCCESS;
}

EXPORT Status cuMemGetAddressRange_v2(u64* start, size_t* size, u64 address) {
    BEGIN_CALL(NEEDS_CONTEXT);
    const Allocation* allocation = find_allocation(address, 1);
    if (!allocation) return NOT_FOUND;
    if (start) *start = allocation->start;
    if (size) *size = allocation->size;
    return SUCCESS;
}

// CUDA's manual allows this call to fail on a thread with no current context, so the stand-in
// always fails it there.
EXPORT Status cuPointerGetAttribute(void* value, int attribute, u64 address) {
    enum { CONTEXT = 1, MEMORY_TYPE, DEVICE_POINTER, IS_MANAGED = 8, DEVICE_ORDINAL };
    enum { RANGE_START_ADDR = 11, RANGE_SIZE };
    enum { MEMORY_TYPE_DEVICE = 2 };
    BEGIN_CALL(NEEDS_CONTEXT);
    const Allocation* allocation = find_allocation(address, 1);
    if (!allocation) return INVALID_VALUE;
    switch (attribute) {
        case CONTEXT: *(Context**)value = allocation->context; break;
        case MEMORY_TYPE: *(unsigned*)value = MEMORY_TYPE_DEVICE; break;
        case DEVICE_POINTER: *(u64*)value = address; break;
        case IS_MANAGED: *(unsigned*)value = false; break;
        case DEVICE_ORDINAL: *(int*)value = allocation->context->device; break;
        case RANGE_START_ADDR: *(u64*)value = allocation->start; break;
        case RANGE_SIZE: *(size_t*)value = allocation->size; break;
        default: return INVALID_VALUE;
    }
    return SUCCESS;
}
