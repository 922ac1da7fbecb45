// Gathers from `base`, which must not be empty, through AXES index arrays (one or two), and checks
// the indices in the same pass.
//
// Each work-item moves ITEMS words of `bytes` bytes. The operands of `layout` are `base`, `out` and
// the index arrays. The base's strides there are 0 along the indexed axes.

ARGS

ENTRY(gather) {
    const Args a = ARGUMENTS;
    // Each stage is done for all ITEMS words before the next, so that their loads overlap.
    Offsets at[ITEMS];
    u64 indices[ITEMS][AXES];
    EACH(item, ITEMS) {
        at[item] = offsets_of(&a.layout, index_min(element_index(item), a.layout.size - 1));
        EACH(k, AXES) indices[item][k] = load_index(a.axes[k], at[item].of[2 + k]);
    }
    Word words[ITEMS];
    bool failed = false;
    EACH(item, ITEMS) {
        Index offset = at[item].of[0];
        EACH(k, AXES) offset += resolve_index(a.axes[k], indices[item][k], a.mode, &failed) * a.axes[k].stride;
        words[item] = load_word(a.base + offset, a.bytes);
    }
    EACH(item, ITEMS) if (element_index(item) < a.layout.size) {
        store_word(a.out + at[item].of[1], a.bytes, words[item]);
    }
    flag_bad_index(a.bad_index_flag, failed);
}
