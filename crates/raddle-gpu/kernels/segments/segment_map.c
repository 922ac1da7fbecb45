// Stores the term of each row, at its place.

ARGS

ENTRY(segment_map) {
    const Args a = ARGUMENTS;
    const Share share = own_share(&a.schedule);
    const Operands operands = load_operands(&a.rows, share);
    const Index team = a.schedule.team;
    bool failed = false;
    for (Index first = share.turn; first < share.len; first += BATCH * team) {
        const Batch batch = load_batch(&a.rows, share, first, team, &failed);
        EACH_ROW(k, row, first, team) {
            Number terms[LANES];
            EACH(lane, LANES) {
                const Number x = value_of(&a.rows, &batch, k, lane);
                terms[lane] = term_of(a.rows.term, x, operands.a[lane], operands.b[lane], batch.weights[k], share.position + row);
            }
            store_row(a.out, look_up(a.places, share.start + row) * a.rows.width + share.column, terms);
        }
    }
    report(a.record, failed);
}
