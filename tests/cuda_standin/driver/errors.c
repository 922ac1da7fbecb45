// The names of CUDA's status codes, and which codes are sticky errors that disable a context.

#include "driver.h"

typedef struct {
    int status;
    const char *name, *description;
    bool is_sticky;
} Error;

static const Error ERRORS[] = {
    {0, "CUDA_SUCCESS", "no error"},
    {1, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {2, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {3, "CUDA_ERROR_NOT_INITIALIZED", "the driver is not initialized"},
    {4, "CUDA_ERROR_DEINITIALIZED", "the driver is shutting down"},
    {34, "CUDA_ERROR_STUB_LIBRARY", "the driver is a stub library"},
    {46, "CUDA_ERROR_DEVICE_UNAVAILABLE", "the device is busy"},
    {100, "CUDA_ERROR_NO_DEVICE", "there is no device"},
    {101, "CUDA_ERROR_INVALID_DEVICE", "invalid device number"},
    {200, "CUDA_ERROR_INVALID_IMAGE", "invalid kernel image"},
    {201, "CUDA_ERROR_INVALID_CONTEXT", "invalid context"},
    {209, "CUDA_ERROR_NO_BINARY_FOR_GPU", "the image has no code for this device"},
    {214, "CUDA_ERROR_ECC_UNCORRECTABLE", "uncorrectable memory error", true},
    {218, "CUDA_ERROR_INVALID_PTX", "the PTX could not be compiled"},
    {226, "CUDA_ERROR_CONTAINED", "the device contained an error", true},
    {400, "CUDA_ERROR_INVALID_HANDLE", "invalid handle"},
    {500, "CUDA_ERROR_NOT_FOUND", "symbol not found"},
    {600, "CUDA_ERROR_NOT_READY", "the work has not finished"},
    {700, "CUDA_ERROR_ILLEGAL_ADDRESS", "illegal memory access", true},
    {701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "the launch needs too many resources"},
    {702, "CUDA_ERROR_LAUNCH_TIMEOUT", "the launch timed out", true},
    {709, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "the context was destroyed"},
    {710, "CUDA_ERROR_ASSERT", "an assertion failed in a kernel", true},
    {714, "CUDA_ERROR_HARDWARE_STACK_ERROR", "stack error in a kernel", true},
    {715, "CUDA_ERROR_ILLEGAL_INSTRUCTION", "illegal instruction", true},
    {716, "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address", true},
    {717, "CUDA_ERROR_INVALID_ADDRESS_SPACE", "wrong address space", true},
    {718, "CUDA_ERROR_INVALID_PC", "invalid program counter", true},
    {719, "CUDA_ERROR_LAUNCH_FAILED", "the launch failed", true},
    {721, "CUDA_ERROR_TENSOR_MEMORY_LEAK", "a kernel leaked tensor memory", true},
    {801, "CUDA_ERROR_NOT_SUPPORTED", "the operation is not supported"},
    {803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "the driver's versions do not match"},
    {900, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "not allowed during stream capture"},
    {901, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "an earlier error spoiled the capture"},
    {905, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION", "a capture cannot depend on work outside it"},
    {906, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "the legacy stream would depend on a capture"},
    {907, "CUDA_ERROR_CAPTURED_EVENT", "the event was recorded in a capture"},
    {908, "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD", "another thread began the capture"},
    {999, "CUDA_ERROR_UNKNOWN", "unknown error"},
};

static Error find_error(int status) {
    for (size_t k = 0; k < sizeof ERRORS / sizeof *ERRORS; k++)
        if (ERRORS[k].status == status) return ERRORS[k];
    return (Error){status};
}

bool is_sticky(Status status) {
    return status && find_error(status).is_sticky;
}

EXPORT Status cuGetErrorName(int status, const char** name) {
    *name = find_error(status).name;
    return *name ? SUCCESS : INVALID_VALUE;
}

EXPORT Status cuGetErrorString(int status, const char** description) {
    *description = find_error(status).description;
    return *description ? SUCCESS : INVALID_VALUE;
}
