// Applies the long runs of updates that ordered_scatter.c has listed, in their original order.
//
// Only one work-item can combine the values of a column, and on its own it would mostly wait for
// memory. So a whole group takes a panel of adjacent columns of one run, and stages LOADS * GROUP
// values at a time in shared memory. While one work-item for each column combines a stage, the
// loads of the next stage's values, and of the positions for the stage after that, are in flight.
//
// A panel has 1 << `panel_bits` columns. The groups take the runs' panels in turn.

ARGS

// The combining work-items read this many values at once from shared memory.
#define CHAIN 16

// Combines a column of `rows` staged values, which are `step` apart, into `total`.
DEVICE Word combine_stage(const OrderedUpdates* updates, Word total, LOCAL const Number* column, int step, int rows) {
    int row = 0;
    // A general kernel unrolls only the usual case, which needs no casts.
    const bool is_plain = updates->base.dtype == NUMBER && updates->values.dtype == NUMBER;
    for (; (SPECIALIZED || is_plain) && row + CHAIN <= rows; row += CHAIN) {
        EACH(k, CHAIN) {
            const Number value = column[(row + k) * step];
            total = SPECIALIZED ? updated(updates, total, value) : narrow(NUMBER, OP(widen(NUMBER, total), value));
        }
    }
    _Pragma("unroll 1") for (; row < rows; row++) total = updated(updates, total, column[row * step]);
    return total;
}

ENTRY(staged_scatter) {
    SHARED Number stage[LOADS * GROUP];
    const Args a = ARGUMENTS;
    const OrderedUpdates* const updates = &a.updates;
    const int id = (int)local_id(0), panel = 1 << a.panel_bits, own_row = id >> a.panel_bits;
    const int row_step = GROUP >> a.panel_bits, stage_rows = LOADS * row_step;
    const Index tasks = (Index)*(GLOBAL const u32*)a.long_count * a.panels.len;
    for (Index task = (Index)group_id(0); task < tasks; task += (Index)num_groups(0)) {
        const Index run = quotient(task, a.panels);
        const Index start = (Index)list_get(a.long_runs, 2 * run), end = (Index)list_get(a.long_runs, 2 * run + 1);
        const Index nth_column = (task - run * a.panels.len) * panel + (id & (panel - 1));
        const bool has_column = nth_column < updates->columns.size, combines = has_column && id < panel;
        const Offsets column = offsets_of(&updates->columns, has_column ? nth_column : 0);
        GLOBAL char* const target = target_of(updates, (Index)list_get(updates->sorted_indices, start), column);
        Word total = word_of(0, 0), values[LOADS];
        if (combines) total = load_item(target, updates->base.dtype);
        // A position is -1 if there is nothing to load.
        Index positions[LOADS];
        EACH(k, LOADS) {
            values[k] = word_of(0, 0);
            positions[k] = -1;
        }

        // The first two rounds only fill the pipeline.
        for (Index first = start - 2 * stage_rows; first < end; first += stage_rows) {
            EACH(k, LOADS) stage[k * GROUP + id] = widen(updates->values.dtype, values[k]);
            local_barrier();
            EACH(k, LOADS) if (positions[k] >= 0) values[k] = value_at(updates, positions[k], column);
            EACH(k, LOADS) {
                const Index n = first + 2 * stage_rows + k * row_step + own_row;
                positions[k] = has_column && n < end ? list_get_or_nth(updates->order, n) : -1;
            }
            if (combines && first >= start) {
                total = combine_stage(updates, total, stage + id, panel, (int)index_min(stage_rows, end - first));
            }
            local_barrier();
        }
        if (combines) store_item(target, updates->base.dtype, total);
    }
}
