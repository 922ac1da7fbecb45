// The first step of a pass of the radix sort (see radix_pass.h): counts how often each digit occurs
// in each span. `counts` gets DIGITS numbers for each group.
//
// If `finds_needed`, this is the first pass, and it also marks the later passes as needed, except
// those whose digit is the same throughout each row.

ARGS

ENTRY_FITTING(radix_count, 1024) {
    SHARED u32 counts[DIGITS];
    SHARED u32 group_needed;
    const Args a = ARGUMENTS;
    Turn turn = {true, true, false, 0};
    if (!a.finds_needed) turn = turn_of(&a.pass);
    if (!turn.runs) return;
    const int id = (int)local_id(0);
    const KeyMap map = key_map(a.pass.key_order);
    const Span span = own_span(&a.pass);
    GLOBAL const Stored* const row = keys_to_read(&a.pass, turn) + span.row_start;
    EACH(k, DIGITS / GROUP) counts[k * GROUP + id] = 0;
    if (id == 0) group_needed = 1;
    local_barrier();

    const Key first_key = key_of(map, row[0]);
    Key varying = 0;
    for (Index first = span.start; first < span.end; first += TILE) {
        const int count = (int)index_min(TILE, span.end - first);
        GLOBAL const Stored* const own = row + first + id;
        Key elements[KEYS];
        EACH(k, KEYS) elements[k] = k * GROUP + id < count ? own[k * GROUP] : 0;
        EACH(k, KEYS) if (k * GROUP + id < count) {
            const Key key = key_of(map, elements[k]);
            atomic_add(&counts[digit_of(&a.pass, key)], 1u);
            varying |= key ^ first_key;
        }
    }
    if (a.finds_needed) {
        u32 needed = 0;
        EACH(byte, KEY_BYTES) needed |= (u32)((u8)(varying >> 8 * byte) != 0) << byte;
        atomic_or(&group_needed, needed);
    }
    local_barrier();
    EACH(k, DIGITS / GROUP) ((GLOBAL COUNT*)a.counts)[group_id(0) * DIGITS + k * GROUP + id] = counts[k * GROUP + id];
    if (a.finds_needed && id == 0) atomic_or((GLOBAL u32*)a.pass.needed.at, group_needed);
}
