// The first step of a pass of the radix sort (see radix_pass.h). A group counts how often each digit
// occurs in one span. `counts` gets DIGITS numbers for each span. `tile_counts` gets as many for each
// tile but a span's first, and they cover the span's earlier tiles.
//
// If `surveys`, this is the first pass, and it also fills in the survey of radix_plan.h. Its sample
// pairs each key with the one that is GROUP places later.

ARGS

typedef struct {
    // The bits that differ within the row, and the least difference of a pair, less one.
    Key varying, closest;
    u32 equal_pairs;
} Findings;

// Adds a work-item's findings to the group's `sums`, which are zero at first.
DEVICE void add_findings(const PassChoice* choice, Findings own, LOCAL u32* sums) {
    // One pass must run, if only to copy the elements.
    u32 needed = 1, deciding = 0;
    EACH(byte, KEY_BYTES) {
        needed |= (u32)((u8)(own.varying >> 8 * byte) != 0) << byte;
        if ((Key)(own.closest + 1) >> 8 * byte) deciding = 1 << byte;
    }
    atomic_or(&sums[NEEDED_PASSES], needed);
    if (choice->may_be_partial) {
        atomic_or(&sums[DECIDING_BYTES], deciding);
        if (own.equal_pairs) atomic_add(&sums[EQUAL_PAIRS], own.equal_pairs);
    }
}

DEVICE void report(const PassChoice* choice, LOCAL const u32* sums) {
    GLOBAL u32* const survey = (GLOBAL u32*)choice->survey.at;
    atomic_or(&survey[NEEDED_PASSES], sums[NEEDED_PASSES]);
    if (choice->may_be_partial) {
        atomic_or(&survey[DECIDING_BYTES], sums[DECIDING_BYTES]);
        atomic_add(&survey[EQUAL_PAIRS], min(sums[EQUAL_PAIRS], MOST_EQUAL_PAIRS + 1u));
    }
}

ENTRY_FITTING(radix_count, 1024) {
    SHARED u32 counts[DIGITS];
    SHARED u32 sums[REPEATED_PASSES];
    const Args a = ARGUMENTS;
    Turn turn = {true, true, false, false, 0};
    if (!a.surveys) turn = turn_of(&a.pass);
    if (!turn.runs) return;
    const int id = (int)local_id(0);
    const Index row = quotient((Index)group_id(0), a.pass.spans), row_start = row * a.pass.len;
    const Index first_tile = ((Index)group_id(0) - row * a.pass.spans.len) * a.pass.span_tiles.len;
    const Index end_tile = index_min(first_tile + a.pass.span_tiles.len, a.pass.tiles.len);
    EACH(k, DIGITS / GROUP) counts[k * GROUP + id] = 0;
    if (id < REPEATED_PASSES) sums[id] = 0;

    const Key first_key = a.surveys ? key_of(key_map(a.pass.key_order), ((GLOBAL const Stored*)a.pass.input)[row_start]) : 0;
    Findings found = {0, ~(Key)0, 0};
    for (Index tile = first_tile; tile < end_tile; tile++) {
        const int remaining = (int)index_min(TILE, a.pass.len - tile * TILE) - id;
        Key keys[KEYS];
        load_keys(&a.pass, turn, row_start + tile * TILE + id, GROUP, remaining, true, keys);
        local_barrier();
        GLOBAL u16* const earlier = (GLOBAL u16*)a.tile_counts + (row * a.pass.tiles.len + tile) * DIGITS;
        if (tile > first_tile) EACH(k, DIGITS / GROUP) earlier[k * GROUP + id] = (u16)counts[k * GROUP + id];
        local_barrier();
        EACH(k, KEYS) if (k * GROUP < remaining) {
            atomic_add(&counts[digit_of(&a.pass, keys[k])], 1u);
            if (a.surveys) found.varying |= keys[k] ^ first_key;
            if (a.surveys && a.pass.choice.may_be_partial && k > 0) {
                const Key difference = keys[k] ^ keys[k - 1];
                found.closest = min(found.closest, (Key)(difference - 1));
                found.equal_pairs += difference == 0;
            }
        }
    }
    // PoCL 3.1 miscompiles this kernel if a barrier is inside a branch here.
    if (a.surveys) add_findings(&a.pass.choice, found, sums);
    local_barrier();
    EACH(k, DIGITS / GROUP) ((GLOBAL COUNT*)a.counts)[group_id(0) * DIGITS + k * GROUP + id] = counts[k * GROUP + id];
    if (a.surveys && id == 0) report(&a.pass.choice, sums);
}
