// Applies a scatter's updates to each target in their original order (see ordered_updates.h), so
// that float results match the CPU's. It combines with OP if that is defined, and otherwise stores
// the last value.
//
// One work-item takes one column of one run. If `run_offsets` is given, it has a run for every
// target, which may be empty. Otherwise work-items are launched for every sorted position, and only
// those at the start of a run go on.
//
// A run of more than `longest` updates is left to staged_scatter.c. Its start and end are appended
// to `long_runs`, in no particular order, and `long_count` counts such runs.

ARGS

// Finds the end of the run that starts at `start`, by doubling steps and then a binary search.
DEVICE Index run_end(IntList sorted, Index count, Index start, u64 flat_index) {
    Index last = start, step = 1;
    while (step < count - last && list_get(sorted, last + step) == flat_index) {
        last += step;
        step *= 2;
    }
    while ((step /= 2) > 0) {
        if (step < count - last && list_get(sorted, last + step) == flat_index) last += step;
    }
    return last + 1;
}

ENTRY(ordered_scatter) {
    const Args a = ARGUMENTS;
    const OrderedUpdates* const updates = &a.updates;
    const Index run = quotient(element_index(0), a.width), nth_column = element_index(0) - run * a.width.len;
    if (run >= a.run_count) return;
    Index flat_index = run, start = run, end;
    if (a.run_offsets.bytes) {
        start = (Index)list_get(a.run_offsets, run);
        end = (Index)list_get(a.run_offsets, run + 1);
        if (start == end) return;
    } else {
        flat_index = (Index)list_get(updates->sorted_indices, run);
        if (run > 0 && (Index)list_get(updates->sorted_indices, run - 1) == flat_index) return;
        end = run_end(updates->sorted_indices, a.run_count, start, flat_index);
    }
    const Offsets column = offsets_of(&updates->columns, nth_column);
    GLOBAL char* const target = target_of(updates, flat_index, column);

#ifdef OP
    if (end - start > a.longest) {
        if (nth_column > 0) return;
        const Index nth = (Index)atomic_add((GLOBAL u32*)a.long_count, 1u);
        list_set(a.long_runs, 2 * nth, start);
        list_set(a.long_runs, 2 * nth + 1, end);
        return;
    }
    Word total = load_item(target, updates->base.dtype);
    for (; start < end; start += BATCH) {
        Index positions[BATCH];
        Word batch[BATCH];
        EACH(k, BATCH) positions[k] = start + k < end ? list_get_or_nth(updates->order, start + k) : 0;
        EACH(k, BATCH) batch[k] = start + k < end ? value_at(updates, positions[k], column) : word_of(0, 0);
        EACH(k, BATCH) if (start + k < end) total = updated(updates, total, widen(updates->values.dtype, batch[k]));
    }
    store_item(target, updates->base.dtype, total);
#else
    store_item(target, updates->base.dtype, value_at(updates, list_get_or_nth(updates->order, end - 1), column));
#endif
}
