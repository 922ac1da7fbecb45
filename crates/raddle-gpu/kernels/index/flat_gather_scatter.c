// Gathers or scatters through flat indices that are already checked, in no particular order. GATHER
// copies from `base` to `dense`, and ASSIGN the other way. If `last_writes` or `is_last` is given,
// only the last write to each target is stored.
//
// Each work-item moves ITEMS words of `bytes` bytes. The operands of `layout` are `base`, `dense`
// and the position in `flat_indices`. `indexed_axes` turns a flat index into an offset in `base`.

// In the order of `Action` in flat_gather_scatter.rs.
enum { GATHER, ASSIGN };

ARGS

ENTRY(flat_gather_scatter) {
    const Args a = ARGUMENTS;
    Offsets at[ITEMS];
    Index flat_indices[ITEMS];
    bool is_stored[ITEMS];
    Word words[ITEMS];
    EACH(item, ITEMS) {
        at[item] = offsets_of(&a.layout, index_min(element_index(item), a.layout.size - 1));
        flat_indices[item] = (Index)list_get(a.flat_indices, at[item].of[2]);
    }
    EACH(item, ITEMS) {
        at[item].of[0] += offsets_of(&a.indexed_axes, flat_indices[item]).of[0];
        words[item] = load_word(a.action == GATHER ? a.base + at[item].of[0] : a.dense + at[item].of[1], a.bytes);
        is_stored[item] = a.last_writes.bytes ? (Index)list_get(a.last_writes, flat_indices[item]) == at[item].of[2]
                                              : !a.has_is_last || a.is_last[at[item].of[2]];
    }
    EACH(item, ITEMS) if (element_index(item) < a.layout.size && is_stored[item]) {
        store_word(a.action == GATHER ? a.dense + at[item].of[1] : a.base + at[item].of[0], a.bytes, words[item]);
    }
}
