// Modules and their functions. A module is PTX that the translator has made into a shared library.

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

// Modules and functions are never freed, as queued launches may still need their code.
struct Module {
    void* library;
    Context* context;
    bool is_loaded;
    Function* functions;
};

static u64 fnv1a_hash(const char* text) {
    u64 hash = 0xcbf29ce484222325;
    for (; *text; text++) hash = (hash ^ (u8)*text) * 0x100000001b3;
    return hash;
}

static bool run_program(char* const command[]) {
    pid_t child;
    int status;
    if (posix_spawn(&child, command[0], NULL, NULL, command, environ)) return false;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR) return false;
    return status == 0;
}

// The library appears by a rename, so processes may build the same one at once.
static bool build_library(const char* ptx, const char* path) {
    char source[PATH_MAX + 32], built[PATH_MAX + 32];
    snprintf(source, sizeof source, "%s.%d.ptx", path, gettid());
    snprintf(built, sizeof built, "%s.%d", path, gettid());
    FILE* file = fopen(source, "we");
    if (!file) return false;
    fputs(ptx, file);
    if (fclose(file)) return false;
    char* command[] = {PYTHON, "-I", "-S", TRANSLATOR, source, built, NULL};
    // After a failure the PTX is kept, for whoever mends the translator.
    return run_program(command) && !rename(built, path) && !unlink(source);
}

static Status open_library(const char* ptx, void** library) {
    if (!strstr(ptx, ".version")) {
        fprintf(stderr, "CUDA stand-in: the image is not PTX; is its NVRTC on PYTHONPATH?\n");
        return NO_BINARY_FOR_GPU;
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%016lx.so", MODULE_CACHE, fnv1a_hash(ptx));
    if (access(path, R_OK) && !build_library(ptx, path)) return INVALID_PTX;
    *library = dlopen(path, RTLD_NOW);
    if (!*library) fprintf(stderr, "CUDA stand-in: %s\n", dlerror());
    return *library ? SUCCESS : INVALID_PTX;
}

EXPORT Status cuModuleLoadData(Module** module, const void* image) {
    // The lock is held only for this check, so that other threads can work while gcc runs.
    {
        BEGIN_CALL(NEEDS_CONTEXT);
    }
    void* library;
    TRY(open_library(image, &library));
    *module = malloc(sizeof **module);
    **module = (Module){.library = library, .context = current_context(), .is_loaded = true};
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
    char symbol[strlen(name) + sizeof "kernel_"];
    sprintf(symbol, "kernel_%s", name);
    const Kernel* kernel = dlsym(module->library, symbol);
    if (!kernel) return NOT_FOUND;
    for (*found = module->functions; *found; *found = (*found)->next_in_module)
        if ((*found)->kernel == kernel) return SUCCESS;

    *found = malloc(sizeof **found);
    **found = (Function){
        .kernel = kernel,
        .context = module->context,
        .is_loaded = true,
        .max_threads = kernel->max_threads ?: setting("MAX_THREADS", MAX_THREADS),
        .max_dynamic_shared_bytes = DEFAULT_SHARED_BYTES - kernel->static_shared_bytes,
        .next_in_module = module->functions,
    };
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
        // Only ptxas could know the rest.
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
