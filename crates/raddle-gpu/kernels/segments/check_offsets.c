// Scans the count + 1 offsets of `count` segments. It writes three int64 to `summary`: the first
// offset, the last offset, and flags that say whether any segment has a negative length, is empty,
// or is longer than one piece.
//
// Each work-item takes ITEMS segments. A group merges its flags in shared memory, so that it needs
// only one global atomic.

enum { DECREASES = 1, HAS_EMPTY = 2, HAS_LONG = 4 };

ARGS

ENTRY(check_offsets) {
    SHARED u32 group_flags;
    const Args a = ARGUMENTS;
    GLOBAL const i64* const offsets = (GLOBAL const i64*)a.offsets;
    GLOBAL i64* const summary = (GLOBAL i64*)a.summary;
    if (local_id(0) == 0) group_flags = 0;
    local_barrier();
    u32 flags = 0;
    EACH(item, ITEMS) if (a.count > 0) {
        const Index n = index_min(element_index(item), a.count - 1);
        const i64 start = offsets[n], end = offsets[n + 1];
        flags |= end < start ? DECREASES : end == start ? HAS_EMPTY : (u64)end - (u64)start > PIECE_ROWS ? HAS_LONG : 0;
    }
    if (flags) atomic_or(&group_flags, flags);
    local_barrier();
    if (local_id(0) == 0 && group_flags) atomic_or((GLOBAL u32*)&summary[2], group_flags);
    if (global_id(0) == 0) {
        summary[0] = offsets[0];
        summary[1] = offsets[a.count];
    }
}
