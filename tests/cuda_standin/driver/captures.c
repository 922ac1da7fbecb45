// Stream capture, which records a stream's work in a graph and does not run it, and CUDA's rules for
// what a program may do meanwhile. A graph here is a plain list.

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

// `CUstreamCaptureMode` and `CUstreamCaptureStatus`
typedef enum { GLOBAL, THREAD_LOCAL, RELAXED } Mode;
enum { NOT_CAPTURING, ACTIVE, INVALIDATED };

typedef struct Node {
    Status (*run)(void*);
    void* arguments;
    struct Node* next;
} Node;

// A graph is never freed, as queued launches of it may remain. It also serves as its own instance.
struct Graph {
    Node *first, *last;
    Stream* stream;
    Mode mode;
    pthread_t thread;
    bool is_invalidated;
    Graph* next_capture;
};

static Graph* captures;
static _Thread_local Mode thread_mode;

// These calls cover every stream of the context, so they conflict with any capture.
static const char* const CONTEXT_WIDE[] = {"cuCtxSynchronize", "cuCtxRecordEvent", NULL};
// CUDA's manual forbids "potentially unsafe" calls in some modes, but does not list them. So this
// list has every call that allocates, frees, waits or polls.
static const char* const UNSAFE[] = {
    "cuMemAlloc_v2",    "cuMemFree_v2",       "cuMemcpyHtoD_v2",     "cuMemcpyDtoH_v2",
    "cuEventQuery",     "cuEventSynchronize", "cuStreamSynchronize", "cuStreamQuery",
    "cuModuleLoadData", "cuModuleUnload",     NULL,
};

static bool is_among(const char* name, const char* const* names) {
    while (*names && strcmp(name, *names)) names++;
    return *names;
}

Graph* capture_on(const Stream* stream) {
    Graph* graph = captures;
    while (graph && graph->stream != stream) graph = graph->next_capture;
    return graph;
}

void add_node(Graph* graph, Status (*run)(void*), void* arguments) {
    Node* node = malloc(sizeof *node);
    *node = (Node){run, arguments};
    *(graph->first ? &graph->last->next : &graph->first) = node;
    graph->last = node;
}

Status invalidate(Graph* graph, Status status) {
    graph->is_invalidated = true;
    return status;
}

static bool forbids_unsafe_calls(const Graph* graph) {
    if (thread_mode == RELAXED || graph->mode == RELAXED) return false;
    bool is_own = pthread_equal(graph->thread, pthread_self());
    return is_own || (thread_mode == GLOBAL && graph->mode == GLOBAL);
}

Status check_call_beside_captures(const char* function) {
    Status status = SUCCESS;
    for (Graph* graph = captures; graph; graph = graph->next_capture) {
        bool shares_context = context_of(graph->stream) == current_context();
        if ((shares_context && is_among(function, CONTEXT_WIDE)) ||
            (forbids_unsafe_calls(graph) && is_among(function, UNSAFE)))
            status = invalidate(graph, CAPTURE_UNSUPPORTED);
    }
    return status;
}

// The capture that any use of `stream` would depend on, because it is the legacy stream.
static Graph* implicit_capture(const Stream* stream) {
    for (Graph* graph = captures; graph; graph = graph->next_capture)
        if (is_blocking(graph->stream) && stream == context_of(graph->stream)->legacy_stream)
            return graph;
    return NULL;
}

Status check_stream_beside_captures(const Stream* stream) {
    if (implicit_capture(stream)) return invalidate(implicit_capture(stream), CAPTURE_IMPLICIT);
    const Graph* graph = capture_on(stream);
    return graph && graph->is_invalidated ? CAPTURE_INVALIDATED : SUCCESS;
}

EXPORT Status cuThreadExchangeStreamCaptureMode(Mode* mode) {
    BEGIN_CALL(NEEDS_INIT);
    if (*mode > RELAXED) return INVALID_VALUE;
    Mode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return SUCCESS;
}

EXPORT Status cuStreamIsCapturing(void* handle, int* status) {
    BEGIN_CALL(NEEDS_INIT);
    Stream* stream;
    TRY(look_up_stream(handle, &stream));
    if (implicit_capture(stream)) return CAPTURE_IMPLICIT;
    const Graph* graph = capture_on(stream);
    *status = !graph ? NOT_CAPTURING : graph->is_invalidated ? INVALIDATED : ACTIVE;
    return SUCCESS;
}

EXPORT Status cuStreamBeginCapture_v2(void* handle, Mode mode) {
    BEGIN_CALL(NEEDS_INIT);
    Stream* stream;
    TRY(look_up_stream(handle, &stream));
    if (mode > RELAXED) return INVALID_VALUE;
    if (stream == context_of(stream)->legacy_stream) return CAPTURE_UNSUPPORTED;
    if (capture_on(stream)) return ILLEGAL_STATE;
    Graph* graph = malloc(sizeof *graph);
    *graph =
        (Graph){.stream = stream, .mode = mode, .thread = pthread_self(), .next_capture = captures};
    captures = graph;
    return SUCCESS;
}

EXPORT Status cuStreamEndCapture(void* handle, Graph** captured) {
    BEGIN_CALL(NEEDS_INIT);
    Stream* stream;
    TRY(look_up_stream(handle, &stream));
    Graph* graph = capture_on(stream);
    if (!graph) return ILLEGAL_STATE;
    if (graph->mode != RELAXED && !pthread_equal(graph->thread, pthread_self()))
        return CAPTURE_WRONG_THREAD;
    Graph** link = &captures;
    while (*link != graph) link = &(*link)->next_capture;
    *link = graph->next_capture;
    *captured = graph->is_invalidated ? NULL : graph;
    return graph->is_invalidated ? CAPTURE_INVALIDATED : SUCCESS;
}

EXPORT Status cuGraphInstantiateWithFlags(Graph** instance, Graph* graph, u64 flags) {
    BEGIN_CALL(NEEDS_CONTEXT);
    if (!graph) return INVALID_VALUE;
    *instance = graph;
    return flags ? NOT_SUPPORTED : SUCCESS;
}

static Status run_graph(void* arguments) {
    for (const Node* node = (*(Graph**)arguments)->first; node; node = node->next)
        TRY(node->run(node->arguments));
    return SUCCESS;
}

EXPORT Status cuGraphLaunch(Graph* instance, void* handle) {
    BEGIN_CALL(NEEDS_CONTEXT);
    Stream* stream;
    TRY(find_stream(handle, &stream));
    if (!instance) return INVALID_VALUE;
    enqueue(stream, run_graph, memcpy(malloc(sizeof instance), &instance, sizeof instance));
    return SUCCESS;
}
