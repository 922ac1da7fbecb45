// The second half of a pass of the radix sort. A group sorts its tile by the digit, stably and in
// shared memory, so that keys with the same digit leave as one run, for where `starts` says.

ARGS

#define TILE (16 * GROUP)
// Gaps after each work-item's 16 entries keep them in different banks.
#define ENTRY_AT(n) ((n) + (n) / 16)
#define COUNTER_AT(n) ((n) + (n) / 16 * 2)

// An entry is a digit above the key's place in the tile. This sorts them by the 4 bits at `shift`.
DEVICE void sort_entries(LOCAL u32* entries, LOCAL u16* counters, LOCAL u32* scratch, int shift) {
    const int id = (int)local_id(0);
    u32 own[16], total = 0;
    EACH(k, 16) {
        own[k] = entries[ENTRY_AT(16 * id + k)];
        counters[COUNTER_AT(k * GROUP + id)] = 0;
    }
    EACH(k, 16) counters[COUNTER_AT((own[k] >> shift & 15) * GROUP + id)] += 1;
    local_barrier();

    // Summed by nibble and then by work-item, the counts become places.
    EACH(k, 16) total += counters[COUNTER_AT(16 * id + k)];
    u32 running = group_sum(total, scratch).before;
    EACH(k, 16) {
        const u32 count = counters[COUNTER_AT(16 * id + k)];
        counters[COUNTER_AT(16 * id + k)] = running;
        running += count;
    }
    local_barrier();

    EACH(k, 16) {
        const u32 place = counters[COUNTER_AT((own[k] >> shift & 15) * GROUP + id)]++;
        entries[ENTRY_AT(place)] = own[k];
    }
    local_barrier();
}

ENTRY(radix_scatter) {
    SHARED u32 entries[ENTRY_AT(TILE)];
    SHARED u16 counters[COUNTER_AT(TILE)];
    SHARED u32 scratch[SUM_SCRATCH];
    SHARED Index moves[256];
    const Args a = ARGUMENTS;
    const int id = (int)local_id(0);
    const Index tile = (Index)group_id(0), first = tile * TILE, len = least(TILE, a.size - first);

    // The places past the end get the last digit, and so stay there.
    EACH(k, 16) {
        const int n = k * GROUP + id;
        const u32 digit = (u8)(list_get(a.keys, first + least(n, len - 1)) >> a.shift);
        entries[ENTRY_AT(n)] = (n < len ? digit : 255) << 16 | n;
    }
    local_barrier();
    sort_entries(entries, counters, scratch, 16);
    sort_entries(entries, counters, scratch, 20);

    for (int n = id; n < len; n += GROUP) {
        const u32 digit = entries[ENTRY_AT(n)] >> 16;
        if (n == 0 || entries[ENTRY_AT(n - 1)] >> 16 != digit) {
            moves[digit] = (Index)list_get(a.starts, digit * (Index)num_groups(0) + tile) - n;
        }
    }
    local_barrier();
    for (int start = id; start < len; start += ITEMS * GROUP) {
        u64 keys[ITEMS];
        Index origins[ITEMS], places[ITEMS];
        EACH(item, ITEMS) {
            const int n = (int)least(start + item * GROUP, len - 1);
            const u32 entry = entries[ENTRY_AT(n)];
            keys[item] = list_get(a.keys, first + (entry & 0xffff));
            origins[item] = look_up(a.order, first + (entry & 0xffff));
            places[item] = moves[entry >> 16] + n;
        }
        EACH(item, ITEMS) if (start + item * GROUP < len) {
            list_set(a.sorted_keys, places[item], keys[item]);
            list_set(a.sorted_order, places[item], origins[item]);
        }
    }
}
