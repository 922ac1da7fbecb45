// Writes the total of each span of a vector of integers (see spans.h).

ARGS

ENTRY(span_totals) {
    SHARED COUNT scratch[SUM_SCRATCH];
    const Args a = ARGUMENTS;
    COUNT own = 0;
    for (Index first = span_start(&a.spans); first < span_end(&a.spans); first += SPAN_TILE) {
        COUNT chunk[CHUNK];
        load_chunk(&a.spans, first, chunk);
        EACH(k, CHUNK) own += chunk[k];
    }
    const COUNT total = group_sum(own, scratch).total;
    if (local_id(0) == 0) list_set(a.spans.totals, (Index)group_id(0), total);
}
