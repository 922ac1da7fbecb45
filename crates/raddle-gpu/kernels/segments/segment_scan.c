// Computes running sums, products or extremes (OP) within each short segment, in order, and from its
// end if `reverse`. tasks.h says how the work is divided. axes/scan.c takes the long segments.

ARGS

#if SPECIALIZED && !INDEX_IS_32_BIT
ENTRY_FITTING(segment_scan, 768)
#else
ENTRY(segment_scan)
#endif
{
    SHARED Tile tile;
    const Args a = ARGUMENTS;
    Assignment own = own_assignment(&a.schedule);
    Windows windows = plan_windows(&tile, &a.schedule, a.window_rows, own);
    const Index step = a.reverse ? -1 : 1, first_row = a.reverse ? own.len - 1 : 0;
    Number totals[LANES];
    EACH(lane, LANES) totals[lane] = ZERO;
    bool failed = false;
    for (int nth = 0; nth < windows.count; nth++) {
        open_window(&windows, a.reverse ? windows.count - 1 - nth : nth, &a.rows, &own, &failed);
        for (Index done = 0; done < own.to - own.from; done += BATCH) {
            const Index first = a.reverse ? own.to - 1 - done : own.from + done;
            const RowBatch batch = load_batch(&windows, &a.rows, own, first, step, &failed);
            EACH_ROW(k, row, first, step) {
                EACH(lane, LANES) {
                    const Number x = value_of(&a.rows, &batch, k, lane);
                    totals[lane] = row == first_row ? x : OP(totals[lane], x);
                }
                put_row(&windows, &a.out, own, row, totals);
            }
        }
        store_window(&windows, &a.out, true);
    }
}
