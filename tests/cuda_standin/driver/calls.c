// The prologue of every driver function: take the lock, and check the call's preconditions.

#include <pthread.h>

#include "driver.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_initialized, is_forked_child;

void lock_driver(void) {
    pthread_mutex_lock(&lock);
}

void unlock_driver(void) {
    pthread_mutex_unlock(&lock);
}

static Status check_call(const char* function, Needs needs) {
    Context* context = current_context();
    Status injected = injected_failure(function);
    if (is_sticky(injected) && context) context->sticky_error = injected;
    if (injected || needs == NEEDS_NOTHING) return injected;
    if (!is_initialized || is_forked_child) return NOT_INITIALIZED;
    TRY(check_call_beside_captures(function));
    if (needs == NEEDS_INIT) return SUCCESS;
    return context ? context->sticky_error : INVALID_CONTEXT;
}

Status begin_call(const char* function, Needs needs) {
    lock_driver();
    return check_call(function, needs);
}

void end_call(const Status* begun) {
    unlock_driver();
}

// Like NVIDIA's driver, the stand-in is unusable in a forked child. The thread that held the lock
// does not exist in the child.
static void after_fork_in_child(void) {
    is_forked_child = true;
    pthread_mutex_init(&lock, NULL);
}

EXPORT Status cuInit(unsigned flags) {
    BEGIN_CALL(NEEDS_NOTHING);
    if (is_forked_child) return NOT_INITIALIZED;
    if (flags) return INVALID_VALUE;
    if (!is_device(0)) return NO_DEVICE;
    if (!is_initialized) pthread_atfork(NULL, NULL, after_fork_in_child);
    is_initialized = true;
    return SUCCESS;
}

EXPORT Status cuDriverGetVersion(int* version) {
    BEGIN_CALL(NEEDS_NOTHING);
    *version = setting("VERSION", DRIVER_VERSION);
    return SUCCESS;
}

// NVRTC requests the driver's table of private functions, but still works if the request fails.
EXPORT Status cuGetExportTable(const void** table, const void* id) {
    return NOT_SUPPORTED;
}
