// The helpers that the C of a Python kernel uses, in addition to the driver's prelude.

#ifdef __CUDACC__
#define PRIVATE
#define LARGE_SHARED_MEMORY(words) extern __shared__ u64 shared_memory[]
#define compare_exchange_u32 atomicCAS
#define compare_exchange_u64 atomicCAS
#else
#define PRIVATE __private
#define LARGE_SHARED_MEMORY(words) SHARED u64 shared_memory[words]
#define compare_exchange_u32 atomic_cmpxchg
#define compare_exchange_u64 atom_cmpxchg
#endif

// When ptxas unrolls a loop, it assumes that neither the distance from the counter to its limit nor
// four steps overflow a signed integer, and otherwise skips iterations. So a loop is left rolled
// unless its counter is known to be safe.
#ifdef __CUDACC__
#define STAY_ROLLED _Pragma("unroll 1")
#else
#define STAY_ROLLED
#endif

// When the launcher asks, limit the kernel's registers so that a group of 1024 work-items can run.
#if defined(__CUDACC__) && LIMIT_REGISTERS
#define BOUNDS __launch_bounds__(1024)
#else
#define BOUNDS
#endif

// On CUDA, a barrier does not wait for work-items that have returned. OpenCL requires every
// work-item to reach every barrier, and some OpenCL compilers mishandle a barrier under any
// condition. So on OpenCL the kernel runs in rounds that all end at one unconditional barrier. In
// each round a work-item resumes where it stopped, and the rounds end when all have returned.
#ifdef __CUDACC__
#define BEGIN_ROUNDS
#define BARRIER(nth) local_barrier()
#define BEGIN_LOOP(nth) STAY_ROLLED for (;;) {
#define END_LOOP(nth) }
#define RETURN return
#define END_ROUNDS
#else
#define BEGIN_ROUNDS                          \
    SHARED u32 is_running[3];                 \
    if (local_id(0) == 0) is_running[0] = 0;  \
    local_barrier();                          \
    for (int resume = 0, flag = 0;;) {        \
        const int from = resume;              \
        resume = -1;                          \
        switch (from) {                       \
        case 0:;
#define BARRIER(nth) { resume = nth; goto meet; } case nth:
// Some OpenCL compilers also mishandle a loop that is entered in its middle, so each iteration of a
// loop that contains a barrier ends the round.
#define BEGIN_LOOP(nth) case nth:;
#define END_LOOP(nth) { resume = nth; goto meet; }
#define RETURN goto meet
#define END_ROUNDS                                  \
        }                                           \
    meet:;                                          \
        const int next = flag == 2 ? 0 : flag + 1;  \
        if (resume > 0) is_running[flag] = 1;       \
        if (local_id(0) == 0) is_running[next] = 0; \
        local_barrier();                            \
        if (!is_running[flag]) break;               \
        flag = next;                                \
    }
#endif

// Records a failed check for the host, unless another work-item has already recorded one.
DEVICE void report(GLOBAL i64* record, u32 check, i64 index, i64 len) {
    if (compare_exchange_u32((GLOBAL u32*)record, 0u, check + 1) != 0) return;
    record[1] = index;
    record[2] = len;
}

DEVICE bool has_failed(GLOBAL i64* record) { return *(volatile GLOBAL u32*)record != 0; }

// GPUs have no compare-and-swap below 32 bits, so an element of 8 or 16 bits is swapped as part of
// the aligned word that contains it.
#define NARROW_COMPARE_EXCHANGE(SPACE, Type, old, at, expected, value)                \
    const u32 within = (u32)((size_t)(at) & 3), shift = 8 * within;                   \
    for (u32 word = (u32)(expected) << shift;;) {                                     \
        const u32 changed = word ^ (u32)((expected) ^ (value)) << shift;              \
        const u32 seen = compare_exchange_u32((SPACE u32*)(at - within), word, changed); \
        old = (Type)(seen >> shift);                                                  \
        if (seen == word || old != (expected)) break;                                 \
        word = seen;                                                                  \
    }

// A float cast to an integer saturates, and NaN gives 0.
#define SATURATE(To, From, x, lowest, most) \
    ((x) >= (From)(most) ? (To)(most) : (x) > (From)(lowest) ? (To)(x) : (x) == (x) ? (To)(lowest) : (To)0)

// Whether `a` comes before `b` in a range with this step.
DEVICE bool precedes(i64 a, i64 b, i64 step) { return step > 0 ? a < b : b < a; }

// Returns `stop - step`, saturated. A value of a range has a successor if it precedes this limit.
DEVICE i64 range_limit(i64 stop, i64 step) {
    const i64 most = (i64)(~(u64)0 >> 1), extreme = (step > 0 ? -most - 1 : most) + step;
    return (precedes(stop, extreme, step) ? extreme : stop) - step;
}
