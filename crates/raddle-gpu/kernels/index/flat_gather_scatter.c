// Gathers or scatters through flat indices that are already checked, in no particular order. GATHER
// copies from `base` to `dense`, and ASSIGN the other way. The other actions update integers in
// `base` with atomics. If `last_writes` is given, only the last write to each target is stored.
//
// Each work-item moves ITEMS words of `bytes` bytes. The operands of `layout` are `base`, `dense`
// and the position in `flat_indices`. `indexed_axes` turns a flat index into an offset in `base`.

// In the order of `Action` in flat_gather_scatter.rs.
enum { GATHER, ASSIGN, ADD, SUBTRACT, MINIMUM, MAXIMUM };

ARGS

#define ATOMIC_UPDATE(prefix, Signed, Bits)                                                        \
    if (action == ADD) prefix##add((GLOBAL Bits*)at, (Bits)value);                                 \
    else if (action == SUBTRACT) prefix##add((GLOBAL Bits*)at, (Bits)(0 - value));                 \
    else if (action == MINIMUM && is_signed_dtype) prefix##min((GLOBAL Signed*)at, (Signed)value); \
    else if (action == MINIMUM) prefix##min((GLOBAL Bits*)at, (Bits)value);                        \
    else if (is_signed_dtype) prefix##max((GLOBAL Signed*)at, (Signed)value);                      \
    else prefix##max((GLOBAL Bits*)at, (Bits)value);

DEVICE void update_atomically(int action, bool is_signed_dtype, int bytes, GLOBAL char* at, u64 value) {
    if (bytes == 4) {
        ATOMIC_UPDATE(atomic_, i32, u32)
#if HAS_ATOMICS_64
    } else {
        ATOMIC_UPDATE(atom_, i64, u64)
#endif
    }
}

ENTRY(flat_gather_scatter) {
    const Args a = ARGUMENTS;
    Offsets at[ITEMS];
    Index flat_indices[ITEMS], last_writes[ITEMS];
    Word words[ITEMS];
    EACH(item, ITEMS) {
        at[item] = offsets_of(&a.layout, index_min(element_index(item), a.layout.size - 1));
        flat_indices[item] = (Index)list_get(a.flat_indices, at[item].of[2]);
    }
    EACH(item, ITEMS) {
        at[item].of[0] += offsets_of(&a.indexed_axes, flat_indices[item]).of[0];
        words[item] = load_word(a.action == GATHER ? a.base + at[item].of[0] : a.dense + at[item].of[1], a.bytes);
        last_writes[item] = a.last_writes.bytes ? (Index)list_get(a.last_writes, flat_indices[item]) : at[item].of[2];
    }
    EACH(item, ITEMS) if (element_index(item) < a.layout.size && last_writes[item] == at[item].of[2]) {
        if (a.action > ASSIGN) update_atomically(a.action, a.is_signed_dtype, a.bytes, a.base + at[item].of[0], words[item].x);
        else store_word(a.action == GATHER ? a.dense + at[item].of[1] : a.base + at[item].of[0], a.bytes, words[item]);
    }
}
