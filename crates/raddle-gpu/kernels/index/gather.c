// Reads by AXES index arrays, from a base that is not empty. The walk has `base`, `out` and those.

ARGS

ENTRY(gather) {
    const Args a = ARGUMENTS;
    // Each step is taken for all items at once, so that their loads wait together.
    Offsets at[ITEMS];
    u64 indices[ITEMS][AXES];
    EACH(item, ITEMS) {
        at[item] = locate(&a.walk, least(element(item), a.walk.size - 1));
        EACH(k, AXES) indices[item][k] = load_index(a.axes[k], at[item].of[2 + k]);
    }
    Word words[ITEMS];
    bool failed = false;
    EACH(item, ITEMS) {
        Index offset = at[item].of[0];
        EACH(k, AXES) offset += resolve(a.axes[k], indices[item][k], a.mode, &failed) * a.axes[k].stride;
        words[item] = load_word(a.base + offset, a.bytes);
    }
    EACH(item, ITEMS) if (element(item) < a.walk.size) {
        store_word(a.out + at[item].of[1], a.bytes, words[item]);
    }
    report(a.record, failed);
}
