// What tests can set and observe: settings, counts, the trace, and injected failures.

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

Counts counts;

static struct {
    char function[64];  // Empty for any function.
    Status status;
    long calls_to_spare, calls_to_fail;
} planned;

long setting(const char* name, long fallback) {
    char variable[64] = "CUDA_STANDIN_";
    const char* text = getenv(strcat(variable, name));
    return text && *text ? atol(text) : fallback;
}

void trace(const char* format, ...) {
    if (!setting("TRACE", 0)) return;
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    fflush(stdout);
}

EXPORT void standin_read_counts(Counts* copy) {
    lock_driver();
    *copy = counts;
    unlock_driver();
}

// Lets `after` calls of `function` succeed, then fails `times` calls. This cancels any failure that
// was planned earlier.
EXPORT void standin_fail(const char* function, Status status, long after, long times) {
    lock_driver();
    snprintf(planned.function, sizeof planned.function, "%s", function);
    planned.status = status;
    planned.calls_to_spare = after;
    planned.calls_to_fail = times;
    unlock_driver();
}

// Whether the planned failure applies to `function`. "cuMemAlloc" also matches `cuMemAlloc_v2`.
static bool is_planned_for(const char* function) {
    // Calls that get or set the current context are exempt. They surround other calls, and NVIDIA's
    // driver lets them succeed in a failed context.
    if (!*planned.function) return !strstr(function, "Current");
    size_t length = strlen(planned.function);
    return !strncmp(function, planned.function, length) &&
           (function[length] == '\0' || function[length] == '_');
}

Status injected_failure(const char* function) {
    if (!strcmp(function, "cuInit")) {
        Status status = setting("INIT_STATUS", SUCCESS);
        if (status) return status;
    }
    if (!planned.calls_to_fail || !is_planned_for(function)) return SUCCESS;
    if (planned.calls_to_spare-- > 0) return SUCCESS;
    planned.calls_to_fail--;
    return planned.status;
}

// Applies CUDA_STANDIN_BREAK, which has the form HOW:KERNEL, to a launch that is about to run.
// Returns whether the launch must leave out its first block.
bool break_launch(const char* kernel) {
    static long launches;
    const char* how = getenv("CUDA_STANDIN_BREAK");
    const char* colon = how ? strchr(how, ':') : NULL;
    if (!colon || strcmp(colon + 1, kernel)) return false;
    if (!strncmp(how, "crash:", colon + 1 - how)) abort();
    while (!strncmp(how, "hang:", colon + 1 - how)) pause();
    return strncmp(how, "flaky:", colon + 1 - how) || launches++ > 0;
}
