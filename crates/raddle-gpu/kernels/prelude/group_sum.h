// Sums of one COUNT from each work-item of a group.

#define SUM_SCRATCH (GROUP + GROUP / 16)

typedef struct {
    COUNT before, total;
} Sums;

// All work-items must call it, and pass a barrier before they use `scratch` again.
DEVICE Sums group_sum(COUNT own, LOCAL COUNT* scratch) {
    const int id = (int)local_id(0), run = id / 16;
    Sums sums = {0, 0};
    scratch[id] = own;
    local_barrier();
    EACH(nth, 15) if (nth < id % 16) sums.before += scratch[16 * run + nth];
    if (id % 16 == 15) scratch[GROUP + run] = sums.before + own;
    local_barrier();
    EACH(nth, GROUP / 16) {
        const COUNT of_run = scratch[GROUP + nth];
        sums.before += nth < run ? of_run : 0;
        sums.total += of_run;
    }
    return sums;
}
