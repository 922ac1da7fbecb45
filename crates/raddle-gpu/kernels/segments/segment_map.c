// Computes a term for each element of each segment, and stores it in `out`. tasks.h says how the
// work is divided.

ARGS

ENTRY(segment_map) {
    SHARED Tile tile;
    const Args a = ARGUMENTS;
    Assignment own = own_assignment(&a.schedule);
    const SegmentOperands operands = load_operands(&a.rows, own);
    const Index team = STAGED ? a.schedule.team : 1;
    Windows windows = plan_windows(&tile, &a.schedule, a.window_rows, own);
    bool failed = false;
    for (int nth = 0; nth < windows.count; nth++) {
        open_window(&windows, nth, &a.rows, &own, &failed);
        for (Index first = own.from + own.member; first < own.to; first += BATCH * team) {
            const RowBatch batch = load_batch(&windows, &a.rows, own, first, team, &failed);
            EACH_ROW(k, row, first, team) {
                Number terms[LANES];
                EACH(lane, LANES) {
                    const Number x = value_of(&a.rows, &batch, k, lane);
                    terms[lane] = term_of(a.rows.term, x, operands.a[lane], operands.b[lane], batch.weights[k], own.position + row);
                }
                put_row(&windows, &a.out, own, row, terms);
            }
        }
        store_window(&windows, &a.out, true);
    }
    flag_bad_index(a.bad_index_flag, failed);
}
