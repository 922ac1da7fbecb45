// Runs a launch. Blocks run in turn. Each thread of a block is a fiber, which runs until it exits,
// reaches a barrier, or needs the other lanes of its warp.

#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "driver.h"

// The extra 192 bytes keep the tops of the stacks from mapping to the same cache sets.
enum { STACK_BYTES = (512 << 10) + 192 };

typedef enum { NEW, READY, AT_BARRIER, AT_EXCHANGE, EXITED } State;

typedef struct {
    State state;
    Dim3 id;
    char* stack;
    void* stack_pointer;
    u32 mask;   // The lanes that the thread waits for, in a warp exchange.
    u32 value;  // The thread's value in a warp exchange, or its vote at a barrier.
} Thread;

EXPORT SpecialRegisters ptx_special;
Launch* running_launch;

static Thread threads[MAX_THREADS], *running;
static u32 thread_count;
static char* stacks;
static void* scheduler_stack_pointer;
static Status fault;
static u32 barrier_votes;
static u32 exchanged[MAX_THREADS];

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

EXPORT const u32* ptx_exchange(u32 mask, u32 value) {
    running->mask = mask;
    running->value = value;
    suspend(AT_EXCHANGE);
    return &exchanged[(running - threads) / WARP_SIZE * WARP_SIZE];
}

EXPORT u32 ptx_ballot(u32 mask, u32 vote) {
    const u32* votes = ptx_exchange(mask, vote);
    u32 ballot = 0;
    for (u32 lane = 0; lane < WARP_SIZE; lane++) ballot |= (u32)(votes[lane] != 0) << lane;
    return ballot & mask;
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

static bool has_exited(u32 index) {
    return index >= thread_count || threads[index].state == EXITED;
}

// Completes a warp exchange if all its lanes have arrived. The warp starts at thread `first`.
static bool release_lanes(u32 first, u32 mask) {
    for (u32 index = first; index < first + WARP_SIZE; index++) {
        if (!(mask >> (index - first) & 1) || has_exited(index)) continue;
        if (threads[index].state != AT_EXCHANGE || threads[index].mask != mask) return false;
    }
    for (u32 index = first; index < first + WARP_SIZE; index++) {
        if (!(mask >> (index - first) & 1)) continue;
        exchanged[index] = has_exited(index) ? 0 : threads[index].value;
        if (!has_exited(index)) threads[index].state = READY;
    }
    return true;
}

// Wakes the threads whose wait is over. A barrier does not wait for a thread that has exited.
static bool release_threads(void) {
    bool is_exchanging = false, has_released = false;
    for (u32 index = 0; index < thread_count; index++) {
        if (threads[index].state != AT_EXCHANGE) continue;
        u32 lane = index % WARP_SIZE, mask = threads[index].mask;
        is_exchanging = true;
        has_released |= (mask >> lane & 1) && release_lanes(index - lane, mask);
    }
    if (is_exchanging) return has_released;
    barrier_votes = 0;
    for (u32 index = 0; index < thread_count; index++) {
        if (threads[index].state != AT_BARRIER) continue;
        barrier_votes += threads[index].value != 0;
        threads[index].state = READY;
    }
    return true;
}

static void run_block(void) {
    for (u32 index = 0; index < thread_count; index++) threads[index].state = NEW;
    u32 live_threads = thread_count;
    char* free_stack = stacks;
    while (true) {
        for (u32 turn = 0; turn < thread_count; turn++) {
            u32 index = running_launch->is_reversed ? thread_count - 1 - turn : turn;
            running = &threads[index];
            bool is_new = running->state == NEW;
            if (!is_new && running->state != READY) continue;
            if (is_new) prepare_fiber(running, free_stack);
            ptx_special.tid = running->id;
            ptx_special.laneid = index % WARP_SIZE;
            switch_stack(&scheduler_stack_pointer, running->stack_pointer);
            if (fault) return;
            // If a thread exits without waiting, the next thread reuses its stack, which is still
            // in the cache.
            if (running->state == EXITED)
                live_threads--;
            else if (is_new)
                free_stack += STACK_BYTES;
        }
        if (!live_threads) return;
        if (!release_threads()) {
            fprintf(stderr, "CUDA stand-in: deadlock in %s\n",
                    running_launch->function->kernel->name);
            fault = LAUNCH_TIMEOUT;
            return;
        }
    }
}

static Dim3 unravel(u64 index, Dim3 shape) {
    return (Dim3){index % shape.x, index / shape.x % shape.y, index / shape.x / shape.y};
}

Status run_launch(Launch* launch) {
    if (setting("SKIP_KERNELS", false)) return SUCCESS;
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
    for (u64 turn = 0; turn < block_count && !fault; turn++) {
        u64 index = launch->is_reversed ? block_count - 1 - turn : turn;
        ptx_special.ctaid = unravel(index, launch->grid);
        reset_shared_memory(ptx_special.dynamic_smem_start + launch->dynamic_shared_bytes);
        run_block();
    }
    return fault;
}
