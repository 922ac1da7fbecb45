// Folds each job to one row, in raddle_core's order of additions. The accumulators that take turns
// are either one work-item's OWN, or one each in a team. A piece goes to `partials`. A segment goes
// to its row of `out` by `targets`, where `totals` has the offsets that its mean is taken by.

ARGS

DEVICE Number join(int fold, Number a, Number b) {
    switch (fold) {
        case SUM: return add(a, b);
        case PRODUCT: return multiply(a, b);
        case LEAST: return minimum(a, b);
        default: return maximum(a, b);
    }
}

DEVICE Number join_halves(int fold, Number* turns, int count) {
    EACH(level, 3) EACH(k, 4 >> level) if (4 >> level < count) {
        turns[k] = join(fold, turns[k], turns[k + (4 >> level)]);
    }
    return turns[0];
}

ENTRY(segment_reduce) {
#if IN_TEAMS
    SHARED Number of_teams[GROUP];
#endif
    const Args a = ARGUMENTS;
    const Share share = own_share(&a.schedule);
    const Operands operands = load_operands(&a.rows, share);
    const Index team = a.schedule.team;

    Number turns[LANES][8], totals[LANES];
    EACH(lane, LANES) EACH(k, 8) {
        turns[lane][k] = a.fold == SUM ? 0 : a.fold == PRODUCT ? 1 : a.fold == LEAST ? HIGHEST : LOWEST;
    }
    bool failed = false;
    for (Index first = share.turn; first < share.len; first += BATCH * team) {
        const Batch batch = load_batch(&a.rows, share, first, team, &failed);
        EACH_ROW(k, row, first, team) EACH(lane, LANES) {
            const Number x = value_of(&a.rows, &batch, k, lane);
            const Number term = term_of(a.rows.term, x, operands.a[lane], operands.b[lane], batch.weights[k], share.position + row);
            turns[lane][k % OWN] = join(a.fold, turns[lane][k % OWN], term);
        }
    }
    report(a.record, failed);

#if IN_TEAMS
    of_teams[local_id(0)] = turns[0][0];
    local_barrier();
    EACH(k, 8) if (share.turn == 0 && k < team) turns[0][k] = of_teams[local_id(0) + k * a.rows.width];
#endif
    if (!share.is_active || share.turn != 0) return;
    EACH(lane, LANES) totals[lane] = join_halves(a.fold, turns[lane], OWN * team);

    if (share.is_piece) {
        EACH(lane, LANES) ((GLOBAL Number*)a.partials)[share.job * a.rows.width + share.column + lane] = totals[lane];
        return;
    }
    const Index target = look_up(a.targets, share.segment), first = target * a.rows.width + share.column;
    if (share.len == 0) {
        const int bytes = size_of(a.out.dtype);
        EACH(lane, LANES) store_word(a.out.at + (first + lane) * bytes, bytes, word_of(a.empty[0], 0));
        return;
    }
#if !IS_INTEGER
    if (a.totals.bytes) {
        const Number len = (Number)(i64)(list_get(a.totals, target + 1) - list_get(a.totals, target));
        EACH(lane, LANES) totals[lane] /= len;
    }
#endif
    store_row(a.out, first, totals);
}
