// Computes the softmax of each column of each segment. Rows are stored as in segment_map.c, and
// tasks.h says how the work is divided.
//
// A short segment is read three times, for the maximum, the sum and the result, and only the first
// read should miss the cache. For a long segment, earlier launches have computed the maximum and
// the sum, which each piece gets as its operands `a` and `b`.

ARGS

ENTRY(segment_softmax) {
    const Args a = ARGUMENTS;
    const Assignment own = own_assignment(&a.schedule);
    Number maxima[LANES], sums[LANES];
    bool failed = false;
    if (own.is_piece) {
        const SegmentOperands operands = load_operands(&a.rows, own);
        EACH(lane, LANES) {
            maxima[lane] = operands.a[lane];
            sums[lane] = operands.b[lane];
        }
    } else {
        EACH(lane, LANES) {
            maxima[lane] = LOWEST;
            sums[lane] = 0;
        }
        for (Index first = 0; first < own.len; first += BATCH) {
            const RowBatch batch = load_batch(&a.rows, own, first, 1, &failed);
            // fmax ignores a NaN, but the NaN still reaches the sum, and so the result.
            EACH_ROW(k, row, first, 1) EACH(lane, LANES) maxima[lane] = fmax(maxima[lane], value_of(&a.rows, &batch, k, lane));
        }
        for (Index first = 0; first < own.len; first += BATCH) {
            const RowBatch batch = load_batch(&a.rows, own, first, 1, &failed);
            EACH_ROW(k, row, first, 1) EACH(lane, LANES) sums[lane] += exp(value_of(&a.rows, &batch, k, lane) - maxima[lane]);
        }
    }
    Number scales[LANES];
    EACH(lane, LANES) scales[lane] = 1 / sums[lane];
    for (Index first = 0; first < own.len; first += BATCH) {
        const RowBatch batch = load_batch(&a.rows, own, first, 1, &failed);
        EACH_ROW(k, row, first, 1) {
            Number terms[LANES];
            EACH(lane, LANES) terms[lane] = exp(value_of(&a.rows, &batch, k, lane) - maxima[lane]) * scales[lane];
            store_row(a.out, list_get_or_nth(a.output_rows, own.start + row) * a.rows.width + own.column, terms);
        }
    }
    flag_bad_index(a.bad_index_flag, failed);
}
