// Sorts rows that fit in shared memory, stably and in one launch. It writes the sorted elements if
// `writes_keys`, and their original positions to `order` if CARRIES_ORDER.
//
// A team of adjacent work-items takes a row, and a group has as many teams as fit. Each work-item
// sorts KEYS keys in registers. The team then merges its sorted runs in pairs: a work-item finds
// where its KEYS outputs start by a binary search (the merge path), and merges those serially.
// KEYS is odd, so that the work-items' chunks start in different banks.
//
// A row is padded with the highest key, which the stable sort leaves at the end.

ARGS

#define TILE (KEYS * GROUP)

// An odd-even transposition sort, which is stable because it exchanges only neighbours.
DEVICE void sort_own(Key* keys, u32* positions) {
    EACH(sweep, KEYS) EACH(pair, KEYS / 2) {
        const int k = 2 * pair + sweep % 2;
        const Key left = keys[k], right = keys[k + 1];
        const u32 left_position = positions[k], right_position = positions[k + 1];
        const bool swaps = right < left;
        keys[k] = swaps ? right : left;
        keys[k + 1] = swaps ? left : right;
        positions[k] = swaps ? right_position : left_position;
        positions[k + 1] = swaps ? left_position : right_position;
    }
}

// Counts how many of the first `outputs` keys of the merge of start..middle and middle..end come
// from the first run.
DEVICE int merge_path(LOCAL const Stored* tile, int start, int middle, int end, int outputs) {
    int low = max(0, outputs - (end - middle)), high = min(outputs, middle - start);
    while (low < high) {
        const int taken = (low + high) >> 1;
        if (tile[start + taken] <= tile[middle + outputs - 1 - taken]) low = taken + 1;
        else high = taken;
    }
    return low;
}

// The slot in the tile of the group's `n`th element.
DEVICE int slot_of(const Args* a, int n) {
    return n + (int)quotient(n, a->len) * (int)(a->team.len * KEYS - a->len.len);
}

// Low occupancy: 17 keys of 8 bytes need more than 64 registers, but the alternative for such rows
// is eight passes over global memory. The other forms reach 50%.
ENTRY(merge_sort) {
    // A merge reads one key past the end of a run, but does not use it.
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
    sort_own(keys, positions);

    // A run belongs to `width` work-items. The work-items that are left over form a smaller team.
    const int team_end = min(leader + team, GROUP);
    for (int width = 1;; width *= 2) {
        EACH(k, KEYS) {
            tile[id * KEYS + k] = (Stored)keys[k];
            if (CARRIES_ORDER) tile_positions[id * KEYS + k] = (u16)positions[k];
        }
        local_barrier();
        if (width >= team) break;
        const int pair = leader + (member & -2 * width), outputs = (id - pair) * KEYS, start = pair * KEYS;
        const int middle = min(pair + width, team_end) * KEYS, end = min(pair + 2 * width, team_end) * KEYS;
        const int taken = merge_path(tile, start, middle, end, outputs);
        int left = start + taken, right = middle + outputs - taken;
        Key left_key = tile[left], right_key = tile[right];
        EACH(k, KEYS) {
            const bool takes_right = right < end && (left >= middle || right_key < left_key);
            const int from = takes_right ? right : left;
            const Key next = tile[from + 1];
            keys[k] = takes_right ? right_key : left_key;
            if (CARRIES_ORDER) positions[k] = tile_positions[from];
            left += !takes_right;
            right += takes_right;
            left_key = takes_right ? left_key : next;
            right_key = takes_right ? next : right_key;
        }
        local_barrier();
    }

    for (int n = id; n < count; n += GROUP) {
        const int slot = slot_of(&a, n);
        if (a.writes_keys) ((GLOBAL Stored*)a.sorted)[first + n] = element_of(map, tile[slot]);
        if (CARRIES_ORDER) list_set(a.order, first + n, tile_positions[slot]);
    }
}
