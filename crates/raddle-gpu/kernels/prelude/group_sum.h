// A prefix sum across the work-items of a group, of one value each. The host defines the type
// COUNT. Each chunk of 16 work-items is summed first, and then the chunks' totals.

#define SUM_SCRATCH (GROUP + GROUP / 16)

typedef struct {
    COUNT before, total;
} GroupSum;

// Returns the sum of `own` over the earlier work-items, and over the whole group. Every work-item
// must call this, and must pass a barrier before reusing `scratch`, which has SUM_SCRATCH entries.
DEVICE GroupSum group_sum(COUNT own, LOCAL COUNT* scratch) {
    const int id = (int)local_id(0), chunk = id / 16;
    GroupSum sums = {0, 0};
    scratch[id] = own;
    local_barrier();
    EACH(nth, 15) if (nth < id % 16) sums.before += scratch[16 * chunk + nth];
    if (id % 16 == 15) scratch[GROUP + chunk] = sums.before + own;
    local_barrier();
    EACH(nth, GROUP / 16) {
        const COUNT chunk_total = scratch[GROUP + nth];
        sums.before += nth < chunk ? chunk_total : 0;
        sums.total += chunk_total;
    }
    return sums;
}
