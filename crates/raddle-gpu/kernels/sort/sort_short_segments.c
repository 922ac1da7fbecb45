// Sorts the segments of at most PIECE_ROWS rows, stably. It writes their elements to `out`, or their
// positions if `gives_positions`.
//
// A work-item takes an element, and finds its place by counting the keys of its segment that sort
// before it. That needs no barrier between steps, and the load is even however short the segments
// are. A group keeps the keys of its rows in shared memory, with the PIECE_ROWS on either side.

ARGS

#define SPAN (ITEMS * GROUP)

ENTRY(sort_short_segments) {
    SHARED Key tile[SPAN + 2 * PIECE_ROWS];
    // The segments of the group's first and last rows.
    SHARED Index ends[2];
    const Args a = ARGUMENTS;
    const KeyMap map = key_map(a.key_order);
    const int id = (int)local_id(0);
    const Index first = (Index)group_id(0) * SPAN, end = first + index_min(SPAN, a.size - first);
    const Index tile_start = first - index_min(first, PIECE_ROWS);
    const int tile_len = (int)(end - tile_start + index_min(a.size - end, PIECE_ROWS));
    if (id < 2) ends[id] = count_below(a.offsets, a.count, id == 0 ? first + 1 : end) - 1;
    for (int n = id; n < tile_len; n += GROUP) tile[n] = key_of(map, ((GLOBAL const Stored*)a.values)[tile_start + n]);
    local_barrier();

    for (Index row = first + id; row < end; row += GROUP) {
        Index segment = ends[0];
        for (Index left = ends[1] - segment + 1; left > 1; left -= left / 2) {
            if ((Index)list_get(a.offsets, segment + left / 2) <= row) segment += left / 2;
        }
        const Index start = (Index)list_get(a.offsets, segment), len = (Index)list_get(a.offsets, segment + 1) - start;
        if (len > PIECE_ROWS) continue;
        LOCAL const Key* const keys = tile + (start - tile_start);
        const int position = (int)(row - start);
        const Key own = keys[position];
        int place = 0;
        for (int n = 0; n < (int)len; n++) {
            const Key other = keys[n];
            place += (other < own) | ((other == own) & (n < position));
        }
        if (a.gives_positions) ((GLOBAL i64*)a.out)[start + place] = position;
        else ((GLOBAL Stored*)a.out)[start + place] = element_of(map, own);
    }
}
