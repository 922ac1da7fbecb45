// Runs a launch. Blocks run in turn, and each warp of a block runs alone until all its lanes have
// exited or reached a barrier. Each lane is a fiber, which also pauses when it needs other lanes.

#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "driver.h"

// The extra 192 bytes keep the tops of the stacks from mapping to the same cache sets.
enum { STACK_BYTES = (512 << 10) + 192 };

typedef enum { NEW, READY, AT_BARRIER, AT_EXCHANGE, AT_ACTIVE_MASK, EXITED } State;

typedef struct {
    State state;
    Dim3 id;
    char* stack;
    void* stack_pointer;
    u32 mask;   // The lanes that the thread waits for, in a warp exchange.
    u64 value;  // The thread's value in an exchange, its vote, or its instance of `activemask`.
    Exchange exchange;
} Thread;

EXPORT SpecialRegisters ptx_special;
Launch* running_launch;

static Thread threads[MAX_THREADS], *running;
static u32 thread_count;
static char *stacks, *free_stack;
static void* scheduler_stack_pointer;
static Status fault;
static u32 barrier_votes;
static u64 exchanged[WARP_SIZE];

// Saves the callee-saved registers and the stack pointer, and resumes another stack.
// `swapcontext` would make a system call each time.
enum { SAVED_REGISTERS = 6 };
__attribute__((naked, noipa)) static void switch_stack(void** save, void* resume) {
    __asm__(
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
        "mov %rsp, (%rdi); mov %rsi, %rsp;"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp;"
        "ret");
}

static void suspend(State state) {
    running->state = state;
    switch_stack(&running->stack_pointer, scheduler_stack_pointer);
}

EXPORT void ptx_exit(void) {
    suspend(EXITED);
}

static void run_fiber(void) {
    ptx_special.call_trip = 0;
    running_launch->function->kernel->run(running_launch->parameters);
    suspend(EXITED);
}

// Makes a stack from which `switch_stack` returns into `run_fiber`, aligned as after a call.
static void prepare_fiber(Thread* thread, char* stack) {
    void** return_address = (void**)(stack + STACK_BYTES) - 2;
    *return_address = run_fiber;
    thread->stack = stack;
    thread->stack_pointer = return_address - SAVED_REGISTERS;
}

bool is_on_running_stack(u64 address, u32 bytes) {
    return address - (u64)running->stack <= STACK_BYTES - bytes;
}

EXPORT u32 ptx_barrier(u32 vote) {
    running->value = vote;
    suspend(AT_BARRIER);
    return barrier_votes;
}

u32 running_warp(void) {
    return (running - threads) / WARP_SIZE;
}

EXPORT const Exchange* ptx_exchange(u32 mask, u64 value) {
    if (!(mask >> ptx_special.laneid & 1))
        ptx_fault(ILLEGAL_INSTRUCTION, "the mask %#x of a warp instruction lacks this lane", mask);
    running->mask = mask;
    running->value = value;
    suspend(AT_EXCHANGE);
    return &running->exchange;
}

EXPORT u32 ptx_shuffle(u32 mask, u32 value, u32 source) {
    const Exchange* lanes = ptx_exchange(mask, value);
    return lanes->members >> source & 1 ? lanes->values[source] : POISON * 0x01010101u;
}

EXPORT u32 ptx_lanes_with(const Exchange* lanes, u64 value) {
    u32 equal = 0;
    for (u32 lane = 0; lane < WARP_SIZE; lane++)
        equal |= (u32)(lanes->values[lane] == value) << lane;
    return equal & lanes->members;
}

EXPORT u32 ptx_active_mask(u64 instance) {
    running->value = instance;
    suspend(AT_ACTIVE_MASK);
    return running->exchange.members;
}

EXPORT void ptx_fault(int status, const char* format, ...) {
    Dim3 block = ptx_special.ctaid, thread = ptx_special.tid;
    fprintf(stderr, "CUDA stand-in: in %s, block (%u, %u, %u), thread (%u, %u, %u): ",
            running_launch->function->kernel->name, block.x, block.y, block.z, thread.x, thread.y,
            thread.z);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    fault = status;
    suspend(EXITED);
    __builtin_unreachable();
}

static void release_lanes(Thread* warp, u32 members) {
    Exchange exchange = {.members = members, .values = exchanged};
    for (u32 rest = members; rest; rest &= rest - 1) {
        u32 lane = __builtin_ctz(rest);
        exchanged[lane] = warp[lane].value;
        exchange.nonzero |= (u32)(exchanged[lane] != 0) << lane;
    }
    for (u32 rest = members; rest; rest &= rest - 1) {
        warp[__builtin_ctz(rest)].exchange = exchange;
        warp[__builtin_ctz(rest)].state = READY;
    }
}

// The lanes among `candidates` that wait at the same thing as `thread`.
static u32 companions(const Thread* thread, const Thread* warp, u32 candidates) {
    u32 found = 0;
    for (; candidates; candidates &= candidates - 1) {
        const Thread* other = &warp[__builtin_ctz(candidates)];
        bool is_same = thread->state == AT_EXCHANGE ? other->mask == thread->mask
                                                    : other->value == thread->value;
        if (other->state == thread->state && is_same) found |= candidates & -candidates;
    }
    return found;
}

