// Streams. Work runs as late as CUDA allows: only when the host waits for it, or for work that
// depends on it. A missing wait therefore gives stale data every time, and not once in a while.

#include <stdlib.h>

#include "driver.h"

enum { LEGACY_HANDLE = 1, PER_THREAD_HANDLE = 2 };
enum { NON_BLOCKING_FLAG = 1 };
// A program may poll until its work is done, so a query runs the work after this many polls.
enum { POLLS_BEFORE_PROGRESS = 100 };

typedef struct Operation {
    Milestone prerequisite;  // Its stream is null if there is none.
    Status (*run)(void*);    // Null if the operation only waits.
    void* arguments;
    struct Operation* next;
} Operation;

struct Stream {
    Context* context;
    bool is_blocking;  // Whether it is implicitly ordered with the legacy stream.
    bool is_destroyed;
    Operation *first, *last;
    u64 queued, finished;
    u64 last_queued_at;
    int polls;
    Stream* next;
};

// Streams are never freed, as events and other streams may refer to them.
static Stream* all_streams;
static _Thread_local Stream* per_thread_streams[MAX_DEVICES];
static u64 operations_ever_queued;

static Stream* new_stream(Context* context, bool is_blocking) {
    Stream* stream = malloc(sizeof *stream);
    *stream = (Stream){.context = context, .is_blocking = is_blocking, .next = all_streams};
    all_streams = stream;
    return stream;
}

Status look_up_stream(void* handle, Stream** found) {
    if ((u64)handle <= PER_THREAD_HANDLE) {
        Context* context = current_context();
        if (!context) return INVALID_CONTEXT;
        bool is_per_thread = (u64)handle == PER_THREAD_HANDLE;
        Stream** slot =
            is_per_thread ? &per_thread_streams[context->device] : &context->legacy_stream;
        if (!*slot) *slot = new_stream(context, is_per_thread);
        *found = *slot;
        return context->sticky_error;
    }
    for (Stream* stream = all_streams; stream; stream = stream->next) {
        if (stream == handle && !stream->is_destroyed) {
            *found = stream;
            return stream->context->sticky_error;
        }
    }
    return INVALID_HANDLE;
}

Status find_stream(void* handle, Stream** found) {
    TRY(look_up_stream(handle, found));
    return check_stream_beside_captures(*found);
}

bool is_blocking(const Stream* stream) {
    return stream->is_blocking;
}

Context* context_of(const Stream* stream) {
    return stream->context;
}

static bool has_work(const Stream* stream) {
    return stream && stream->finished < stream->queued;
}

static Milestone last_queued(Stream* stream) {
    return (Milestone){stream, stream->queued};
}

static void append(Stream* stream, Operation operation) {
    Operation* queued = malloc(sizeof *queued);
    *queued = operation;
    *(stream->first ? &stream->last->next : &stream->first) = queued;
    stream->last = queued;
    stream->queued++;
    stream->last_queued_at = ++operations_ever_queued;
}

// The legacy stream waits for the blocking streams of its context, and they wait for it.
static void add_implicit_waits(Stream* stream) {
    Stream* legacy = stream->context->legacy_stream;
    if (stream == legacy) {
        for (Stream* other = all_streams; other; other = other->next)
            if (other->context == stream->context && other->is_blocking && has_work(other))
                append(stream, (Operation){.prerequisite = last_queued(other)});
    } else if (stream->is_blocking && has_work(legacy)) {
        append(stream, (Operation){.prerequisite = last_queued(legacy)});
    }
}

void enqueue(Stream* stream, Status (*run)(void*), void* arguments) {
    Graph* graph = capture_on(stream);
    if (graph) {
        add_node(graph, run, arguments);
        return;
    }
    add_implicit_waits(stream);
    append(stream, (Operation){.run = run, .arguments = arguments});
}

void enqueue_wait(Stream* stream, Milestone milestone) {
    add_implicit_waits(stream);
    append(stream, (Operation){.prerequisite = milestone});
}

Milestone end_of_queue(Stream* stream) {
    add_implicit_waits(stream);
    return last_queued(stream);
}

