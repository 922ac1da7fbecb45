// Computes the softmax of each column of each segment. tasks.h says how the work is divided.
//
// A short segment takes three passes, for the maximum, the sum and the result, and only the first
// should miss the cache. For a long segment, earlier launches have computed the maximum and the
// sum, which each piece gets as its operands `a` and `b`.
//
// Low occupancy: the float64 exponential needs many registers, and limits the speed anyway.

enum { FIND_MAXIMA, FIND_SUMS, FIND_RESULTS };

ARGS

ENTRY(segment_softmax) {
    SHARED Tile tile;
    const Args a = ARGUMENTS;
    Assignment own = own_assignment(&a.schedule);
    Number maxima[LANES], sums[LANES];
    EACH(lane, LANES) {
        maxima[lane] = LOWEST;
        sums[lane] = 0;
    }
    if (own.is_piece) {
        const SegmentOperands operands = load_operands(&a.rows, own);
        EACH(lane, LANES) {
            maxima[lane] = operands.a[lane];
            sums[lane] = operands.b[lane];
        }
    }
    Windows windows = plan_windows(&tile, &a.schedule, a.window_rows, own);
    bool failed = false;
    for (int pass = FIND_MAXIMA; pass <= FIND_RESULTS; pass++) {
        Number scales[LANES];
        EACH(lane, LANES) scales[lane] = pass == FIND_RESULTS ? 1 / sums[lane] : 0;
        for (int nth = 0; nth < windows.count; nth++) {
            open_window(&windows, nth, &a.rows, &own, &failed);
            if (own.is_piece && pass != FIND_RESULTS) own.to = 0;
            for (Index first = own.from; first < own.to; first += BATCH) {
                const RowBatch batch = load_batch(&windows, &a.rows, own, first, 1, &failed);
                EACH_ROW(k, row, first, 1) {
                    Number terms[LANES];
                    EACH(lane, LANES) {
                        const Number x = value_of(&a.rows, &batch, k, lane);
                        // fmax ignores a NaN, but the NaN still reaches the sum, and so the result.
                        if (pass == FIND_MAXIMA) maxima[lane] = fmax(maxima[lane], x);
                        const Number power_of_e = pass == FIND_MAXIMA ? 0 : exp(x - maxima[lane]);
                        if (pass == FIND_SUMS) sums[lane] += power_of_e;
                        terms[lane] = power_of_e * scales[lane];
                    }
                    if (pass == FIND_RESULTS) put_row(&windows, &a.out, own, row, terms);
                }
            }
            store_window(&windows, &a.out, pass == FIND_RESULTS);
        }
    }
    flag_bad_index(a.bad_index_flag, failed);
}
