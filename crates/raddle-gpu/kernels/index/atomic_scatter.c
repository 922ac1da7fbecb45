// Combines `values` into `base` with atomics, through flat indices that are already checked. If
// there are no `values`, each update's value is its position in `flat_indices`. The arithmetic is
// that of `dtype`, which is the base's dtype, widened to at least 32 bits.
//
// A group takes `span` consecutive updates. The operands of `layout` are `base`, `values` and the
// position in `flat_indices`. `indexed_axes` turns a flat index into an offset in `base`.
//
// Atomics on one address run one after another, so a frequent target would stall the whole device.
// If `has_slots`, a group therefore keeps partial results in shared memory, and applies them at the
// end. A target hashes to one slot, which goes to the first target that asks for it. That is likely
// to be a frequent one. The other targets are updated directly.

ARGS

// A slot's tag is its target's offset in elements. The host has checked that this fits in 32 bits.
#define NO_TAG 0x80000000u

DEVICE void update_base(const Args* a, Index offset, Bits value) {
    GLOBAL char* const at = a->base.at + offset;
#if BITS_BYTES == 4
    if (a->base.dtype != a->dtype) {
        update_narrow(a->update, a->dtype, a->base.dtype, at, value);
        return;
    }
#endif
    update_global(a->update, a->dtype, (GLOBAL Bits*)at, value);
}

// Returns whether the slot is this tag's, claiming the slot if it is free.
DEVICE bool claim(LOCAL u32* slot, u32 tag) {
    // OpenCL 1.2 does not define a plain load that races with an atomic.
    u32 holder = HAS_WARPS ? *(LOCAL volatile u32*)slot : NO_TAG;
    if (holder == NO_TAG) holder = atomic_cmpxchg(slot, NO_TAG, tag);
    return holder == NO_TAG || holder == tag;
}

// Combines the values of the lanes that have the same slot into the first of those lanes. Returns
// whether this lane must still update its slot. The whole warp must call this.
DEVICE bool merge_in_warp(const Args* a, bool has_slot, u32 slot, Bits* value) {
#if HAS_WARPS
    const u32 holders = __ballot_sync(ALL_LANES, has_slot);
    // A few conflicts cost less than finding them.
    if (popcount(holders) < 4) return has_slot;
    const int lane = (int)local_id(0) % WARP;
    const u32 peers = matching_lanes(slot, SLOT_BITS) & (has_slot ? holders : 0);
    // Each lane links to its next peer, or to -1. Every round doubles the reach of the links.
    int next = __ffs(peers & ~1u << lane) - 1;
    while (__any_sync(ALL_LANES, next >= 0)) {
        const Bits later = __shfl_sync(ALL_LANES, *value, next & (WARP - 1));
        const int after = __shfl_sync(ALL_LANES, next, next & (WARP - 1));
        if (next >= 0) {
            *value = combine(a->update, a->dtype, *value, later);
            next = after;
        }
    }
    return __ffs(peers) - 1 == lane;
#else
    return has_slot;
#endif
}

ENTRY(atomic_scatter) {
    SHARED u32 tags[1 << SLOT_BITS];
    SHARED Bits partials[1 << SLOT_BITS];
    const Args a = ARGUMENTS;
    const int id = (int)local_id(0), slots = a.has_slots ? (int)a.slots : 0;
    const int size_bits = popcount((u32)size_of(a.base.dtype) - 1);
    for (int slot = id; slot < slots; slot += GROUP) {
        tags[slot] = NO_TAG;
        partials[slot] = identity_of(a.update, a.dtype);
    }
    local_barrier();

    const Index start = (Index)group_id(0) * a.span, end = start + index_min(a.span, a.layout.size - start);
    for (Index first = start; first < end; first += ITEMS * GROUP) {
        Index offsets[ITEMS], flat_indices[ITEMS];
        u64 loaded[ITEMS];
        EACH(item, ITEMS) {
            const Offsets at = offsets_of(&a.layout, index_min(first + item * GROUP + id, end - 1));
            offsets[item] = at.of[0];
            flat_indices[item] = (Index)list_get(a.flat_indices, at.of[2]);
            loaded[item] = a.values.dtype == ABSENT ? (u64)at.of[2] : load_word(a.values.at + at.of[1], size_of(a.values.dtype)).x;
        }
        EACH(item, ITEMS) {
            const bool is_update = first + item * GROUP + id < end;
            const Index offset = offsets[item] + offsets_of(&a.indexed_axes, flat_indices[item]).of[0];
            const bool is_cast = a.values.dtype != ABSENT && a.values.dtype != a.base.dtype;
            Bits value = widen_bits(a.base.dtype, is_cast ? cast(a.values.dtype, a.base.dtype, word_of(loaded[item], 0)).x : loaded[item]);
            if (a.negates) value = a.dtype >= FLOAT16 ? value ^ SIGN_BIT : 0 - value;
            bool has_slot = false;
            if (a.has_slots) {
                const u32 tag = (u32)(offset >> size_bits);
                const u32 slot = (tag ^ tag >> SLOT_BITS ^ tag >> 2 * SLOT_BITS) & (slots - 1);
                has_slot = is_update && claim(&tags[slot], tag);
                if (merge_in_warp(&a, has_slot, slot, &value)) update_shared(a.update, a.dtype, &partials[slot], value);
            }
            if (is_update && !has_slot) update_base(&a, offset, value);
        }
    }
    local_barrier();
    for (int slot = id; slot < slots; slot += GROUP) {
        if (tags[slot] != NO_TAG) update_base(&a, (Index)(i32)tags[slot] * size_of(a.base.dtype), partials[slot]);
    }
}
