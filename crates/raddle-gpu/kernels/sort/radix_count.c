// The first half of a pass of the radix sort: counts how often each 8-bit digit occurs in each
// tile.
//
// A group takes a tile of 16 * GROUP keys. `counts` is ordered by digit and then by tile, so its
// prefix sum gives the output index of the first key with each digit in each tile.

ARGS

ENTRY(radix_count) {
    SHARED u32 counts[256];
    const Args a = ARGUMENTS;
    const int id = (int)local_id(0);
    const Index tile = (Index)group_id(0), first = tile * 16 * GROUP + id;
    for (int digit = id; digit < 256; digit += GROUP) counts[digit] = 0;
    local_barrier();
    u8 digits[16];
    EACH(k, 16) digits[k] = (u8)(list_get(a.keys, index_min(first + k * GROUP, a.size - 1)) >> a.shift);
    EACH(k, 16) if (first + k * GROUP < a.size) atomic_add(&counts[digits[k]], 1u);
    local_barrier();
    for (int digit = id; digit < 256; digit += GROUP) {
        list_set(a.counts, digit * (Index)num_groups(0) + tile, counts[digit]);
    }
}
