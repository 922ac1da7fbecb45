// Copies and memsets. Each returns as early as CUDA allows for pageable host memory.

#include <stdlib.h>
#include <string.h>

#include "driver.h"

typedef enum { FILL, UPLOAD, DOWNLOAD, DEVICE_COPY } Direction;

typedef struct {
    Direction direction;
    u64 to, from;  // Device or host addresses. The source of a fill is a byte.
    size_t size;
} Transfer;

static char* host_address(u64 address, size_t size) {
    const Allocation* allocation = find_allocation(address, size);
    return allocation ? allocation->bytes + (address - allocation->start) : NULL;
}

static char* target_of(const Transfer* transfer) {
    if (transfer->direction == DOWNLOAD) return (char*)transfer->to;
    return host_address(transfer->to, transfer->size);
}

static bool is_in_bounds(const Transfer* transfer) {
    bool reads_device = transfer->direction == DOWNLOAD || transfer->direction == DEVICE_COPY;
    return target_of(transfer) && (!reads_device || host_address(transfer->from, transfer->size));
}

static Status run_transfer(void* arguments) {
    const Transfer* transfer = arguments;
    // Another device's memory may have been freed since the transfer was queued.
    if (!is_in_bounds(transfer)) return ILLEGAL_ADDRESS;
    char* target = target_of(transfer);
    if (transfer->direction == FILL) count_transfer(transfer->to, 0, transfer->size);
    if (transfer->direction == DEVICE_COPY)
        count_transfer(transfer->to, transfer->from, transfer->size);
    switch (transfer->direction) {
        case FILL: memset(target, transfer->from, transfer->size); break;
        case UPLOAD: memcpy(target, (const void*)transfer->from, transfer->size); break;
        default: memmove(target, host_address(transfer->from, transfer->size), transfer->size);
    }
    return SUCCESS;
}

static Status enqueue_transfer(Transfer transfer, void* stream_handle) {
    Stream* stream;
    TRY(find_stream(stream_handle, &stream));
    if (!transfer.size) return SUCCESS;
    if (!is_in_bounds(&transfer)) return INVALID_VALUE;
    // A graph would keep the host's address, and the stand-in has no pinned memory for that.
    if (capture_on(stream) && (transfer.direction == UPLOAD || transfer.direction == DOWNLOAD))
        return invalidate(capture_on(stream), CAPTURE_UNSUPPORTED);
    size_t staged_bytes = transfer.direction == UPLOAD ? transfer.size : 0;
    Transfer* queued = malloc(sizeof transfer + staged_bytes);
    if (!queued) return OUT_OF_MEMORY;
    *queued = transfer;
    // The caller may reuse the source of an upload at once.
    if (staged_bytes)
        queued->from = (u64)memcpy(queued + 1, (const void*)transfer.from, staged_bytes);
    enqueue(stream, run_transfer, queued);
    switch (transfer.direction) {
        case FILL: counts.memsets++; break;
        case UPLOAD: counts.uploads++; break;
        case DOWNLOAD: counts.downloads++; break;
        case DEVICE_COPY: counts.device_copies++; break;
    }
    return SUCCESS;
}

static Status wait_for_legacy_stream(void) {
    Stream* legacy;
    TRY(find_stream(NULL, &legacy));
    return wait_for(end_of_queue(legacy));
}

EXPORT Status cuMemsetD8Async(u64 to, u8 value, size_t size, void* stream) {
    BEGIN_CALL(NEEDS_CONTEXT);
    return enqueue_transfer((Transfer){FILL, to, value, size}, stream);
}

EXPORT Status cuMemcpyHtoDAsync_v2(u64 to, const void* from, size_t size, void* stream) {
    BEGIN_CALL(NEEDS_CONTEXT);
    return enqueue_transfer((Transfer){UPLOAD, to, (u64)from, size}, stream);
}

EXPORT Status cuMemcpyDtoHAsync_v2(void* to, u64 from, size_t size, void* stream) {
    BEGIN_CALL(NEEDS_CONTEXT);
    return enqueue_transfer((Transfer){DOWNLOAD, (u64)to, from, size}, stream);
}

EXPORT Status cuMemcpyDtoDAsync_v2(u64 to, u64 from, size_t size, void* stream) {
    BEGIN_CALL(NEEDS_CONTEXT);
    return enqueue_transfer((Transfer){DEVICE_COPY, to, from, size}, stream);
}

// Although its name lacks `Async`, this memset does not wait for the device.
EXPORT Status cuMemsetD8_v2(u64 to, u8 value, size_t size) {
    BEGIN_CALL(NEEDS_CONTEXT);
    return enqueue_transfer((Transfer){FILL, to, value, size}, NULL);
}

// A copy between device addresses does not wait for the device either.
EXPORT Status cuMemcpyDtoD_v2(u64 to, u64 from, size_t size) {
    BEGIN_CALL(NEEDS_CONTEXT);
    return enqueue_transfer((Transfer){DEVICE_COPY, to, from, size}, NULL);
}

// An upload waits for earlier work, and returns once the bytes are in a staging buffer. They reach
// device memory later.
EXPORT Status cuMemcpyHtoD_v2(u64 to, const void* from, size_t size) {
    BEGIN_CALL(NEEDS_CONTEXT);
    TRY(wait_for_legacy_stream());
    return enqueue_transfer((Transfer){UPLOAD, to, (u64)from, size}, NULL);
}

EXPORT Status cuMemcpyDtoH_v2(void* to, u64 from, size_t size) {
    BEGIN_CALL(NEEDS_CONTEXT);
    TRY(enqueue_transfer((Transfer){DOWNLOAD, (u64)to, from, size}, NULL));
    return wait_for_legacy_stream();
}
