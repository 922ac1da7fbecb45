// The second half of a pass of the radix sort: moves each key, and its entry of `order`, to its
// output index for this pass's 8-bit digit.
//
// A group takes a tile of 16 * GROUP keys and sorts it stably by the digit in shared memory. Keys
// with the same digit are then stored together, so the stores coalesce. `starts` is the prefix sum
// of the counts from radix_count.c.

ARGS

#define TILE (16 * GROUP)
// Padding after each work-item's 16 entries avoids bank conflicts in shared memory.
#define ENTRY_AT(n) ((n) + (n) / 16)
#define COUNTER_AT(n) ((n) + (n) / 16 * 2)

// Sorts the tile's entries stably by the 4 bits at `shift`. An entry has a key's digit in its upper
// 16 bits, and the key's position in the tile in its lower 16.
DEVICE void sort_entries(LOCAL u32* entries, LOCAL u16* counters, LOCAL u32* scratch, int shift) {
    const int id = (int)local_id(0);
    u32 own[16], total = 0;
    EACH(k, 16) {
        own[k] = entries[ENTRY_AT(16 * id + k)];
        counters[COUNTER_AT(k * GROUP + id)] = 0;
    }
    EACH(k, 16) counters[COUNTER_AT((own[k] >> shift & 15) * GROUP + id)] += 1;
    local_barrier();

    // A prefix sum, in the order of 4-bit value and then work-item, turns the counts into ranks.
    EACH(k, 16) total += counters[COUNTER_AT(16 * id + k)];
    u32 running = group_sum(total, scratch).before;
    EACH(k, 16) {
        const u32 count = counters[COUNTER_AT(16 * id + k)];
        counters[COUNTER_AT(16 * id + k)] = running;
        running += count;
    }
    local_barrier();

    EACH(k, 16) {
        const u32 rank = counters[COUNTER_AT((own[k] >> shift & 15) * GROUP + id)]++;
        entries[ENTRY_AT(rank)] = own[k];
    }
    local_barrier();
}

ENTRY(radix_scatter) {
    SHARED u32 entries[ENTRY_AT(TILE)];
    SHARED u16 counters[COUNTER_AT(TILE)];
    SHARED u32 scratch[SUM_SCRATCH];
    SHARED Index out_shifts[256];
    const Args a = ARGUMENTS;
    const int id = (int)local_id(0);
    const Index tile = (Index)group_id(0), first = tile * TILE, len = index_min(TILE, a.size - first);

    // Entries past the end of the keys get the highest digit, so the stable sort leaves them last.
    EACH(k, 16) {
        const int n = k * GROUP + id;
        const u32 digit = (u8)(list_get(a.keys, first + index_min(n, len - 1)) >> a.shift);
        entries[ENTRY_AT(n)] = (n < len ? digit : 255) << 16 | n;
    }
    local_barrier();
    sort_entries(entries, counters, scratch, 16);
    sort_entries(entries, counters, scratch, 20);

    // For each digit, find what to add to a key's rank in the tile to get its output index.
    for (int n = id; n < len; n += GROUP) {
        const u32 digit = entries[ENTRY_AT(n)] >> 16;
        if (n == 0 || entries[ENTRY_AT(n - 1)] >> 16 != digit) {
            out_shifts[digit] = (Index)list_get(a.starts, digit * (Index)num_groups(0) + tile) - n;
        }
    }
    local_barrier();
    for (int start = id; start < len; start += ITEMS * GROUP) {
        u64 keys[ITEMS];
        Index origins[ITEMS], out_indices[ITEMS];
        EACH(item, ITEMS) {
            const int n = (int)index_min(start + item * GROUP, len - 1);
            const u32 entry = entries[ENTRY_AT(n)];
            keys[item] = list_get(a.keys, first + (entry & 0xffff));
            origins[item] = list_get_or_nth(a.order, first + (entry & 0xffff));
            out_indices[item] = out_shifts[entry >> 16] + n;
        }
        EACH(item, ITEMS) if (start + item * GROUP < len) {
            list_set(a.sorted_keys, out_indices[item], keys[item]);
            list_set(a.sorted_order, out_indices[item], origins[item]);
        }
    }
}
