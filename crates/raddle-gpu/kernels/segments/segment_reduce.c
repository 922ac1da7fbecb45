// Folds the rows of each task (see tasks.h) to one row, in the order of additions that raddle_core
// defines, so that sums have the same bits as the CPU's.
//
// That order interleaves the rows over up to 8 accumulators. Either one work-item holds all
// ACCUMULATORS of them, or each member of a team holds one.
//
// The result of a piece goes to `partials`, which a later launch reduces. The result of a whole
// segment goes to `out`, at the row that `output_rows` gives, if that list is present. For a mean,
// `mean_offsets` gives the segment lengths to divide by.

ARGS

DEVICE Number combine(int fold, Number a, Number b) {
    switch (fold) {
        case SUM: return add(a, b);
        case PRODUCT: return multiply(a, b);
        case MINIMUM: return minimum(a, b);
        default: return maximum(a, b);
    }
}

// Folds the upper half of `count` accumulators into the lower half, until one is left.
DEVICE Number combine_halves(int fold, Number* accumulators, int count) {
    EACH(level, 3) EACH(k, 4 >> level) if (4 >> level < count) {
        accumulators[k] = combine(fold, accumulators[k], accumulators[k + (4 >> level)]);
    }
    return accumulators[0];
}

// Low occupancy: staged 64-bit numbers need over 64 registers for 8 accumulators and a batch.
#if STAGED
ENTRY_FITTING(segment_reduce, INDEX_IS_32_BIT ? RESIDENT_ITEMS : GROUP)
#else
ENTRY(segment_reduce)
#endif
{
    SHARED Tile tile;
    const Args a = ARGUMENTS;
    Assignment own = own_assignment(&a.schedule);
    const SegmentOperands operands = load_operands(&a.rows, own);
    const Index team = STAGED ? a.team : 1;

    Number accumulators[LANES][8], totals[LANES];
    EACH(lane, LANES) EACH(k, 8) {
        accumulators[lane][k] = a.fold == SUM ? 0 : a.fold == PRODUCT ? 1 : a.fold == MINIMUM ? HIGHEST : LOWEST;
    }
    Windows windows = plan_windows(&tile, &a.schedule, a.window_rows, own);
    bool failed = false;
    for (int nth = 0; nth < windows.count; nth++) {
        open_window(&windows, nth, &a.rows, &own, &failed);
        // A batch starts at a multiple of 8 rows, so that its entries keep their accumulators.
        for (Index first = own.from / 8 * 8 + own.member; first < own.to; first += BATCH * team) {
            const RowBatch batch = load_batch(&windows, &a.rows, own, first, team, &failed);
            EACH_ROW(k, row, first, team) EACH(lane, LANES) {
                const Number x = value_of(&a.rows, &batch, k, lane);
                const Number term = term_of(a.rows.term, x, operands.a[lane], operands.b[lane], batch.weights[k], own.position + row);
                accumulators[lane][k % ACCUMULATORS] = combine(a.fold, accumulators[lane][k % ACCUMULATORS], term);
            }
        }
    }
    flag_bad_index(a.bad_index_flag, failed);

#if STAGED
    const bool leads = own.is_active && own.member == 0;
    local_barrier();
    if (team > 1) tile.numbers[local_id(0)] = accumulators[0][0];
    local_barrier();
    EACH(k, 8) if (k > 0 && k < team && leads) accumulators[0][k] = tile.numbers[local_id(0) + k * a.rows.width];
#endif
    if (!own.is_active || own.member != 0) return;
    EACH(lane, LANES) totals[lane] = combine_halves(a.fold, accumulators[lane], ACCUMULATORS * team);

    if (own.is_piece) {
        EACH(lane, LANES) ((GLOBAL Number*)a.partials)[own.task * a.rows.width + own.column + lane] = totals[lane];
        return;
    }
    const Index target = list_get_or_nth(a.output_rows, own.segment), first = target * a.rows.width + own.column;
    if (own.len == 0) {
        const int bytes = size_of(a.out.dtype);
        EACH(lane, LANES) store_word(a.out.at + (first + lane) * bytes, bytes, word_of(a.empty[0], 0));
        return;
    }
#if !IS_INTEGER
    if (a.mean_offsets.bytes) {
        const Number len = (Number)(i64)(list_get(a.mean_offsets, target + 1) - list_get(a.mean_offsets, target));
        EACH(lane, LANES) totals[lane] /= len;
    }
#endif
    store_row(a.out, first, totals);
}
