// Wraps NVRTC to return PTX when the caller requests machine code. The wrapper is linked against
// the real NVRTC, so a lookup of any other function finds the real one.

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(function) ((__typeof__(function)*)dlsym(RTLD_NEXT, #function))

enum { INVALID_OPTION = 5 };

int nvrtcGetPTXSize(void* program, size_t* size);
int nvrtcGetPTX(void* program, char* ptx);

// A virtual architecture makes NVRTC stop at PTX, which also saves the time of ptxas.
int nvrtcCompileProgram(void* program, int count, const char* const* options) {
    // A caller that passes options to ptxas wants to inspect real machine code.
    for (int k = 0; k < count; k++)
        if (strstr(options[k], "--ptxas-options"))
            return REAL(nvrtcCompileProgram)(program, count, options);

    const char* cache = getenv("RADDLE_CACHE_DIR");
    if (!cache || !*cache) {
        fprintf(stderr, "CUDA stand-in: RADDLE_CACHE_DIR must keep PTX out of the real cache\n");
        return INVALID_OPTION;
    }
    char virtual_target[64];
    const char* changed[count + 1];
    for (int k = 0; k < count; k++) {
        const char* target = strstr(options[k], "=sm_");
        changed[k] = target ? virtual_target : options[k];
        if (target)
            snprintf(virtual_target, sizeof virtual_target, "--gpu-architecture=compute_%s",
                     target + strlen("=sm_"));
    }
    return REAL(nvrtcCompileProgram)(program, count, changed);
}

int nvrtcGetCUBINSize(void* program, size_t* size) {
    int status = REAL(nvrtcGetCUBINSize)(program, size);
    return status == 0 && *size ? 0 : nvrtcGetPTXSize(program, size);
}

int nvrtcGetCUBIN(void* program, char* image) {
    size_t size = 0;
    bool has_cubin = REAL(nvrtcGetCUBINSize)(program, &size) == 0 && size;
    return has_cubin ? REAL(nvrtcGetCUBIN)(program, image) : nvrtcGetPTX(program, image);
}
