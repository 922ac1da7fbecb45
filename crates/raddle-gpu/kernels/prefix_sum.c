// Running sums of `count` integers, a tile to a group: either each tile's total, or count + 1
// sums from zero, given the sum before each tile in `starts`.

ARGS

// A gap after each work-item's run keeps the runs in different banks.
#define PADDED(n) ((n) + (n) / RUN)

ENTRY(prefix_sum) {
    SHARED u64 tile[PADDED(RUN * GROUP)];
    SHARED u64 scratch[SUM_SCRATCH];
    const Args a = ARGUMENTS;
    const int id = (int)local_id(0);
    const Index first = (Index)group_id(0) * RUN * GROUP;

    u64 run[RUN], own = 0;
    EACH(k, RUN) {
        const Index n = first + k * GROUP + id;
        run[k] = n < a.count ? load_word(a.values.at + n * a.stride, size_of(a.values.dtype)).x : 0;
    }
    EACH(k, RUN) tile[PADDED(k * GROUP + id)] = integer_of(a.values.dtype, run[k]);
    local_barrier();
    EACH(k, RUN) own += tile[PADDED(id * RUN + k)];
    const Sums sums = group_sum(own, scratch);
    if (a.totals.bytes && id == 0) list_set(a.totals, (Index)group_id(0), sums.total);

    u64 running = sums.before + (a.starts.bytes ? list_get(a.starts, (Index)group_id(0)) : 0);
    EACH(k, RUN) if (a.sums.bytes) {
        const u64 value = tile[PADDED(id * RUN + k)];
        tile[PADDED(id * RUN + k)] = running;
        running += value;
    }
    local_barrier();
    EACH(k, RUN) {
        const Index n = first + k * GROUP + id;
        if (a.sums.bytes && n <= a.count) list_set(a.sums, n, tile[PADDED(k * GROUP + id)]);
    }
}
