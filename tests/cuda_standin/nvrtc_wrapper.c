// Wraps NVRTC to return PTX when the caller requests machine code. The wrapper is linked against
// the real NVRTC, so a lookup of any other function finds the real one.

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver/ptx_hash.h"

#define REAL(function) ((__typeof__(function)*)dlsym(RTLD_NEXT, #function))

enum { INVALID_OPTION = 5 };

int nvrtcCompileProgram(void* program, int count, const char* const* options);
int nvrtcGetCUBINSize(void* program, size_t* size);
int nvrtcGetPTXSize(void* program, size_t* size);
int nvrtcGetPTX(void* program, char* ptx);
int nvrtcGetProgramLogSize(void* program, size_t* size);
int nvrtcGetProgramLog(void* program, char* log);

// If this folder is set, ptxas also runs, and ptxas_report.py later reads what it said.
static const char* report_folder(void) {
    return getenv("CUDA_STANDIN_REPORTS");
}

static _Thread_local char* latest_source;

int nvrtcCreateProgram(void** program, const char* source, const char* name, int header_count,
                       const char* const* headers, const char* const* header_names) {
    free(latest_source);
    latest_source = report_folder() ? strdup(source) : NULL;
    return REAL(nvrtcCreateProgram)(program, source, name, header_count, headers, header_names);
}

static char* output(void* program, int (*get_size)(void*, size_t*), int (*get)(void*, char*)) {
    size_t size = 0;
    get_size(program, &size);
    char* text = calloc(size + 1, 1);
    get(program, text);
    return text;
}

static void save(const char* ptx, const char* extension, const char* text) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%016lx.%s", report_folder(), ptx_hash(ptx), extension);
    FILE* file = fopen(path, "we");
    if (!file) return perror(path);
    fputs(text, file);
    fclose(file);
}

static int compile_with_report(void* program, int count, const char* const* options) {
    const char* verbose[count + 1];
    memcpy(verbose, options, count * sizeof *options);
    verbose[count] = "--ptxas-options=-v";
    int status = REAL(nvrtcCompileProgram)(program, count + 1, verbose);
    if (status) return status;
    char* ptx = output(program, nvrtcGetPTXSize, nvrtcGetPTX);
    char* log = output(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
    save(ptx, "ptx", ptx);
    save(ptx, "log", log);
    save(ptx, "cu", latest_source);
    free(ptx);
    free(log);
    return 0;
}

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
    if (report_folder()) return compile_with_report(program, count, options);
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

static bool gives_machine_code(void* program) {
    size_t size = 0;
    return !report_folder() && REAL(nvrtcGetCUBINSize)(program, &size) == 0 && size;
}

int nvrtcGetCUBINSize(void* program, size_t* size) {
    return (gives_machine_code(program) ? REAL(nvrtcGetCUBINSize) : nvrtcGetPTXSize)(program, size);
}

int nvrtcGetCUBIN(void* program, char* image) {
    return (gives_machine_code(program) ? REAL(nvrtcGetCUBIN) : nvrtcGetPTX)(program, image);
}
