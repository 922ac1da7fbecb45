// The helpers of the loops that staging.py writes, which only CUDA runs.

#define WHOLE_WARP 0xffffffffu
// The same as in specialization.py.
#define NARROW_LIMIT (1 << 30)
// Shorter ranges already share their cache lines with those of their neighbours.
#define FEWEST_STAGED 128

// If the whole warp is here, and each work-item's range starts where the one before it stops, gives
// the first and the last number of them all.
DEVICE bool join_ranges(i64 start, i64 stop, i32* first, i32* last) {
    if (__activemask() != WHOLE_WARP) return false;
    const i32 before = __shfl_up_sync(WHOLE_WARP, (i32)stop, 1);
    const bool follows = (local_id(0) & 31) == 0 || start == before;
    const bool is_usual = 0 <= start && start <= stop && stop <= NARROW_LIMIT;
    if (!__all_sync(WHOLE_WARP, follows && is_usual)) return false;
    const i32 low = __shfl_sync(WHOLE_WARP, (i32)start, 0);
    const i32 high = __shfl_sync(WHOLE_WARP, (i32)stop, 31);
    if (high - low < FEWEST_STAGED) return false;
    *first = low, *last = high - 1;
    return true;
}