// The recursion terminates, because an operation can depend only on operations queued before it.
Status wait_for(Milestone milestone) {
    Stream* stream = milestone.stream;
    if (!stream) return SUCCESS;
    Status* error = &stream->context->sticky_error;
    while (stream->finished < milestone.position) {
        Operation* operation = stream->first;
        wait_for(operation->prerequisite);
        if (operation->run && !*error) *error = operation->run(operation->arguments);
        stream->first = operation->next;
        stream->finished++;
        stream->polls = 0;
        free(operation->arguments);
        free(operation);
    }
    return *error;
}

// Whether any work remains before the milestone. A wait that is already satisfied does not count.
static bool is_pending(Milestone milestone) {
    if (!milestone.stream) return false;
    const Operation* operation = milestone.stream->first;
    for (u64 k = milestone.stream->finished; k < milestone.position; k++) {
        if (operation->run || is_pending(operation->prerequisite)) return true;
        operation = operation->next;
    }
    return false;
}

Status poll_for(Milestone milestone) {
    if (is_pending(milestone) && ++milestone.stream->polls < POLLS_BEFORE_PROGRESS)
        return NOT_READY;
    return wait_for(milestone);
}

// An internal stream waits for all other streams, so it finishes when the context is idle.
Milestone end_of_context(Context* context) {
    static Stream* joining_streams[MAX_DEVICES];
    Stream** joining = &joining_streams[context->device];
    if (!*joining) *joining = new_stream(context, false);
    for (Stream* other = all_streams; other; other = other->next)
        if (other != *joining && other->context == context && has_work(other))
            append(*joining, (Operation){.prerequisite = last_queued(other)});
    return last_queued(*joining);
}

// Run the stream with the newest work first, so that a missing dependency gives the wrong order.
Status wait_for_context(Context* context) {
    while (true) {
        Stream* newest = NULL;
        for (Stream* stream = all_streams; stream; stream = stream->next)
            if (stream->context == context && has_work(stream))
                if (!newest || stream->last_queued_at > newest->last_queued_at) newest = stream;
        if (!newest) return context->sticky_error;
        wait_for(last_queued(newest));
    }
}

// The milestone that synchronizing `stream` waits for. Only for the legacy stream does that include
// other streams' work.
static Milestone awaited_by_host(Stream* stream) {
    return stream->is_blocking ? last_queued(stream) : end_of_queue(stream);
}

EXPORT Status cuStreamCreate(Stream** stream, unsigned flags) {
    BEGIN_CALL(NEEDS_CONTEXT);
    if (flags & ~NON_BLOCKING_FLAG) return INVALID_VALUE;
    *stream = new_stream(current_context(), !flags);
    return SUCCESS;
}

// The work already queued on a destroyed stream still runs.
EXPORT Status cuStreamDestroy_v2(void* handle) {
    BEGIN_CALL(NEEDS_INIT);
    if ((u64)handle <= PER_THREAD_HANDLE) return INVALID_HANDLE;
    Stream* stream;
    TRY(find_stream(handle, &stream));
    stream->is_destroyed = true;
    return SUCCESS;
}

EXPORT Status cuStreamSynchronize(void* handle) {
    BEGIN_CALL(NEEDS_INIT);
    Stream* stream;
    TRY(find_stream(handle, &stream));
    if (capture_on(stream)) return invalidate(capture_on(stream), CAPTURE_UNSUPPORTED);
    counts.stream_waits++;
    if (handle) trace("waited for stream %lu\n", (u64)handle);
    return wait_for(awaited_by_host(stream));
}

EXPORT Status cuStreamQuery(void* handle) {
    BEGIN_CALL(NEEDS_INIT);
    Stream* stream;
    TRY(find_stream(handle, &stream));
    if (capture_on(stream)) return invalidate(capture_on(stream), CAPTURE_UNSUPPORTED);
    return poll_for(awaited_by_host(stream));
}

EXPORT Status cuStreamGetCtx(void* handle, Context** context) {
    BEGIN_CALL(NEEDS_INIT);
    Stream* stream;
    TRY(find_stream(handle, &stream));
    *context = stream->context;
    return SUCCESS;
}

EXPORT Status cuStreamGetFlags(void* handle, unsigned* flags) {
    BEGIN_CALL(NEEDS_INIT);
    Stream* stream;
    TRY(find_stream(handle, &stream));
    bool is_legacy = stream == stream->context->legacy_stream;
    *flags = stream->is_blocking || is_legacy ? 0 : NON_BLOCKING_FLAG;
    return SUCCESS;
}
