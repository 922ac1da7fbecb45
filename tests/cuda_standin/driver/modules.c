// Modules and their functions. A module is PTX that the translator has made into a shared library.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

// Modules and functions are never freed, as queued launches may still need their code.
struct Module {
    char* ptx;
    void* library;
    Context* context;
    bool is_loaded;
    Function* functions;
};

EXPORT Status cuModuleLoadData(Module** module, const void* image) {
    // The lock is held only for this check, so that other threads can work while gcc runs.
    {
        BEGIN_CALL(NEEDS_CONTEXT);
    }
    if (!strstr(image, ".version")) {
        fprintf(stderr, "CUDA stand-in: the image is not PTX; is its NVRTC on PYTHONPATH?\n");
        return NO_BINARY_FOR_GPU;
    }
    void* library = open_library(image, setting("OPTIMIZE_AFTER", 1) == 0);
    if (!library) return INVALID_PTX;
    *module = malloc(sizeof **module);
    **module = (Module){
        .ptx = strdup(image), .library = library, .context = current_context(), .is_loaded = true};
    return SUCCESS;
}

EXPORT Status cuModuleLoadDataEx(Module** module, const void* image, unsigned option_count,
                                 int* options, void** option_values) {
    return cuModuleLoadData(module, image);
}

EXPORT Status cuModuleUnload(Module* module) {
    BEGIN_CALL(NEEDS_CONTEXT);
    if (!module || !module->is_loaded) return INVALID_HANDLE;
    module->is_loaded = false;
    for (Function* function = module->functions; function; function = function->next_in_module)
        function->is_loaded = false;
    return SUCCESS;
}

EXPORT Status cuModuleGetFunction(Function** found, Module* module, const char* name) {
    BEGIN_CALL(NEEDS_CONTEXT);
    if (!module || !module->is_loaded) return INVALID_HANDLE;
    const Kernel* kernel = find_kernel(module->library, name);
    if (!kernel) return NOT_FOUND;
    for (*found = module->functions; *found; *found = (*found)->next_in_module)
        if (!strcmp((*found)->kernel->name, name)) return SUCCESS;

    *found = malloc(sizeof **found);
    **found = (Function){
        .kernel = kernel,
        .ptx = module->ptx,
        .context = module->context,
        .is_loaded = true,
        .max_threads = kernel->max_threads ?: setting("MAX_THREADS", MAX_THREADS),
        .max_dynamic_shared_bytes = DEFAULT_SHARED_BYTES - kernel->static_shared_bytes,
        .next_in_module = module->functions,
    };
    // Unlike MAX_THREADS, this limit also overrides a kernel's launch bounds, as OpenCL drivers may.
    if (setting("GROUP_LIMIT", 0)) (*found)->max_threads = setting("GROUP_LIMIT", 0);
    module->functions = *found;
    return SUCCESS;
}

// `CUfunction_attribute`
enum {
    MAX_THREADS_PER_BLOCK,
    SHARED_SIZE_BYTES,
    CONST_SIZE_BYTES,
    LOCAL_SIZE_BYTES,
    NUM_REGS,
    PTX_VERSION,
    BINARY_VERSION,
    MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    PREFERRED_SHARED_MEMORY_CARVEOUT,
};

EXPORT Status cuFuncGetAttribute(int* value, int attribute, Function* function) {
    BEGIN_CALL(NEEDS_CONTEXT);
    if (!function || !function->is_loaded) return INVALID_HANDLE;
    switch (attribute) {
        case MAX_THREADS_PER_BLOCK: *value = function->max_threads; break;
        case SHARED_SIZE_BYTES: *value = function->kernel->static_shared_bytes; break;
        case MAX_DYNAMIC_SHARED_SIZE_BYTES: *value = function->max_dynamic_shared_bytes; break;
        case PTX_VERSION:
        case BINARY_VERSION: *value = architecture(); break;
        // The other attributes depend on machine code, which the stand-in never generates.
        case NUM_REGS: *value = 32; break;
        case CONST_SIZE_BYTES:
        case LOCAL_SIZE_BYTES: *value = 0; break;
        default: return INVALID_VALUE;
    }
    return SUCCESS;
}

EXPORT Status cuFuncSetAttribute(Function* function, int attribute, int value) {
    BEGIN_CALL(NEEDS_CONTEXT);
    if (!function || !function->is_loaded) return INVALID_HANDLE;
    if (attribute == PREFERRED_SHARED_MEMORY_CARVEOUT) return SUCCESS;
    if (attribute != MAX_DYNAMIC_SHARED_SIZE_BYTES || value < 0) return INVALID_VALUE;
    if (value + function->kernel->static_shared_bytes > OPT_IN_SHARED_BYTES) return INVALID_VALUE;
    function->max_dynamic_shared_bytes = value;
    return SUCCESS;
}

EXPORT Status cuFuncGetParamInfo(Function* function, size_t index, size_t* offset, size_t* size) {
    BEGIN_CALL(NEEDS_CONTEXT);
    if (!function || !function->is_loaded) return INVALID_HANDLE;
    if (index >= function->kernel->parameter_count) return INVALID_VALUE;
    *offset = function->kernel->parameter_offsets[index];
    if (size) *size = function->kernel->parameter_sizes[index];
    return SUCCESS;
}
