// For an assignment with duplicate indices, finds the write that wins. `last_writes[i]` becomes the
// highest position at which `flat_indices` holds i, by an atomic maximum. Each work-item takes
// ITEMS positions.

ARGS

ENTRY(find_last_writes) {
    const Args a = ARGUMENTS;
    Index flat_indices[ITEMS];
    EACH(item, ITEMS) flat_indices[item] = (Index)list_get(a.flat_indices, index_min(element_index(item), a.size - 1));
    EACH(item, ITEMS) if (element_index(item) < a.size) {
        atomic_max((GLOBAL u32*)a.last_writes + flat_indices[item], (u32)element_index(item));
    }
}
