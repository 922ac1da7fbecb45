// The helpers that the C of a per_segment function uses, in addition to prelude.h.

// A launch may pass four vectors besides the program's arguments:
// - `status` starts as zeros, and receives failures.
// - `slabs` holds each scratch array whose size has a bound that the host knows.
// - `heap` holds the other scratch arrays.
// - `order` has the groups in the order in which they run. If it is empty, they run by number.

#ifdef __CUDACC__
#define RESTRICT __restrict__
#else
#define RESTRICT restrict
#endif

// The words at the start of the status array. A row of FAULT_WORDS may follow for each team.
#define HEAP_USED 0
#define HAS_FAULT 1
#define HEAP_WANTED 2
// The last word is for compare.c.
#define STATUS_WORDS 4
#define FAULT_WORDS 4
// The heap is handed out in units of this many bytes, so that 32-bit atomics can count them.
#define HEAP_UNIT 64
// A small block is taken by one atomic addition, which never retries but counts even if the heap is
// full. The count cannot wrap: a heap has at most 2^31 units, and 2^16 teams each fail once.
#define SMALL_BLOCK_UNITS (1 << 14)

// Returns the offset of a new block of the heap. If the heap is full, returns -1, and leaves the
// size for the host, which launches again with a larger heap.
DEVICE i64 allocate(GLOBAL i64* status, i64 heap_bytes, i64 bytes) {
    GLOBAL u32* const counter = (GLOBAL u32*)(status + HEAP_USED);
    const i64 units = (bytes + HEAP_UNIT - 1) / HEAP_UNIT, heap_units = heap_bytes / HEAP_UNIT;
    if (units <= SMALL_BLOCK_UNITS) {
        const i64 start = atomic_add(counter, (u32)units);
        if (start + units <= heap_units) return start * HEAP_UNIT;
    } else {
        for (u32 start = 0; start + units <= heap_units;) {
            const u32 seen = compare_exchange_u32(counter, start, start + (u32)units);
            if (seen == start) return (i64)start * HEAP_UNIT;
            start = seen;
        }
    }
    status[HEAP_WANTED] = bytes;
    return -1;
}

// Records a team's first failure, after which it stops. The host then repeats the launch with a
// status array that has rows for the details, and reports those of the lowest group.
DEVICE void record_fault(GLOBAL char* at, i64 words, i64 check, i64 group, i64 first, i64 second) {
    GLOBAL i64* const status = (GLOBAL i64*)at;
    status[HAS_FAULT] = 1;
    if (words == STATUS_WORDS) return;
    GLOBAL i64* const row = status + STATUS_WORDS + FAULT_WORDS * (global_id(0) / TEAM);
    row[0] = check + 1;
    row[1] = group;
    row[2] = first;
    row[3] = second;
}

DEVICE i64 group_at(GLOBAL const char* order, i64 len, i64 position) {
    return len ? ((GLOBAL const i32*)order)[position] : position;
}

DEVICE i64 clamp_index(i64 index, i64 len) {
    const u64 from_start = (u64)index + (index < 0 ? (u64)len : 0);
    return from_start < (u64)len ? (i64)from_start : len - 1;
}

// Either result is NaN if an operand is, and -0 is less than +0.
#ifdef __CUDACC__
#if __CUDA_ARCH__ >= 800
#define EXTREME(name, short_name)                                            \
    DEVICE f32 name(f32 a, f32 b) {                                          \
        f32 x;                                                               \
        asm(#short_name ".NaN.f32 %0, %1, %2;" : "=f"(x) : "f"(a), "f"(b));  \
        return x;                                                            \
    }
#else
#define EXTREME(name, short_name) \
    DEVICE f32 name(f32 a, f32 b) { return a != a || b != b ? NAN : f##short_name##f(a, b); }
#endif
EXTREME(cuda_minimum, min)
EXTREME(cuda_maximum, max)
#endif

// Equal keys are ordered by position, which makes any method of sorting stable.
DEVICE bool sorts_before(GLOBAL const u64* keys, i64 a, i64 b) {
    return keys[a] < keys[b] || (keys[a] == keys[b] && a < b);
}

// Puts `item` at `root` of a heap of `len` positions, or lower if a child sorts after it.
DEVICE void sift_down(GLOBAL const u64* keys, GLOBAL i64* order, i64 root, i64 len, i64 item) {
    for (i64 child = 2 * root + 1; child < len; root = child, child = 2 * root + 1) {
        child += child + 1 < len && sorts_before(keys, order[child], order[child + 1]);
        if (!sorts_before(keys, item, order[child])) break;
        order[root] = order[child];
    }
    order[root] = item;
}

// Writes the first `end` positions of the sorted order. A heapsort needs no memory, and a heap of
// only `end` items selects them.
OUT_OF_LINE void argsort(GLOBAL const u64* keys, i64 len, GLOBAL i64* order, i64 end) {
    end = end < len ? end : len;
    if (end <= 0) return;
    for (i64 nth = 0; nth < end; nth++) order[nth] = nth;
    for (i64 root = end / 2 - 1; root >= 0; root--) sift_down(keys, order, root, end, order[root]);
    for (i64 next = end; next < len; next++) {
        if (sorts_before(keys, next, order[0])) sift_down(keys, order, 0, end, next);
    }
    for (i64 last = end - 1; last > 0; last--) {
        const i64 item = order[last];
        order[last] = order[0];
        sift_down(keys, order, 0, last, item);
    }
}
