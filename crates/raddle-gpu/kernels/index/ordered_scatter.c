// Applies a scatter's updates to each target in their original order, so that float results match
// the CPU's. It combines with OP if that is defined, and otherwise stores the last value.
//
// The flat indices have been sorted stably, so the updates of one target form a run in
// `sorted_indices`, and `order` gives each update's original position. One work-item takes one
// column of one run. If `run_offsets` is given, it has a run for every target, which may be empty.
// Otherwise work-items are launched for every sorted position, and only those at the start of a run
// go on.
//
// The operands of `columns` are `base` and `values`. `indexed_axes` turns a flat index into an
// offset in `base`, and `value_rows` turns an original position into an offset in `values`.

ARGS

DEVICE Word value_at(const Args* a, GLOBAL const char* values, Index position) {
    return load_item(values + offsets_of(&a->value_rows, position).of[0], a->values.dtype);
}

ENTRY(ordered_scatter) {
    const Args a = ARGUMENTS;
    const Index run = quotient(element_index(0), a.width);
    if (run >= a.run_count) return;
    Index flat = run, start = run, end = run + 1;
    if (a.run_offsets.bytes) {
        start = (Index)list_get(a.run_offsets, run);
        end = (Index)list_get(a.run_offsets, run + 1);
        if (start == end) return;
    } else {
        flat = (Index)list_get(a.sorted_indices, run);
        if (run > 0 && (Index)list_get(a.sorted_indices, run - 1) == flat) return;
        while (end < a.run_count && (Index)list_get(a.sorted_indices, end) == flat) end++;
    }
    const Offsets column = offsets_of(&a.columns, element_index(0) - run * a.width.len);
    GLOBAL char* const target = a.base.at + (offsets_of(&a.indexed_axes, flat).of[0] + column.of[0]);
    GLOBAL const char* const values = a.values.at + column.of[1];

#ifdef OP
    const int dtype = a.values.dtype;
    Word total = load_item(target, a.base.dtype);
    for (; start < end; start += BATCH) {
        Index positions[BATCH];
        Word batch[BATCH];
        EACH(k, BATCH) positions[k] = (Index)list_get(a.order, index_min(start + k, end - 1));
        EACH(k, BATCH) batch[k] = value_at(&a, values, positions[k]);
        EACH(k, BATCH) if (start + k < end) {
            const Number combined = OP(widen(dtype, cast(a.base.dtype, dtype, total)), widen(dtype, batch[k]));
            total = cast(dtype, a.base.dtype, narrow(dtype, combined));
        }
    }
    store_item(target, a.base.dtype, total);
#else
    store_item(target, a.base.dtype, value_at(&a, values, (Index)list_get(a.order, end - 1)));
#endif
}
