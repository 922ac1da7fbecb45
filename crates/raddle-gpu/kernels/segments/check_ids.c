// Copies `size` ids to both `keys` and `sorted`, and checks them, with ITEMS ids for each
// work-item. An id outside 0..count is copied as 0.
//
// `report` holds two int64 that start at zero. The first gets its low 32 bits set if the ids are
// not sorted, and the second becomes 1 if an id is out of range. A group merges its findings in
// shared memory, so that it needs only one global atomic for each.

enum { IS_UNSORTED = 1, HAS_BAD_ID = 2 };

ARGS

ENTRY(check_ids) {
    SHARED u32 group_flags;
    const Args a = ARGUMENTS;
    if (local_id(0) == 0) group_flags = 0;
    local_barrier();
    u64 ids[ITEMS], previous[ITEMS];
    EACH(item, ITEMS) {
        const Index n = index_min(element_index(item), a.size - 1);
        ids[item] = list_get(a.ids, n);
        previous[item] = list_get(a.ids, n - (n > 0));
    }
    u32 flags = 0;
    EACH(item, ITEMS) if (element_index(item) < a.size) {
        const bool is_bad = ids[item] >> (8 * a.ids.bytes - 1) != 0 || ids[item] >= (u64)a.count;
        flags |= (ids[item] < previous[item] ? IS_UNSORTED : 0) | (is_bad ? HAS_BAD_ID : 0);
        list_set(a.keys, element_index(item), is_bad ? 0 : ids[item]);
        list_set(a.sorted, element_index(item), is_bad ? 0 : ids[item]);
    }
    if (flags) atomic_or(&group_flags, flags);
    local_barrier();
    if (local_id(0) == 0 && (group_flags & IS_UNSORTED)) atomic_or((GLOBAL u32*)a.report, ~0u);
    if (local_id(0) == 0 && (group_flags & HAS_BAD_ID)) atomic_or((GLOBAL u32*)(a.report + 8), 1u);
}
