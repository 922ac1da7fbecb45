// Checks one index array. It may mark the bad indices, or add position * stride to `slots`, which
// then number the places that several index arrays pick together.

ARGS

ENTRY(check_indices) {
    const Args a = ARGUMENTS;
    u64 indices[ITEMS];
    EACH(item, ITEMS) {
        indices[item] = load_index(a.axis, locate(&a.walk, least(element(item), a.walk.size - 1)).of[0]);
    }
    bool any_failed = false;
    EACH(item, ITEMS) if (element(item) < a.walk.size) {
        const Index n = element(item);
        bool failed = false;
        const u64 slot = resolve(a.axis, indices[item], a.mode, &failed) * a.axis.stride;
        if (a.slots.bytes) list_set(a.slots, n, slot + (a.adds ? list_get(a.slots, n) : 0));
        if (a.has_marks) a.marks[n] = failed;
        any_failed |= failed;
    }
    report(a.record, any_failed);
}
