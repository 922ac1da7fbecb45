// Moves elements between `packed` and checked slots of `base`, in no particular order. The walk
// has `base`, `packed` and the position in `slots`; `places` turns a slot into an offset.

enum { READ, WRITE, ADD, SUBTRACT, MINIMUM, MAXIMUM };

ARGS

#define JOIN(prefix, Signed, Plain)                                                  \
    if (job == ADD) prefix##add((GLOBAL Plain*)at, (Plain)value);                    \
    else if (job == SUBTRACT) prefix##add((GLOBAL Plain*)at, (Plain)(0 - value));    \
    else if (job == MINIMUM && has_sign) prefix##min((GLOBAL Signed*)at, (Signed)value); \
    else if (job == MINIMUM) prefix##min((GLOBAL Plain*)at, (Plain)value);           \
    else if (has_sign) prefix##max((GLOBAL Signed*)at, (Signed)value);               \
    else prefix##max((GLOBAL Plain*)at, (Plain)value);

DEVICE void join_integers(int job, bool has_sign, int bytes, GLOBAL char* at, u64 value) {
    if (bytes == 4) {
        JOIN(atomic_, i32, u32)
#if HAS_ATOMICS_64
    } else {
        JOIN(atom_, i64, u64)
#endif
    }
}

ENTRY(flat_gather_scatter) {
    const Args a = ARGUMENTS;
    Offsets at[ITEMS];
    Index slots[ITEMS], winners[ITEMS];
    Word words[ITEMS];
    EACH(item, ITEMS) {
        at[item] = locate(&a.walk, least(element(item), a.walk.size - 1));
        slots[item] = (Index)list_get(a.slots, at[item].of[2]);
    }
    EACH(item, ITEMS) {
        at[item].of[0] += locate(&a.places, slots[item]).of[0];
        words[item] = load_word(a.job == READ ? a.base + at[item].of[0] : a.packed + at[item].of[1], a.bytes);
        winners[item] = a.winners.bytes ? (Index)list_get(a.winners, slots[item]) : at[item].of[2];
    }
    EACH(item, ITEMS) if (element(item) < a.walk.size && winners[item] == at[item].of[2]) {
        if (a.job > WRITE) join_integers(a.job, a.has_sign, a.bytes, a.base + at[item].of[0], words[item].x);
        else store_word(a.job == READ ? a.packed + at[item].of[1] : a.base + at[item].of[0], a.bytes, words[item]);
    }
}
