// What the C of Python kernels calls, besides the portable prelude.

#ifdef __CUDACC__
#define PRIVATE
#define compare_exchange_u32 atomicCAS
#define compare_exchange_u64 atomicCAS
#define fence __threadfence
#else
#define PRIVATE __private
#define compare_exchange_u32 atomic_cmpxchg
#define compare_exchange_u64 atom_cmpxchg
#define fence() mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif

#if defined(__CUDACC__) && FRUGAL
#define BOUNDS __launch_bounds__(1024)
#else
#define BOUNDS
#endif

// On CUDA, a work-item that has returned no longer counts at barriers. OpenCL wants all of them at
// each, and some compilers mishandle a barrier under any condition. So there, all meet at a single
// barrier, round after round, and each then resumes where it stopped, until none is left running.
#ifdef __CUDACC__
#define BEGIN_ROUNDS
#define BARRIER(nth) local_barrier()
#define BEGIN_LOOP(nth) for (;;) {
#define END_LOOP(nth) }
#define RETURN return
#define END_ROUNDS
#else
#define BEGIN_ROUNDS                          \
    SHARED u32 is_running[3];                 \
    if (local_id(0) == 0) is_running[0] = 0;  \
    local_barrier();                          \
    for (int resume = 0, turn = 0;;) {        \
        const int from = resume;              \
        resume = -1;                          \
        switch (from) {                       \
        case 0:;
#define BARRIER(nth) { resume = nth; goto meet; } case nth:
// A loop that can be entered in its middle is beyond them too, so each turn is a round.
#define BEGIN_LOOP(nth) case nth:;
#define END_LOOP(nth) { resume = nth; goto meet; }
#define RETURN goto meet
#define END_ROUNDS                                  \
        }                                           \
    meet:;                                          \
        const int next = turn == 2 ? 0 : turn + 1;  \
        if (resume > 0) is_running[turn] = 1;       \
        if (local_id(0) == 0) is_running[next] = 0; \
        local_barrier();                            \
        if (!is_running[turn]) break;               \
        turn = next;                                \
    }
#endif

// The first work-item to fail claims the record.
DEVICE void report(GLOBAL i64* record, u32 check, i64 index, i64 len) {
    if (compare_exchange_u32((GLOBAL u32*)record, 0u, check + 1) != 0) return;
    record[1] = index;
    record[2] = len;
}

// GPUs exchange no less than a word, so an element of 8 or 16 bits is exchanged within its own.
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

#define DIVISION(Real)                                                                            \
    DEVICE Real remainder_##Real(Real a, Real b) {                                                \
        const Real rest = fmod(a, b);                                                             \
        return copysign(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest, b);                 \
    }                                                                                             \
    DEVICE Real floor_divide_##Real(Real a, Real b) {                                             \
        const Real rest = fmod(a, b), nearly = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0)); \
        const Real whole = floor(nearly) + (2 * (nearly - floor(nearly)) > 1);                    \
        return b == 0 ? a / b : copysign(whole, a / b);                                           \
    }

DIVISION(f32)
#if defined(__CUDACC__) || defined(cl_khr_fp64)
DIVISION(f64)
#endif
