// Events, which mark a position in a stream's queue.

#include <stdlib.h>

#include "driver.h"

// An event is never freed, so that a use after `cuEventDestroy` is caught.
typedef struct {
    Context* context;
    Milestone recorded;  // Its stream is null until the event is recorded.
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
    event->recorded = end_of_queue(stream);
    return SUCCESS;
}

EXPORT Status cuCtxRecordEvent(Context* context, Event* event) {
    BEGIN_CALL(NEEDS_INIT);
    TRY(check_event(event));
    if (context != event->context) return INVALID_HANDLE;
    event->recorded = end_of_context(context);
    return SUCCESS;
}

EXPORT Status cuEventQuery(Event* event) {
    BEGIN_CALL(NEEDS_INIT);
    TRY(check_event(event));
    return poll_for(event->recorded);
}

EXPORT Status cuEventSynchronize(Event* event) {
    BEGIN_CALL(NEEDS_INIT);
    TRY(check_event(event));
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
    enqueue_wait(stream, event->recorded);
    return SUCCESS;
}
