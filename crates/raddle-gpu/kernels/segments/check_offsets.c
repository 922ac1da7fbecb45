// Looks at the `count` steps between offsets. The record gets the first offset, the last, and flags.

enum { FALLS = 1, HAS_EMPTY = 2, HAS_LONG = 4 };

ARGS

ENTRY(check_offsets) {
    SHARED u32 of_group;
    const Args a = ARGUMENTS;
    GLOBAL const i64* const offsets = (GLOBAL const i64*)a.offsets;
    GLOBAL i64* const record = (GLOBAL i64*)a.record;
    if (local_id(0) == 0) of_group = 0;
    local_barrier();
    u32 flags = 0;
    EACH(item, ITEMS) if (a.count > 0) {
        const Index n = least(element(item), a.count - 1);
        const i64 start = offsets[n], end = offsets[n + 1];
        flags |= end < start ? FALLS : end == start ? HAS_EMPTY : (u64)end - (u64)start > PIECE_ROWS ? HAS_LONG : 0;
    }
    if (flags) atomic_or(&of_group, flags);
    local_barrier();
    if (local_id(0) == 0 && of_group) atomic_or((GLOBAL u32*)&record[2], of_group);
    if (global_id(0) == 0) {
        record[0] = offsets[0];
        record[1] = offsets[a.count];
    }
}
