// Events, which mark a position in a stream's queue.

#include <stdlib.h>

#include "driver.h"

// An event is never freed, so that a use after `cuEventDestroy` is caught.
typedef struct {
    Context* context;
    Milestone recorded;  // Its stream is null until the event is recorded.
    Graph* captured_in;  // Null unless the event was last recorded in a capture.
    bool is_destroyed;
} Event;

static Status check_event(const Event* event) {
    return event && !event->is_destroyed ? event->context->sticky_error : INVALID_HANDLE;
}

EXPORT Status cuEventCreate(Event** event, unsigned flags) {
    BEGIN_CALL(NEEDS_CONTEXT);
    *event = malloc(sizeof **event);
    **event = (Event){.context = current_context()};
    return SUCCESS;
}

EXPORT Status cuEventDestroy_v2(Event* event) {
    BEGIN_CALL(NEEDS_INIT);
    TRY(check_event(event));
    event->is_destroyed = true;
    return SUCCESS;
}

EXPORT Status cuEventRecord(Event* event, void* stream_handle) {
    BEGIN_CALL(NEEDS_INIT);
    Stream* stream;
    TRY(check_event(event));
    TRY(find_stream(stream_handle, &stream));
    if (context_of(stream) != event->context) return INVALID_HANDLE;
    event->captured_in = capture_on(stream);
    if (!event->captured_in) event->recorded = end_of_queue(stream);
    return SUCCESS;
}

EXPORT Status cuCtxRecordEvent(Context* context, Event* event) {
    BEGIN_CALL(NEEDS_INIT);
    TRY(check_event(event));
    if (context != event->context) return INVALID_HANDLE;
    event->captured_in = NULL;
    event->recorded = end_of_context(context);
    return SUCCESS;
}

EXPORT Status cuEventQuery(Event* event) {
    BEGIN_CALL(NEEDS_INIT);
    TRY(check_event(event));
    if (event->captured_in) return invalidate(event->captured_in, CAPTURED_EVENT);
    return poll_for(event->recorded);
}

EXPORT Status cuEventSynchronize(Event* event) {
    BEGIN_CALL(NEEDS_INIT);
    TRY(check_event(event));
    if (event->captured_in) return invalidate(event->captured_in, CAPTURED_EVENT);
    counts.event_waits++;
    trace("waited for an event\n");
    return wait_for(event->recorded);
}

// Makes the stream wait for the event, without blocking the host. The event may belong to another
// device.
EXPORT Status cuStreamWaitEvent(void* stream_handle, Event* event, unsigned flags) {
    BEGIN_CALL(NEEDS_INIT);
    Stream* stream;
    TRY(check_event(event));
    TRY(find_stream(stream_handle, &stream));
    Graph* graph = capture_on(stream);
    // CUDA would make this stream join the capture, but the stand-in's graphs have no branches.
    if (event->captured_in && !graph) return invalidate(event->captured_in, NOT_SUPPORTED);
    if (event->captured_in != graph) return invalidate(graph, CAPTURE_ISOLATION);
    if (!graph) enqueue_wait(stream, event->recorded);
    return SUCCESS;
}
