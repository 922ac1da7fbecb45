// Runs the translator, which builds PTX into shared libraries that are cached on disk.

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
#include "ptx_hash.h"

static bool run_program(char* const command[]) {
    pid_t child;
    int status;
    if (posix_spawn(&child, command[0], NULL, NULL, command, environ)) return false;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR) return false;
    return status == 0;
}

// The library is published by an atomic rename, so several processes may build it at once.
static bool build_library(const char* ptx, char* optimization, const char* path) {
    char source[PATH_MAX + 32], built[PATH_MAX + 32];
    snprintf(source, sizeof source, "%s.%d.ptx", path, gettid());
    snprintf(built, sizeof built, "%s.%d", path, gettid());
    FILE* file = fopen(source, "we");
    if (!file) return false;
    fputs(ptx, file);
    if (fclose(file)) return false;
    char* command[] = {PYTHON, "-I", "-S", TRANSLATOR, source, built, optimization, NULL};
    // After a failure the PTX file is kept, to help debug the translator.
    return run_program(command) && !rename(built, path) && !unlink(source);
}

void* open_library(const char* ptx, bool is_optimized) {
    char path[PATH_MAX];
    char* optimization = is_optimized ? "-O1" : "-O0";
    snprintf(path, sizeof path, "%s/%016lx%s.so", MODULE_CACHE, ptx_hash(ptx), optimization);
    if (access(path, R_OK) && !build_library(ptx, optimization, path)) return NULL;
    void* library = dlopen(path, RTLD_NOW);
    if (!library) fprintf(stderr, "CUDA stand-in: %s\n", dlerror());
    return library;
}

const Kernel* find_kernel(void* library, const char* name) {
    char symbol[strlen(name) + sizeof "kernel_"];
    sprintf(symbol, "kernel_%s", name);
    return dlsym(library, symbol);
}
