// Floyd's algorithm (see raddle_core::RandomRows), with a work-item for each step of each sample.
//
// A step finds its drawn position taken in two cases: an earlier step drew the same position, or the
// position is the last one of an earlier step, which found its own taken. The first launch records the
// earliest step that drew each position, in a hash table with two slots for each step. The second
// launch follows the two cases back, through a few steps on average. A slot holds a step plus one.
// The table needs no keys, since any work-item can repeat any draw.

ARGS

typedef struct {
    RandomStream stream;
    // The list's length minus the sample's, which is the last position that step 0 may draw.
    u64 spare;
    GLOBAL u32* table;
    u32 slots;
} Sample;

DEVICE u64 drawn_at(Sample sample, u32 step) { return random_below(sample.stream, step, sample.spare + step + 1); }

// Returns the earliest step that drew `position`, which `step` drew. With `records`, it enters the
// step in the table instead.
DEVICE u32 visit_table(Sample sample, u32 step, u64 position, bool records) {
    for (u32 slot = (u32)position % sample.slots;; slot = slot + 1 == sample.slots ? 0 : slot + 1) {
        const u32 held = records ? atomic_cmpxchg(sample.table + slot, 0u, step + 1) : sample.table[slot];
        if (held == 0 || held == step + 1) return step;
        if (drawn_at(sample, held - 1) == position) {
            if (records) atomic_min(sample.table + slot, step + 1);
            return held - 1;
        }
    }
}

ENTRY(random_rows) {
    const Args a = ARGUMENTS;
    const Index row = element_index(0);
    if (row >= a.size) return;
    const Index list = count_below(a.samples, a.list_count, row + 1) - 1;
    const u64 first_row = list_get(a.samples, list), count = list_get(a.samples, list + 1) - first_row;
    const u64 start = list_get(a.lists, list), len = list_get(a.lists, list + 1) - start;
    const u32 own_step = (u32)(row - first_row);
    u64 chosen = own_step;
    if (count < len) {
        const Sample sample = {{a.seed[0], (u64)list}, len - count, (GLOBAL u32*)a.table + 2 * first_row, (u32)(2 * count)};
        u32 step = own_step;
        u64 position = chosen = drawn_at(sample, step);
        for (;;) {
            if (visit_table(sample, step, position, a.records) != step) {
                chosen = sample.spare + own_step;
                break;
            }
            if (a.records || position - sample.spare >= step) break;
            step = (u32)(position - sample.spare);
            position = drawn_at(sample, step);
        }
    }
    if (!a.records) ((GLOBAL u64*)a.out)[row] = start + chosen;
}
