// One pass of an exclusive prefix sum of `count` integers. A group takes a tile of CHUNK * GROUP
// values, and each work-item adds up CHUNK consecutive ones.
//
// The first pass writes each tile's total to `totals`. The second reads from `starts` the sum of
// all earlier tiles, and writes count + 1 running sums, starting with zero, to `sums`.

ARGS

// One padding entry after each work-item's chunk avoids bank conflicts in shared memory.
#define PADDED(n) ((n) + (n) / CHUNK)

ENTRY(prefix_sum) {
    SHARED u64 tile[PADDED(CHUNK * GROUP)];
    SHARED u64 scratch[SUM_SCRATCH];
    const Args a = ARGUMENTS;
    const int id = (int)local_id(0);
    const Index first = (Index)group_id(0) * CHUNK * GROUP;

    u64 loaded[CHUNK], own = 0;
    EACH(k, CHUNK) {
        const Index n = first + k * GROUP + id;
        loaded[k] = n < a.count ? load_word(a.values.at + n * a.stride, size_of(a.values.dtype)).x : 0;
    }
    EACH(k, CHUNK) tile[PADDED(k * GROUP + id)] = integer_of(a.values.dtype, loaded[k]);
    local_barrier();
    EACH(k, CHUNK) own += tile[PADDED(id * CHUNK + k)];
    const GroupSum sums = group_sum(own, scratch);
    if (a.totals.bytes && id == 0) list_set(a.totals, (Index)group_id(0), sums.total);

    u64 running = sums.before + (a.starts.bytes ? list_get(a.starts, (Index)group_id(0)) : 0);
    EACH(k, CHUNK) if (a.sums.bytes) {
        const u64 value = tile[PADDED(id * CHUNK + k)];
        tile[PADDED(id * CHUNK + k)] = running;
        running += value;
    }
    local_barrier();
    EACH(k, CHUNK) {
        const Index n = first + k * GROUP + id;
        if (a.sums.bytes && n <= a.count) list_set(a.sums, n, tile[PADDED(k * GROUP + id)]);
    }
}
