// Running sums of a vector of integers, in the type COUNT. Each group takes one span of the vector,
// and works through it in tiles. An earlier launch has written the total of each span.

#define SPAN_TILE (CHUNK * GROUP)

// One padding entry after each work-item's chunk avoids bank conflicts in shared memory.
#define PADDED(n) ((n) + (n) / CHUNK)

// `span` is a multiple of SPAN_TILE. `totals` is absent if there is one span.
typedef struct {
    TypedPointer values;
    Index stride, count, span;
    IntList totals;
} Spans;

DEVICE Index span_start(const Spans* spans) { return (Index)group_id(0) * spans->span; }

DEVICE Index span_end(const Spans* spans) {
    return span_start(spans) + index_min(spans->span, spans->count - span_start(spans));
}

// Loads elements `first + k * GROUP + id` of the vector. Those past its end are zero.
DEVICE void load_chunk(const Spans* spans, Index first, COUNT* chunk) {
    const int dtype = spans->values.dtype;
    u64 loaded[CHUNK];
    EACH(k, CHUNK) {
        const Index n = first + k * GROUP + (Index)local_id(0);
        loaded[k] = n < spans->count ? load_word(spans->values.at + n * spans->stride, size_of(dtype)).x : 0;
    }
    EACH(k, CHUNK) chunk[k] = (COUNT)integer_of(dtype, loaded[k]);
}

// The functions below have barriers, so every work-item must call them. Each ends with a barrier.

DEVICE COUNT sum_before_span(const Spans* spans, LOCAL COUNT* scratch) {
    COUNT own = 0;
    for (Index nth = (Index)local_id(0); nth < (Index)group_id(0); nth += GROUP) own += (COUNT)list_get(spans->totals, nth);
    const COUNT total = group_sum(own, scratch).total;
    local_barrier();
    return total;
}

DEVICE void load_tile(const Spans* spans, Index first, LOCAL COUNT* tile) {
    COUNT chunk[CHUNK];
    load_chunk(spans, first, chunk);
    EACH(k, CHUNK) tile[PADDED(k * GROUP + (int)local_id(0))] = chunk[k];
    local_barrier();
}

// Adds `before` and all earlier elements of the tile to each element.
DEVICE void scan_tile(COUNT before, LOCAL COUNT* tile, LOCAL COUNT* scratch) {
    LOCAL COUNT* const chunk = tile + PADDED((int)local_id(0) * CHUNK);
    COUNT sums[CHUNK], own = 0;
    EACH(k, CHUNK) sums[k] = own += chunk[k];
    before += group_sum(own, scratch).before;
    EACH(k, CHUNK) chunk[k] = before + sums[k];
    local_barrier();
}
