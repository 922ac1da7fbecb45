// The helpers that every built-in kernel gets: element numbering, strided addressing, loads and
// stores of any width, and lists of integers.
//
// The host puts these macros first (see src/runtime/launch/definitions.rs):
// - ARGS declares the struct Args, with a field for each argument that the kernel's host code
//   names. ARGUMENTS is that struct's initializer.
// - GROUP is the number of work-items in a group, and ITEMS the number of elements for each one.
// - RANK is the number of axes that a JointLayout has room for.
// - SPECIALIZED is 1 if dtypes and ranks are constants, and 0 if they are passed at run time.
// - INDEX_IS_32_BIT is 1 if every count and offset fits in 32 bits.
// - INT8, FLOAT32 and so on are the dtypes' codes, and ABSENT is the dtype of a missing array.
// - PIECE_ROWS, HAS_FLOAT64 and HAS_ATOMICS_64 come from raddle_core and the device's profile.
//
// All offsets and strides are in bytes, unless a kernel says otherwise. Many kernels clamp an index
// to the last element and load unconditionally, so that all of a work-item's loads are in flight
// together, and guard only the stores.

#define UNROLL _Pragma("unroll")
// An unrolled loop, whose count must be a constant.
#define EACH(name, count) UNROLL for (int name = 0; name < (count); name++)

#if INDEX_IS_32_BIT
typedef i32 Index;
typedef u32 Unsigned;
#define mul_high mul_high_u32
#else
typedef i64 Index;
typedef u64 Unsigned;
#define mul_high mul_high_u64
#endif

DEVICE Index index_min(Index a, Index b) { return a < b ? a : b; }

// The number of this work-item's `item`th element. A group covers ITEMS * GROUP consecutive
// elements, and adjacent work-items take adjacent elements, so that their accesses coalesce.
DEVICE Index element_index(int item) {
    return ((Index)group_id(0) * ITEMS + item) * GROUP + (Index)local_id(0);
}

// Divides a non-negative number by `len` with a multiply and a shift, since GPUs divide slowly.
typedef struct {
    Index len, magic, shift;
} Divisor;

DEVICE Index quotient(Index n, Divisor by) {
    return (Index)((mul_high((Unsigned)n, (Unsigned)by.magic) + (Unsigned)n) >> by.shift);
}

// The shape and strides of up to four arrays that are visited together. The fastest axis is first.
typedef struct {
    Index size, rank;
    struct {
        Divisor by;
        Index strides[4];
    } axes[RANK];
} JointLayout;

typedef struct {
    Index of[4];
} Offsets;

// Returns the offset of element `n` in each array of a layout.
DEVICE Offsets offsets_of(const JointLayout* layout, Index n) {
    Offsets offsets = {{0, 0, 0, 0}};
    EACH(axis, RANK) if (axis < layout->rank) {
        const Index rest = axis + 1 == layout->rank ? 0 : quotient(n, layout->axes[axis].by);
        const Index coordinate = n - rest * layout->axes[axis].by.len;
        EACH(nth, 4) offsets.of[nth] += coordinate * layout->axes[axis].strides[nth];
        n = rest;
    }
    return offsets;
}

// Loads and stores of 1, 2, 4, 8 or 16 aligned bytes. A Word is two u64, and holds the bytes at its
// low end. Its higher bits are arbitrary.
#define WORD_ACCESS(load, store, SPACE)                          \
    DEVICE Word load(SPACE const char* at, int bytes) {          \
        switch (bytes) {                                         \
            case 1: return word_of(*(SPACE const u8*)at, 0);     \
            case 2: return word_of(*(SPACE const u16*)at, 0);    \
            case 4: return word_of(*(SPACE const u32*)at, 0);    \
            case 8: return word_of(*(SPACE const u64*)at, 0);    \
            default: return *(SPACE const Word*)at;              \
        }                                                        \
    }                                                            \
    DEVICE void store(SPACE char* at, int bytes, Word word) {    \
        switch (bytes) {                                         \
            case 1: *(SPACE u8*)at = (u8)word.x; break;          \
            case 2: *(SPACE u16*)at = (u16)word.x; break;        \
            case 4: *(SPACE u32*)at = (u32)word.x; break;        \
            case 8: *(SPACE u64*)at = word.x; break;             \
            default: *(SPACE Word*)at = word;                    \
        }                                                        \
    }

WORD_ACCESS(load_word, store_word, GLOBAL)
WORD_ACCESS(load_shared, store_shared, LOCAL)

// Extracts one element from a word that holds several elements of `bytes` bytes each.
DEVICE Word get_lane(Word word, int bytes, int lane) {
    const int bit = 8 * bytes * lane;
    return bytes == 16 ? word : word_of((bit < 64 ? word.x : word.y) >> (bit & 63), 0);
}

// Returns `word` with one lane replaced. The lanes must be set in order, starting with lane 0.
DEVICE Word set_lane(Word word, int bytes, int lane, Word value) {
    const int bit = 8 * bytes * lane;
    if (lane == 0) return value;
    if (bit == 64) return word_of(word.x, value.x);
    const u64 kept = (bit < 64 ? word.x : word.y) & (((u64)1 << (bit & 63)) - 1);
    const u64 combined = kept | value.x << (bit & 63);
    return bit < 64 ? word_of(combined, 0) : word_of(word.x, combined);
}

// A contiguous array of 4-byte or 8-byte integers, such as offsets or keys. Only raddle writes
// these arrays, so their values need no bounds check. `bytes` is 0 if an optional list is absent.
typedef struct {
    GLOBAL char* at;
    Index bytes;
} IntList;

DEVICE u64 list_get(IntList list, Index nth) {
    return list.bytes == 4 ? ((GLOBAL const u32*)list.at)[nth] : ((GLOBAL const u64*)list.at)[nth];
}

DEVICE void list_set(IntList list, Index nth, u64 value) {
    if (list.bytes == 4) ((GLOBAL u32*)list.at)[nth] = (u32)value;
    else ((GLOBAL u64*)list.at)[nth] = value;
}

// Like list_get, but treats an absent list as 0, 1, 2 and so on.
DEVICE Index list_get_or_nth(IntList list, Index nth) { return list.bytes ? (Index)list_get(list, nth) : nth; }

// Counts how many of the first `len` numbers of a sorted list are below `bound`, by binary search.
DEVICE Index count_below(IntList sorted, Index len, u64 bound) {
    Index low = 0;
    while (len > 0) {
        const Index step = len / 2;
        const bool is_below = list_get(sorted, low + step) < bound;
        low += is_below ? step + 1 : 0;
        len = is_below ? len - step - 1 : step;
    }
    return low;
}
