// Checks a launch and queues it. As on a GPU, a fault in the kernel is reported by a later call.

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "driver.h"

static Status check_shape(const Function* function, Dim3 grid, Dim3 block, u32 shared_bytes) {
    u128 threads = (u128)block.x * block.y * block.z;
    if (!threads || threads > MAX_THREADS || block.z > MAX_BLOCK_DEPTH) return INVALID_VALUE;
    if (!grid.x || !grid.y || !grid.z) return INVALID_VALUE;
    if (grid.x > MAX_GRID_WIDTH || grid.y > MAX_GRID_HEIGHT || grid.z > MAX_GRID_HEIGHT)
        return INVALID_VALUE;
    if (shared_bytes > function->max_dynamic_shared_bytes) return INVALID_VALUE;
    if (threads > function->max_threads)
        return function->kernel->max_threads ? INVALID_VALUE : LAUNCH_OUT_OF_RESOURCES;
    return SUCCESS;
}

static double thread_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return 1e3 * now.tv_sec + 1e-6 * now.tv_nsec;
}

// Most kernels run for less time than gcc's optimizer would take, so a kernel is rebuilt with
// optimization only after it has run for long enough.
static void optimize_if_busy(Function* function) {
    // A second library would have its own copy of the module's variables.
    if (function->is_optimized || function->kernel->has_module_state) return;
    if (function->milliseconds_run < setting("OPTIMIZE_AFTER", 300)) return;
    function->is_optimized = true;
    void* library = open_library(function->ptx, true);
    if (library) function->kernel = find_kernel(library, function->kernel->name);
}

static Status run_queued_launch(void* arguments) {
    Launch* launch = arguments;
    optimize_if_busy(launch->function);
    double start = thread_milliseconds();
    Status status = run_launch(launch);
    launch->function->milliseconds_run += thread_milliseconds() - start;
    return status;
}

EXPORT Status cuLaunchKernel(Function* function, u32 grid_x, u32 grid_y, u32 grid_z, u32 block_x,
                             u32 block_y, u32 block_z, u32 shared_bytes, void* stream_handle,
                             void** arguments, void** extra) {
    BEGIN_CALL(NEEDS_CONTEXT);
    Dim3 grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    Stream* stream;
    TRY(find_stream(stream_handle, &stream));
    if (!function || !function->is_loaded || function->context != context_of(stream))
        return INVALID_HANDLE;
    if (extra) return NOT_SUPPORTED;
    TRY(check_shape(function, grid, block, shared_bytes));

    const Kernel* kernel = function->kernel;
    u32 count = kernel->parameter_count;
    if (count && !arguments) return INVALID_VALUE;
    u32 bytes =
        count ? kernel->parameter_offsets[count - 1] + kernel->parameter_sizes[count - 1] : 0;
    Launch* launch = malloc(sizeof *launch + bytes);
    *launch = (Launch){
        .function = function,
        .grid = grid,
        .block = block,
        .dynamic_shared_bytes = shared_bytes,
        .parameter_bytes = bytes,
        .is_reversed = setting("REVERSED", false),
    };
    for (u32 k = 0; k < count; k++)
        memcpy(launch->parameters + kernel->parameter_offsets[k], arguments[k],
               kernel->parameter_sizes[k]);
    enqueue(stream, run_queued_launch, launch);
    counts.launches++;
    trace("%s[(%u, %u, %u), (%u, %u, %u)]\n", kernel->name, grid.x, grid.y, grid.z, block.x,
          block.y, block.z);
    return SUCCESS;
}
