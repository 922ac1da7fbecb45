// Lists the shapes of launches for ptxas_report.py, which needs them to work out occupancy.

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver.h"
#include "ptx_hash.h"

void report_launch(const Launch* launch) {
    const char* folder = getenv("CUDA_STANDIN_REPORTS");
    if (!folder) return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/launches", folder);
    FILE* file = fopen(path, "ae");
    if (!file) return perror(path);
    Dim3 block = launch->block;
    fprintf(file, "%016lx %s %u %u\n", ptx_hash(launch->function->ptx),
            launch->function->kernel->name, block.x * block.y * block.z,
            launch->dynamic_shared_bytes);
    fclose(file);
}
