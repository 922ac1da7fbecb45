// Completes a partial radix sort (see radix_plan.h), whose keys are in buffer 1. The keys that share
// their sorted high bytes form a run. Each key moves by the number of keys in its run that it must
// pass. Most runs are in order already, so only the keys near a descent look at their runs.
//
// A group takes a tile, and also loads a margin of LONGEST_RUN keys on each side of it.

ARGS

#define WINDOW (ITEMS * GROUP + 2 * LONGEST_RUN)
#define LOADS ((WINDOW + GROUP - 1) / GROUP)

ENTRY(radix_finish) {
    SHARED Key window[WINDOW];
    // Whether each block of LONGEST_RUN keys has one that is less than its predecessor.
    SHARED u32 has_descent[WINDOW / LONGEST_RUN];
    const Args a = ARGUMENTS;
    const Plan plan = plan_of(&a.pass.choice);
    if (!plan.is_partial) return;
    const int id = (int)local_id(0), low_bits = 8 * popcount(~plan.passes & (plan.passes - 1));
    const Key high_bytes = ~(Key)0 << low_bits;
    for (Index tile = (Index)group_id(0); tile < a.tile_count; tile += (Index)num_groups(0)) {
        const Index row = quotient(tile, a.row_tiles);
        const Index in_row = (tile - row * a.row_tiles.len) * (ITEMS * GROUP) - LONGEST_RUN, first = row * a.pass.len + in_row;
        // The slots of the window that are inside the row.
        const int start = in_row < 0 ? LONGEST_RUN : 0, end = (int)index_min(WINDOW, a.pass.len - in_row);
        Key keys[LOADS];
        EACH(k, LOADS) keys[k] = ((GLOBAL const Key*)a.pass.buffers[1])[first + min(max(k * GROUP + id, start), end - 1)];
        Carried carried[ITEMS];
#if CARRIED_BYTES
        EACH(k, ITEMS) carried[k] = ((GLOBAL const Carried*)a.orders[1])[first + min(LONGEST_RUN + k * GROUP + id, end - 1)];
#endif
        local_barrier();
        EACH(k, LOADS) if (k * GROUP + id < WINDOW) window[k * GROUP + id] = keys[k];
        if (id < WINDOW / LONGEST_RUN) has_descent[id] = 0;
        local_barrier();
        EACH(k, LOADS) {
            const int slot = k * GROUP + id;
            if (slot > 0 && slot < WINDOW && keys[k] < window[slot - 1]) atomic_or(&has_descent[slot / LONGEST_RUN], 1u);
        }
        local_barrier();

        bool failed = false;
        EACH(k, ITEMS) {
            const int slot = LONGEST_RUN + k * GROUP + id, block = slot / LONGEST_RUN;
            if (slot >= end) continue;
            const Key key = window[slot];
            int place = slot;
            if (has_descent[block - 1] | has_descent[block] | has_descent[block + 1]) {
                int left = slot - 1, right = slot + 1;
                const int leftmost = max(start, slot - LONGEST_RUN), rightmost = min(end - 1, slot + LONGEST_RUN);
                _Pragma("unroll 1") for (; left >= leftmost && !((window[left] ^ key) & high_bytes); left--) place -= window[left] > key;
                _Pragma("unroll 1") for (; right <= rightmost && !((window[right] ^ key) & high_bytes); right++) place += window[right] < key;
                failed |= right - left - 1 > LONGEST_RUN && key < window[slot - 1];
            }
            if (a.writes_keys) ((GLOBAL Stored*)a.pass.buffers[0])[first + place] = element_of(key_map(a.pass.key_order), key);
            const IntList order = {a.orders[0], a.order_bytes};
            if (CARRIED_BYTES) list_set(order, first + place, carried[k]);
        }
        GLOBAL u32* const survey = (GLOBAL u32*)a.pass.choice.survey.at;
        if (failed) atomic_or(&survey[REPEATED_PASSES], survey[NEEDED_PASSES]);
    }
}