// Wakes the lanes of each exchange that is complete, and returns whether there were any. An
// exchange does not wait for a lane that has exited.
static bool release_exchanges(Thread* warp, u32 waiting, u32 live) {
    bool has_released = false;
    while (waiting) {
        const Thread* first = &warp[__builtin_ctz(waiting)];
        u32 members = companions(first, warp, waiting);
        waiting &= ~members;
        if (first->state == AT_EXCHANGE && members != (first->mask & live)) continue;
        release_lanes(warp, members);
        has_released = true;
    }
    return has_released;
}

static u32 in_launch_order(u32 turn, u32 count) {
    return running_launch->is_reversed ? count - 1 - turn : turn;
}

static void resume(Thread* thread, u32 lane) {
    bool is_new = thread->state == NEW;
    if (is_new) prepare_fiber(thread, free_stack);
    running = thread;
    ptx_special.tid = thread->id;
    ptx_special.laneid = lane;
    switch_stack(&scheduler_stack_pointer, thread->stack_pointer);
    // If a thread exits without waiting, the next thread reuses its stack, which is still in the
    // cache.
    if (is_new && thread->state != EXITED) free_stack += STACK_BYTES;
}

// Runs a warp until each lane has exited or reached a barrier. Returns whether any is at a barrier.
static bool run_warp(Thread* warp, u32 lane_count) {
    while (true) {
        u32 live = 0, waiting = 0;
        for (u32 turn = 0; turn < lane_count; turn++) {
            u32 lane = in_launch_order(turn, lane_count);
            Thread* thread = &warp[lane];
            if (thread->state == NEW || thread->state == READY) resume(thread, lane);
            if (fault) return false;
            if (thread->state == EXITED) continue;
            live |= 1u << lane;
            if (thread->state != AT_BARRIER) waiting |= 1u << lane;
        }
        if (!waiting) return live;
        if (release_exchanges(warp, waiting, live)) continue;
        fprintf(stderr, "CUDA stand-in: deadlock in %s\n", running_launch->function->kernel->name);
        fault = LAUNCH_TIMEOUT;
        return false;
    }
}

// A barrier does not wait for a thread that has exited.
static void release_barrier(void) {
    barrier_votes = 0;
    for (u32 index = 0; index < thread_count; index++) {
        if (threads[index].state != AT_BARRIER) continue;
        barrier_votes += threads[index].value != 0;
        threads[index].state = READY;
    }
}

static void run_block(void) {
    for (u32 index = 0; index < thread_count; index++) threads[index].state = NEW;
    free_stack = stacks;
    u32 warp_count = (thread_count + WARP_SIZE - 1) / WARP_SIZE;
    while (true) {
        bool is_at_barrier = false;
        for (u32 turn = 0; turn < warp_count && !fault; turn++) {
            u32 first = in_launch_order(turn, warp_count) * WARP_SIZE, rest = thread_count - first;
            is_at_barrier |= run_warp(&threads[first], rest < WARP_SIZE ? rest : WARP_SIZE);
        }
        if (fault || !is_at_barrier) return;
        release_barrier();
    }
}

static Dim3 unravel(u64 index, Dim3 shape) {
    return (Dim3){index % shape.x, index / shape.x % shape.y, index / shape.x / shape.y};
}

Status run_launch(Launch* launch) {
    report_launch(launch);
    if (setting("SKIP_KERNELS", false)) return SUCCESS;
    begin_sector_record(launch->function->kernel->name);
    if (!stacks) {
        void* mapped = mmap(NULL, (u64)MAX_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (mapped == MAP_FAILED) return OUT_OF_MEMORY;
        stacks = mapped;
        madvise(stacks, (u64)MAX_THREADS * STACK_BYTES, MADV_NOHUGEPAGE);
    }
    running_launch = launch;
    fault = SUCCESS;
    ptx_special = (SpecialRegisters){
        .ntid = launch->block,
        .nctaid = launch->grid,
        .dynamic_smem_size = launch->dynamic_shared_bytes,
        .dynamic_smem_start = (launch->function->kernel->static_shared_bytes + 15) / 16 * 16,
    };
    thread_count = launch->block.x * launch->block.y * launch->block.z;
    for (u32 index = 0; index < thread_count; index++)
        threads[index].id = unravel(index, launch->block);

    u64 block_count = (u64)launch->grid.x * launch->grid.y * launch->grid.z;
    u64 first_turn = break_launch(launch->function->kernel->name);
    for (u64 turn = first_turn; turn < block_count && !fault; turn++) {
        u64 index = launch->is_reversed ? block_count - 1 - turn : turn;
        ptx_special.ctaid = unravel(index, launch->grid);
        reset_shared_memory(ptx_special.dynamic_smem_start + launch->dynamic_shared_bytes);
        forget_sectors_of_block();
        run_block();
    }
    return fault;
}
