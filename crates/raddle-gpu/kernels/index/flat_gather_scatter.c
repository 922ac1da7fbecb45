// Gathers or scatters through flat indices that are already checked, in no particular order. GATHER
// copies from `base` to `dense`, and ASSIGN the other way. The other actions update `base` with
// atomics. If `last_writes` is given, only the last write to each target is stored.
//
// Each work-item moves ITEMS words of `bytes` bytes. The operands of `layout` are `base`, `dense`
// and the position in `flat_indices`. `indexed_axes` turns a flat index into an offset in `base`.

// In the order of `Action` in flat_gather_scatter.rs.
enum { GATHER, ASSIGN, ADD, SUBTRACT, MULTIPLY, MINIMUM, MAXIMUM };

ARGS

// Replaces the bits `old` at `at` with `updated`, and tries again if they have changed meanwhile.
#define SWAP_UNTIL_DONE(prefix, Bits, updated)                                                     \
    for (Bits old = *(GLOBAL volatile Bits*)at, seen;                                              \
         (seen = prefix##cmpxchg((GLOBAL Bits*)at, old, (Bits)(updated))) != old; old = seen) {}

#define UPDATE_INTEGER(prefix, Signed, Bits)                                                       \
    if (action == ADD) prefix##add((GLOBAL Bits*)at, (Bits)value);                                 \
    else if (action == SUBTRACT) prefix##add((GLOBAL Bits*)at, (Bits)(0 - value));                 \
    else if (action == MULTIPLY) SWAP_UNTIL_DONE(prefix, Bits, old * (Bits)value)                  \
    else if (action == MINIMUM && is_signed_dtype) prefix##min((GLOBAL Signed*)at, (Signed)value); \
    else if (action == MINIMUM) prefix##min((GLOBAL Bits*)at, (Bits)value);                        \
    else if (is_signed_dtype) prefix##max((GLOBAL Signed*)at, (Signed)value);                      \
    else prefix##max((GLOBAL Bits*)at, (Bits)value);

DEVICE void update_integer(int action, bool is_signed_dtype, int bytes, GLOBAL char* at, u64 value) {
    if (bytes == 4) {
        UPDATE_INTEGER(atomic_, i32, u32)
#if HAS_ATOMICS_64
    } else {
        UPDATE_INTEGER(atom_, i64, u64)
#endif
    }
}

// Positive floats are in the order of their bits as signed integers, and negative floats in the
// reverse order of their bits as unsigned integers. A NaN wins if it is positive for a maximum, and
// negative for a minimum. A NaN that is already in the target may have either sign, and is kept.
DEVICE void update_float_extreme(int action, int bytes, GLOBAL char* at, u64 value) {
    const u64 sign = (u64)1 << (8 * bytes - 1), infinity = bytes == 4 ? 0x7f800000 : (u64)0x7ff << 52;
    const u64 old = bytes == 4 ? *(GLOBAL volatile u32*)at : *(GLOBAL volatile u64*)at;
    if ((old & ~sign) > infinity) return;
    if ((value & ~sign) > infinity) value = action == MAXIMUM ? value & ~sign : value | sign;
    const bool is_positive = !(value & sign);
    update_integer((action == MAXIMUM) == is_positive ? MAXIMUM : MINIMUM, is_positive, bytes, at, value);
}

#ifdef atomic_add_float
#define ADD_FLOAT(prefix, Real, Bits) atomic_add_float((GLOBAL Real*)at, x);
#else
#define ADD_FLOAT(prefix, Real, Bits) SWAP_UNTIL_DONE(prefix, Bits, bits_of_##Real(Real##_of_bits(old) + x))
#endif

#define UPDATE_FLOAT(prefix, Real, Bits)                                                           \
    const Real given = Real##_of_bits((Bits)value), x = action == SUBTRACT ? -given : given;       \
    if (action == MULTIPLY) SWAP_UNTIL_DONE(prefix, Bits, bits_of_##Real(Real##_of_bits(old) * x)) \
    else ADD_FLOAT(prefix, Real, Bits)

DEVICE void update_float(int action, int bytes, GLOBAL char* at, u64 value) {
    if (action >= MINIMUM) {
        update_float_extreme(action, bytes, at, value);
    } else if (bytes == 4) {
        UPDATE_FLOAT(atomic_, f32, u32)
#if HAS_ATOMICS_64 && HAS_FLOAT64
    } else {
        UPDATE_FLOAT(atom_, f64, u64)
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
        if (a.is_float_dtype) update_float(a.action, a.bytes, a.base + at[item].of[0], words[item].x);
        else if (a.action > ASSIGN) update_integer(a.action, a.is_signed_dtype, a.bytes, a.base + at[item].of[0], words[item].x);
        else store_word(a.action == GATHER ? a.dense + at[item].of[1] : a.base + at[item].of[0], a.bytes, words[item]);
    }
}
