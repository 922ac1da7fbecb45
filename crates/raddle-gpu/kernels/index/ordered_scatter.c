// Applies a scatter in index order, from its slots after a stable sort. A work-item takes one
// column of one slot. With `bounds` there is a run for every slot; without, each sorted position
// looks whether one starts there. With no OP, the last value wins.
// The walk `columns` has `base` and `values`; `places` locates a slot, and `sources` a position.

ARGS

DEVICE Word value_at(const Args* a, GLOBAL const char* values, Index position) {
    return load_item(values + locate(&a->sources, position).of[0], a->values.dtype);
}

ENTRY(ordered_scatter) {
    const Args a = ARGUMENTS;
    const Index run = quotient(element(0), a.width);
    if (run >= a.runs) return;
    Index slot = run, start = run, end = run + 1;
    if (a.bounds.bytes) {
        start = (Index)list_get(a.bounds, run);
        end = (Index)list_get(a.bounds, run + 1);
        if (start == end) return;
    } else {
        slot = (Index)list_get(a.slots, run);
        if (run > 0 && (Index)list_get(a.slots, run - 1) == slot) return;
        while (end < a.runs && (Index)list_get(a.slots, end) == slot) end++;
    }
    const Offsets column = locate(&a.columns, element(0) - run * a.width.len);
    GLOBAL char* const target = a.base.at + (locate(&a.places, slot).of[0] + column.of[0]);
    GLOBAL const char* const values = a.values.at + column.of[1];

#ifdef OP
    const int dtype = a.values.dtype;
    Word total = load_item(target, a.base.dtype);
    for (; start < end; start += BATCH) {
        Index positions[BATCH];
        Word batch[BATCH];
        EACH(k, BATCH) positions[k] = (Index)list_get(a.order, least(start + k, end - 1));
        EACH(k, BATCH) batch[k] = value_at(&a, values, positions[k]);
        EACH(k, BATCH) if (start + k < end) {
            const Number joined = OP(widen(dtype, cast(a.base.dtype, dtype, total)), widen(dtype, batch[k]));
            total = cast(dtype, a.base.dtype, narrow(dtype, joined));
        }
    }
    store_item(target, a.base.dtype, total);
#else
    store_item(target, a.base.dtype, value_at(&a, values, (Index)list_get(a.order, end - 1)));
#endif
}
