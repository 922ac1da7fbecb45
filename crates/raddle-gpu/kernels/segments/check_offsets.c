// Turns boundaries into int64 `offsets`, and summarizes each span of segments (see spans.h). The
// spans' values are the `given` lengths, or all `given` offsets but the first.
//
// The summary describes the very values that the group has stored, so it holds even if the user
// changes the boundaries meanwhile. The host checks that adjacent spans agree.
//
// `results` gets a copy of the `report_len` numbers of `report`, and then the summaries.
//
// Low occupancy: a launch has at most GROUP groups, which is about two for each processor.

// In the order of `Source` in check_offsets.rs.
enum { LENGTHS, OFFSETS, OFFSETS_IN_PLACE };

ARGS

ENTRY(check_offsets) {
    SHARED u64 tile[PADDED(SPAN_TILE)];
    SHARED u64 scratch[SUM_SCRATCH];
    SHARED u32 group_flags;
    const Args a = ARGUMENTS;
    const int id = (int)local_id(0), dtype = a.spans.values.dtype;
    const Index first = span_start(&a.spans), end = span_end(&a.spans);
    GLOBAL i64* const offsets = (GLOBAL i64*)a.offsets;
    GLOBAL SpanSummary* const summary = (GLOBAL SpanSummary*)((GLOBAL i64*)a.results + a.report_len) + group_id(0);
    if (id == 0) group_flags = 0;
    if (global_id(0) < a.report_len) ((GLOBAL i64*)a.results)[id] = list_get(a.report, id);

    // For offsets, only the first work-item's value is used.
    const i64 start = a.source == LENGTHS
        ? (i64)sum_before_span(&a.spans, scratch)
        : integer_of(dtype, load_word(a.given + first * a.spans.stride, size_of(dtype)).x);
    if (global_id(0) == 0 && a.source != OFFSETS_IN_PLACE) offsets[0] = start;
    local_barrier();

    i64 before = start;
    u32 flags = 0;
    for (Index tile_start = first; tile_start < end; tile_start += SPAN_TILE) {
        const int count = (int)index_min(SPAN_TILE, end - tile_start);
        load_tile(&a.spans, tile_start, tile);
        if (a.source == LENGTHS) scan_tile(before, tile, scratch);
        EACH(k, CHUNK) if (k * GROUP + id < count) {
            const int nth = k * GROUP + id;
            const i64 from = nth == 0 ? before : (i64)tile[PADDED(nth - 1)], to = tile[PADDED(nth)];
            flags |= to < from ? DECREASES : to == from ? HAS_EMPTY : (u64)to - (u64)from > PIECE_ROWS ? HAS_LONG : 0;
            if (a.source != OFFSETS_IN_PLACE) offsets[tile_start + nth + 1] = to;
        }
        before = tile[PADDED(count - 1)];
        local_barrier();
    }
    if (flags) atomic_or(&group_flags, flags);
    local_barrier();
    flags = group_flags;
    if (id == 0) {
        summary->start = start;
        summary->end = before;
        summary->flags = flags;
        EACH(level, LEVELS) summary->levels[level].long_segments = summary->levels[level].pieces = 0;
    }

    bool has_long = (flags & HAS_LONG) != 0;
    for (int level = 0; level < LEVELS && has_long; level++) {
        u64 long_segments = 0, pieces = 0;
        for (Index n = first + id; n < end; n += GROUP) {
            // The span's first offset is written by the group before.
            u64 len = (u64)offsets[n + 1] - (u64)(n == first ? start : offsets[n]);
            for (int below = 0; below <= level; below++) len = pieces_if_long(len);
            long_segments += len != 0;
            pieces += len;
        }
        long_segments = group_sum(long_segments, scratch).total;
        local_barrier();
        pieces = group_sum(pieces, scratch).total;
        local_barrier();
        if (id == 0) {
            summary->levels[level].long_segments = long_segments;
            summary->levels[level].pieces = pieces;
        }
        has_long = long_segments != 0;
    }
}
