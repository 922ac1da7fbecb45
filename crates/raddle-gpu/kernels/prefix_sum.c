// Writes the running sums of a vector of integers (see spans.h) to `sums`, after `zeros` leading
// zeros, which are one or none.

ARGS

ENTRY(prefix_sum) {
    SHARED COUNT tile[PADDED(SPAN_TILE)];
    SHARED COUNT scratch[SUM_SCRATCH];
    const Args a = ARGUMENTS;
    if (global_id(0) < a.zeros) list_set(a.sums, 0, 0);
    COUNT before = sum_before_span(&a.spans, scratch);
    for (Index first = span_start(&a.spans); first < span_end(&a.spans); first += SPAN_TILE) {
        load_tile(&a.spans, first, tile);
        scan_tile(before, tile, scratch);
        EACH(k, CHUNK) {
            const int nth = k * GROUP + (int)local_id(0);
            if (first + nth < a.spans.count) list_set(a.sums, a.zeros + first + nth, tile[PADDED(nth)]);
        }
        before = tile[PADDED(SPAN_TILE - 1)];
        local_barrier();
    }
}
