// Sorts the segments that `long_ids` lists, except those that do not fit in a tile. It writes their
// elements to `out`, or their positions if CARRIES_ORDER.
//
// A group takes one segment, and as many of its work-items as that needs form the team of merging.h.
// The segment is padded with the highest key, which the stable sort leaves at the end.

ARGS

ENTRY(sort_long_segments) {
    SHARED Stored tile[TILE + 1];
    SHARED u16 tile_positions[CARRIES_ORDER ? TILE : 1];
    const Args a = ARGUMENTS;
    const KeyMap map = key_map(a.key_order);
    const Index segment = (Index)list_get(a.long_ids, (Index)group_id(0));
    const Index start = (Index)list_get(a.offsets, segment), rows = (Index)list_get(a.offsets, segment + 1) - start;
    const int id = (int)local_id(0), len = rows > TILE ? 0 : (int)rows, team = (len + KEYS - 1) / KEYS;
    Key keys[KEYS];
    u32 positions[KEYS];

    for (int n = id; n <= team * KEYS; n += GROUP) {
        tile[n] = (Stored)(n < len ? key_of(map, ((GLOBAL const Stored*)a.values)[start + n]) : map.all);
    }
    local_barrier();
    EACH(k, KEYS) {
        positions[k] = id * KEYS + k;
        keys[k] = id < team ? tile[id * KEYS + k] : 0;
    }
    sort_in_team(tile, tile_positions, keys, positions, 0, team, id < team);

    for (int n = id; n < len; n += GROUP) {
        if (CARRIES_ORDER) ((GLOBAL i64*)a.out)[start + n] = tile_positions[n];
        else ((GLOBAL Stored*)a.out)[start + n] = element_of(map, tile[n]);
    }
}
