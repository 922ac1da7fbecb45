// Sorts rows that fit in shared memory, stably and in one launch. It writes the sorted elements if
// `writes_keys`, and their original positions to `order` if CARRIES_ORDER.
//
// A team of adjacent work-items sorts a row as merging.h describes, and a group has as many teams
// as fit. A row is padded with the highest key, which the stable sort leaves at the end.

ARGS

// The slot in the tile of the group's `n`th element.
DEVICE int slot_of(const Args* a, int n) {
    return n + (int)quotient(n, a->len) * (int)(a->team.len * KEYS - a->len.len);
}

// Low occupancy: 17 keys of 8 bytes need more than 64 registers, but the alternative for such rows
// is eight passes over global memory. The other forms reach 50%.
ENTRY(merge_sort) {
    SHARED Stored tile[TILE + 1];
    SHARED u16 tile_positions[CARRIES_ORDER ? TILE : 1];
    const Args a = ARGUMENTS;
    const KeyMap map = key_map(a.key_order);
    const int id = (int)local_id(0), len = (int)a.len.len, team = (int)a.team.len;
    const Index first = (Index)group_id(0) * a.group_elements;
    const int count = (int)index_min(a.group_elements, a.size - first);
    const int row = (int)quotient(id, a.team), leader = row * team, member = id - leader;
    Key keys[KEYS];
    u32 positions[KEYS];

    GLOBAL const Stored* const values = (GLOBAL const Stored*)a.values + first + id;
    EACH(k, KEYS) keys[k] = k * GROUP + id < count ? values[k * GROUP] : 0;
    EACH(k, KEYS) if (k * GROUP + id < count) tile[slot_of(&a, k * GROUP + id)] = (Stored)key_of(map, keys[k]);
    if (id == 0) tile[TILE] = 0;
    local_barrier();
    EACH(k, KEYS) {
        positions[k] = member * KEYS + k;
        keys[k] = row * len < count && member * KEYS + k < len ? tile[id * KEYS + k] : map.all;
    }
    sort_in_team(tile, tile_positions, keys, positions, leader, team, true);

    for (int n = id; n < count; n += GROUP) {
        const int slot = slot_of(&a, n);
        if (a.writes_keys) ((GLOBAL Stored*)a.sorted)[first + n] = element_of(map, tile[slot]);
        if (CARRIES_ORDER) list_set(a.order, first + n, tile_positions[slot]);
    }
}
