// A short segment is read three times, from the cache after the first. A piece of a long one gets
// its segment's maximum and sum as the operands.

ARGS

ENTRY(segment_softmax) {
    const Args a = ARGUMENTS;
    const Share share = own_share(&a.schedule);
    Number maxima[LANES], sums[LANES];
    bool failed = false;
    if (share.is_piece) {
        const Operands operands = load_operands(&a.rows, share);
        EACH(lane, LANES) {
            maxima[lane] = operands.a[lane];
            sums[lane] = operands.b[lane];
        }
    } else {
        EACH(lane, LANES) {
            maxima[lane] = LOWEST;
            sums[lane] = 0;
        }
        for (Index first = 0; first < share.len; first += BATCH) {
            const Batch batch = load_batch(&a.rows, share, first, 1, &failed);
            // A NaN that this passes over still reaches the sum.
            EACH_ROW(k, row, first, 1) EACH(lane, LANES) maxima[lane] = fmax(maxima[lane], value_of(&a.rows, &batch, k, lane));
        }
        for (Index first = 0; first < share.len; first += BATCH) {
            const Batch batch = load_batch(&a.rows, share, first, 1, &failed);
            EACH_ROW(k, row, first, 1) EACH(lane, LANES) sums[lane] += exp(value_of(&a.rows, &batch, k, lane) - maxima[lane]);
        }
    }
    Number scales[LANES];
    EACH(lane, LANES) scales[lane] = 1 / sums[lane];
    for (Index first = 0; first < share.len; first += BATCH) {
        const Batch batch = load_batch(&a.rows, share, first, 1, &failed);
        EACH_ROW(k, row, first, 1) {
            Number terms[LANES];
            EACH(lane, LANES) terms[lane] = exp(value_of(&a.rows, &batch, k, lane) - maxima[lane]) * scales[lane];
            store_row(a.out, look_up(a.places, share.start + row) * a.rows.width + share.column, terms);
        }
    }
    report(a.record, failed);
}
