// Computes a term for each element of each segment, and stores it in `out`. Row r goes to row
// `output_rows[r]`, or to row r if that list is absent. tasks.h says how the work is divided.

ARGS

ENTRY(segment_map) {
    const Args a = ARGUMENTS;
    const Assignment own = own_assignment(&a.schedule);
    const SegmentOperands operands = load_operands(&a.rows, own);
    const Index team = a.schedule.team;
    bool failed = false;
    for (Index first = own.member; first < own.len; first += BATCH * team) {
        const RowBatch batch = load_batch(&a.rows, own, first, team, &failed);
        EACH_ROW(k, row, first, team) {
            Number terms[LANES];
            EACH(lane, LANES) {
                const Number x = value_of(&a.rows, &batch, k, lane);
                terms[lane] = term_of(a.rows.term, x, operands.a[lane], operands.b[lane], batch.weights[k], own.position + row);
            }
            store_row(a.out, list_get_or_nth(a.output_rows, own.start + row) * a.rows.width + own.column, terms);
        }
    }
    flag_bad_index(a.bad_index_flag, failed);
}
