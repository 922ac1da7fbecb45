// Each device's primary context, and each thread's stack of current contexts.

#include "driver.h"

enum { MAX_DEPTH = 64 };

static Context contexts[MAX_DEVICES];
static _Thread_local Context* stack[MAX_DEPTH];
static _Thread_local int depth;

Context* current_context(void) {
    return depth ? stack[depth - 1] : NULL;
}

Status wait_for_all_contexts(void) {
    for (int device = 0; device < MAX_DEVICES; device++)
        if (contexts[device].is_active) TRY(wait_for_context(&contexts[device]));
    return SUCCESS;
}

static bool is_context(const Context* context) {
    for (int device = 0; device < MAX_DEVICES; device++)
        if (context == &contexts[device]) return context->is_active;
    return false;
}

EXPORT Status cuDevicePrimaryCtxRetain(Context** context, int device) {
    BEGIN_CALL(NEEDS_INIT);
    if (!is_device(device)) return INVALID_DEVICE;
    contexts[device].device = device;
    contexts[device].is_active = true;
    *context = &contexts[device];
    return SUCCESS;
}

// Releasing a context does not destroy it, as if another library had retained it too.
EXPORT Status cuDevicePrimaryCtxRelease_v2(int device) {
    BEGIN_CALL(NEEDS_INIT);
    if (!is_device(device)) return INVALID_DEVICE;
    return contexts[device].is_active ? SUCCESS : INVALID_CONTEXT;
}

EXPORT Status cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* is_active) {
    BEGIN_CALL(NEEDS_INIT);
    if (!is_device(device)) return INVALID_DEVICE;
    *flags = 0;
    *is_active = contexts[device].is_active;
    return SUCCESS;
}

EXPORT Status cuCtxPushCurrent_v2(Context* context) {
    BEGIN_CALL(NEEDS_INIT);
    if (!is_context(context)) return INVALID_CONTEXT;
    if (depth == MAX_DEPTH) return OUT_OF_MEMORY;
    stack[depth++] = context;
    return SUCCESS;
}

EXPORT Status cuCtxPopCurrent_v2(Context** context) {
    BEGIN_CALL(NEEDS_INIT);
    if (!depth) return INVALID_CONTEXT;
    if (context) *context = current_context();
    depth--;
    return SUCCESS;
}

// Replaces the top of the thread's context stack. A null context pops the stack.
EXPORT Status cuCtxSetCurrent(Context* context) {
    BEGIN_CALL(NEEDS_INIT);
    if (context && !is_context(context)) return INVALID_CONTEXT;
    if (depth) depth--;
    if (context) stack[depth++] = context;
    return SUCCESS;
}

EXPORT Status cuCtxGetCurrent(Context** context) {
    BEGIN_CALL(NEEDS_INIT);
    *context = current_context();
    return SUCCESS;
}

EXPORT Status cuCtxGetDevice(int* device) {
    BEGIN_CALL(NEEDS_INIT);
    if (!depth) return INVALID_CONTEXT;
    *device = current_context()->device;
    return SUCCESS;
}

EXPORT Status cuCtxSynchronize(void) {
    BEGIN_CALL(NEEDS_CONTEXT);
    counts.context_waits++;
    trace("waited for all streams\n");
    return wait_for_context(current_context());
}
