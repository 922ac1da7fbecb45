// Declarations that the driver's files share. One lock guards all of the driver's state.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "kernel.h"

// Exports a symbol: a driver function, a `standin_` control, or a helper that translated PTX calls.
#define EXPORT __attribute__((visibility("default")))

typedef enum {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    NO_BINARY_FOR_GPU = 209,
    INVALID_PTX = 218,
    INVALID_HANDLE = 400,
    ILLEGAL_STATE = 401,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    LAUNCH_OUT_OF_RESOURCES = 701,
    LAUNCH_TIMEOUT = 702,
    ILLEGAL_INSTRUCTION = 715,
    MISALIGNED_ADDRESS = 716,
    NOT_SUPPORTED = 801,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_INVALIDATED = 901,
    CAPTURE_ISOLATION = 905,
    CAPTURE_IMPLICIT = 906,
    CAPTURED_EVENT = 907,
    CAPTURE_WRONG_THREAD = 908,
} Status;

// The limits of an H100.
enum {
    WARP_SIZE = 32,
    MAX_THREADS = 1024,
    MAX_BLOCK_DEPTH = 64,
    MAX_GRID_WIDTH = 0x7fffffff,
    MAX_GRID_HEIGHT = 0xffff,
    DEFAULT_SHARED_BYTES = 48 << 10,
    OPT_IN_SHARED_BYTES = 227 << 10,
};

typedef struct Stream Stream;

// A device's primary context. There are no other contexts.
typedef struct {
    int device;
    bool is_active;
    Status sticky_error;
    u64 used_bytes;
    Stream* legacy_stream;
} Context;

// controls.c

// The `Counts` class in controls.py has the same fields in the same order.
typedef struct {
    long launches, memsets, downloads, uploads, device_copies;
    long stream_waits, context_waits, event_waits;
    long allocations, frees;
} Counts;

extern Counts counts;
// The number in the environment variable CUDA_STANDIN_`name`.
long setting(const char* name, long fallback);
__attribute__((format(printf, 1, 2))) void trace(const char* format, ...);
// The status with which a test has asked this call to fail, or SUCCESS.
Status injected_failure(const char* function);
bool break_launch(const char* kernel);

// calls.c

typedef enum { NEEDS_NOTHING, NEEDS_INIT, NEEDS_CONTEXT } Needs;

void lock_driver(void);
void unlock_driver(void);
Status begin_call(const char* function, Needs needs);
void end_call(const Status* begun);

#define TRY(call)                    \
    do {                             \
        Status failure = (call);     \
        if (failure) return failure; \
    } while (0)

// The first statement of every driver function. It takes the driver's lock until the scope ends.
#define BEGIN_CALL(needs)                                                          \
    __attribute__((cleanup(end_call))) Status begun = begin_call(__func__, needs); \
    if (begun) return begun

// errors.c

// Whether `status` is sticky: the context then fails every later call with the same status.
bool is_sticky(Status status);

// devices.c and contexts.c

enum { MAX_DEVICES = 16 };
bool is_device(int device);
u64 memory_size(void);
int architecture(void);
Context* current_context(void);
Status wait_for_all_contexts(void);

// memory.c

typedef struct {
    u64 start, size;
    Context* context;
    char* bytes;
} Allocation;

// The live allocation that holds the whole range, or null.
Allocation* find_allocation(u64 address, u64 size);

// streams.c

// The moment at which a stream has finished its first `position` operations.
typedef struct {
    Stream* stream;
    u64 position;
} Milestone;

// Null, 1 and 2 name the current context's default streams.
Status look_up_stream(void* handle, Stream** stream);
// Looks up a stream that the caller is about to use, which a capture may forbid.
Status find_stream(void* handle, Stream** stream);
// Whether the stream is implicitly ordered with the legacy stream.
bool is_blocking(const Stream* stream);
Context* context_of(const Stream* stream);
// Queues `run(arguments)`. The queue owns `arguments`, which must come from `malloc`.
void enqueue(Stream* stream, Status (*run)(void*), void* arguments);
void enqueue_wait(Stream* stream, Milestone milestone);
// The milestone at which all work that precedes the stream's next operation has finished.
Milestone end_of_queue(Stream* stream);
Milestone end_of_context(Context* context);
Status wait_for(Milestone milestone);
Status poll_for(Milestone milestone);
Status wait_for_context(Context* context);

// captures.c

typedef struct Graph Graph;

// The graph that the stream is capturing, or null.
Graph* capture_on(const Stream* stream);
// Adds `run(arguments)` to the graph, which then owns `arguments`.
void add_node(Graph* graph, Status (*run)(void*), void* arguments);
// Spoils the capture of the graph, and returns `status`.
Status invalidate(Graph* graph, Status status);
// Each fails, and spoils the capture, if a capture forbids this function or this stream.
Status check_call_beside_captures(const char* function);
Status check_stream_beside_captures(const Stream* stream);

// libraries.c

// On failure, prints the reason and returns null.
void* open_library(const char* ptx, bool is_optimized);
const Kernel* find_kernel(void* library, const char* name);

// modules.c

typedef struct Module Module;

typedef struct Function {
    const Kernel* kernel;
    const char* ptx;
    double milliseconds_run;
    bool is_optimized;
    Context* context;
    bool is_loaded;
    u32 max_threads, max_dynamic_shared_bytes;
    struct Function* next_in_module;
} Function;

// scheduler.c

typedef struct {
    Function* function;
    Dim3 grid, block;
    u32 dynamic_shared_bytes, parameter_bytes;
    bool is_reversed;
    _Alignas(16) char parameters[];
} Launch;

extern Launch* running_launch;
Status run_launch(Launch* launch);
bool is_on_running_stack(u64 address, u32 bytes);
u32 running_warp(void);

// reports.c

void report_launch(const Launch* launch);

// sectors.c

extern bool is_counting_sectors;
// Starts the counts of a launch. `name` must never be freed.
void begin_sector_record(const char* name);
void forget_sectors_of_block(void);
void count_access(u64 address, Access access, u64 instance);
// Counts a copy between device addresses, or a fill if `from` is zero.
void count_transfer(u64 to, u64 from, u64 size);

// accesses.c

// Sizes and poisons the shared memory of the block that is about to start.
void reset_shared_memory(u32 bytes);

// New memory is filled with this byte, so that reading uninitialized memory gives a visible value.
enum { POISON = 0xcd };
