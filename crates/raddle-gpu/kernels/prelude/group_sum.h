// A prefix sum across the work-items of a group, of one value each. The host defines the type
// COUNT. The sum has two levels: within each set of SUM_RUN adjacent work-items, and then across the sets.

#if HAS_WARPS

#define SUM_RUN 32
#define SUM_SCRATCH (GROUP / SUM_RUN)

// Returns the sum of `own` over this work-item and the earlier ones of its run.
DEVICE COUNT sum_in_run(COUNT own, LOCAL COUNT* scratch) {
    EACH(level, 5) {
        const COUNT earlier = __shfl_up_sync(0xffffffffu, own, 1 << level);
        if ((int)local_id(0) % SUM_RUN >= 1 << level) own += earlier;
    }
    return own;
}

#else

#define SUM_RUN 16
#define SUM_SCRATCH (GROUP / SUM_RUN + GROUP)

DEVICE COUNT sum_in_run(COUNT own, LOCAL COUNT* scratch) {
    const int id = (int)local_id(0), place = id % SUM_RUN;
    LOCAL COUNT* const run = scratch + GROUP / SUM_RUN + (id - place);
    run[place] = own;
    local_barrier();
    EACH(nth, SUM_RUN - 1) if (nth < place) own += run[nth];
    return own;
}

#endif

typedef struct {
    COUNT before, total;
} GroupSum;

// Returns the sum of `own` over the earlier work-items, and over the whole group. Every work-item
// must call this, and must pass a barrier before reusing `scratch`, which has SUM_SCRATCH entries.
// The call itself is also a barrier.
DEVICE GroupSum group_sum(COUNT own, LOCAL COUNT* scratch) {
    const int id = (int)local_id(0), run = id / SUM_RUN;
    const COUNT in_run = sum_in_run(own, scratch);
    if (id % SUM_RUN == SUM_RUN - 1) scratch[run] = in_run;
    local_barrier();
    GroupSum sums = {(COUNT)(in_run - own), 0};
    EACH(nth, GROUP / SUM_RUN) {
        const COUNT run_total = scratch[nth];
        sums.before += nth < run ? run_total : 0;
        sums.total += run_total;
    }
    return sums;
}
