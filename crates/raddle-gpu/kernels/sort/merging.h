// A stable merge sort in shared memory, by a team of adjacent work-items.
//
// Each work-item sorts KEYS keys in registers. The team then merges its sorted runs in pairs: a
// work-item finds where its KEYS outputs start by a binary search (the merge path), and merges those
// serially. KEYS is odd, so that the work-items' chunks start in different banks. The keys' positions
// move with them if CARRIES_ORDER.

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

// Computes this work-item's part of the merge of two runs. A run belongs to `width` work-items, and
// the first starts with work-item `pair`.
DEVICE void merge_own(LOCAL const Stored* tile, LOCAL const u16* tile_positions, Key* keys, u32* positions, int pair, int width, int team_end) {
    const int outputs = ((int)local_id(0) - pair) * KEYS, start = pair * KEYS;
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
}

// Sorts the keys of the `team` work-items from `leader` on, into their chunks of the tile. A merge
// reads one key past the end of a run, but does not use it, so the tile has TILE + 1 entries. Every
// work-item of the group must call this with the same `team`.
DEVICE void sort_in_team(LOCAL Stored* tile, LOCAL u16* tile_positions, Key* keys, u32* positions, int leader, int team, bool is_active) {
    const int id = (int)local_id(0), member = id - leader;
    if (is_active) sort_own(keys, positions);

    // The work-items that are left over form a smaller team.
    const int team_end = min(leader + team, GROUP);
    for (int width = 1;; width *= 2) {
        if (is_active) EACH(k, KEYS) {
            tile[id * KEYS + k] = (Stored)keys[k];
            if (CARRIES_ORDER) tile_positions[id * KEYS + k] = (u16)positions[k];
        }
        local_barrier();
        if (width >= team) break;
        if (is_active) merge_own(tile, tile_positions, keys, positions, leader + (member & -2 * width), width, team_end);
        local_barrier();
    }
}
