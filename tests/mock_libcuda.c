// Stands in for NVIDIA's driver: one device with 64 MiB, on which a launch only prints itself.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, OUT_OF_MEMORY = 2, INVALID_IMAGE = 200, INVALID_CONTEXT = 201 };

static _Thread_local int pushed;
static int context, loads;

#define IN_CONTEXT(work) return pushed == 1 ? (work, OK) : INVALID_CONTEXT

static int setting(const char* name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

int cuInit(unsigned flags) { return setting("MOCK_INIT", OK); }
int cuGetErrorString(int status, const char** text) { return *text = "mock failure", OK; }
int cuDriverGetVersion(int* version) { return *version = setting("MOCK_VERSION", 13000), OK; }
int cuDeviceGetCount(int* count) { return *count = 1, OK; }
int cuDeviceGet(int* device, int number) { return *device = number, OK; }
int cuDeviceGetName(char* name, int room, int device) { return strcpy(name, "Mock"), OK; }
int cuDeviceTotalMem_v2(size_t* bytes, int device) { return *bytes = 64 << 20, OK; }
int cuDevicePrimaryCtxRetain(void** handle, int device) { return *handle = &context, OK; }
int cuCtxPushCurrent_v2(void* handle) { return pushed++, handle == &context ? OK : INVALID_CONTEXT; }
int cuCtxPopCurrent_v2(void** handle) { return pushed--, OK; }
int cuStreamSynchronize(void* stream) { IN_CONTEXT(stream && printf("waited for stream %zu\n", (size_t)stream)); }
int cuCtxSynchronize(void) { IN_CONTEXT(puts("waited for all streams")); }
int cuFuncGetAttribute(int* most, int which, void* function) { IN_CONTEXT(*most = loads++ ? 1024 : setting("MOCK_FIRST_LIMIT", 1024)); }
int cuPointerGetAttribute(int* device, int which, void* address) { return *device = 0, OK; }
int cuMemFree_v2(void* block) { IN_CONTEXT(free(block)); }
int cuMemsetD8_v2(void* to, unsigned char value, size_t bytes) { IN_CONTEXT(memset(to, value, bytes)); }
int cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) { IN_CONTEXT(memcpy(to, from, bytes)); }
int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) { IN_CONTEXT(memcpy(to, from, bytes)); }
int cuModuleUnload(void* module) { IN_CONTEXT(0); }

int cuDeviceGetAttribute(int* value, int which, int device) {
    enum { MULTIPROCESSOR_COUNT = 16, CAPABILITY_MAJOR = 75 };
    *value = which == CAPABILITY_MAJOR ? setting("MOCK_MAJOR", 9) : which == MULTIPROCESSOR_COUNT;
    return OK;
}

// Half of the memory is another program's.
int cuMemAlloc_v2(void** block, size_t bytes) {
    if (bytes > 32 << 20) return OUT_OF_MEMORY;
    IN_CONTEXT(*block = aligned_alloc(256, bytes));
}

int cuModuleLoadData(void** module, const void* image) {
    if (memcmp(image, "\177ELF", 4) != 0) return INVALID_IMAGE;
    IN_CONTEXT(*module = &context);
}

int cuModuleGetFunction(char** function, void* module, const char* name) { IN_CONTEXT(*function = strdup(name)); }

// A kernel named `probe` takes a pointer to a float, and a float.
int cuLaunchKernel(char* function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                   unsigned depth, unsigned shared, void* stream, void** values, void** extra) {
    printf("%s[(%u, %u, %u), (%u, %u, %u)]", function, x, y, z, width, height, depth);
    if (strstr(function, "probe")) printf("(%g, %g)", **(float**)values[0], *(float*)values[1]);
    IN_CONTEXT(puts(""));
}
