// The updates of a scatter, after a stable sort of their flat indices. The updates of one target
// form a run in `sorted_indices`, and `order` gives each update's original position. Without an
// `order`, the values have been sorted along with the indices.
//
// The operands of `columns` are `base` and `values`. `indexed_axes` turns a flat index into an
// offset in `base`, and `value_rows` turns an original position into an offset in `values`.

typedef struct {
    TypedPointer base, values;
    IntList sorted_indices, order;
    JointLayout columns, indexed_axes, value_rows;
} OrderedUpdates;

DEVICE GLOBAL char* target_of(const OrderedUpdates* updates, Index flat_index, Offsets column) {
    return updates->base.at + (offsets_of(&updates->indexed_axes, flat_index).of[0] + column.of[0]);
}

DEVICE Word value_at(const OrderedUpdates* updates, Index position, Offsets column) {
    GLOBAL const char* const at = updates->values.at + (offsets_of(&updates->value_rows, position).of[0] + column.of[1]);
#if defined(OP) && !IS_COMPLEX
    // A general kernel does not inline load_item, and calls would keep the loads from overlapping.
    return load_word(at, size_of(updates->values.dtype));
#else
    return load_item(at, updates->values.dtype);
#endif
}

#ifdef OP
// Returns an element of the base after one update, which is computed in the dtype of the values.
DEVICE Word updated(const OrderedUpdates* updates, Word element, Number value) {
    const int dtype = updates->values.dtype, base_dtype = updates->base.dtype;
    if (dtype == base_dtype) return narrow(dtype, OP(widen(dtype, element), value));
    return cast(dtype, base_dtype, narrow(dtype, OP(widen(dtype, cast(base_dtype, dtype, element)), value)));
}
#endif
