// What every kernel needs: finding elements, and moving their bits. launch.rs says what the host
// defines ahead of this file.

#define UNROLL _Pragma("unroll")
#define EACH(name, count) UNROLL for (int name = 0; name < (count); name++)

#if NARROW
typedef i32 Index;
typedef u32 Unsigned;
#define mul_high mul_high_u32
#else
typedef i64 Index;
typedef u64 Unsigned;
#define mul_high mul_high_u64
#endif

DEVICE Index least(Index a, Index b) { return a < b ? a : b; }

// A group takes ITEMS * GROUP consecutive elements, and neighbouring work-items take neighbours.
DEVICE Index element(int item) {
    return ((Index)group_id(0) * ITEMS + item) * GROUP + (Index)local_id(0);
}

// Division by multiplication, for numbers that are not negative.
typedef struct {
    Index len, magic, shift;
} Divisor;

DEVICE Index quotient(Index n, Divisor by) {
    return (Index)((mul_high((Unsigned)n, (Unsigned)by.magic) + (Unsigned)n) >> by.shift);
}

// Up to four arrays that are visited in step. The fastest axis comes first.
typedef struct {
    Index size, rank;
    struct {
        Divisor by;
        Index strides[4];
    } axes[RANK];
} Walk;

typedef struct {
    Index of[4];
} Offsets;

DEVICE Offsets locate(const Walk* walk, Index n) {
    Offsets offsets = {{0, 0, 0, 0}};
    EACH(axis, RANK) if (axis < walk->rank) {
        const Index rest = axis + 1 == walk->rank ? 0 : quotient(n, walk->axes[axis].by);
        const Index coordinate = n - rest * walk->axes[axis].by.len;
        EACH(nth, 4) offsets.of[nth] += coordinate * walk->axes[axis].strides[nth];
        n = rest;
    }
    return offsets;
}

// A Word holds 1 to 16 bytes at its low end. What lies above them is arbitrary.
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

DEVICE Word get_lane(Word word, int bytes, int lane) {
    const int bit = 8 * bytes * lane;
    return bytes == 16 ? word : word_of((bit < 64 ? word.x : word.y) >> (bit & 63), 0);
}

// Lanes are set in order, from the first.
DEVICE Word set_lane(Word word, int bytes, int lane, Word value) {
    const int bit = 8 * bytes * lane;
    if (lane == 0) return value;
    if (bit == 64) return word_of(word.x, value.x);
    const u64 kept = (bit < 64 ? word.x : word.y) & (((u64)1 << (bit & 63)) - 1);
    const u64 joined = kept | value.x << (bit & 63);
    return bit < 64 ? word_of(joined, 0) : word_of(word.x, joined);
}

// Private, contiguous positions or keys, of 4 or 8 bytes each. An absent list has 0.
typedef struct {
    GLOBAL char* at;
    Index bytes;
} List;

DEVICE u64 list_get(List list, Index nth) {
    return list.bytes == 4 ? ((GLOBAL const u32*)list.at)[nth] : ((GLOBAL const u64*)list.at)[nth];
}

DEVICE void list_set(List list, Index nth, u64 value) {
    if (list.bytes == 4) ((GLOBAL u32*)list.at)[nth] = (u32)value;
    else ((GLOBAL u64*)list.at)[nth] = value;
}

// An absent list stands for 0, 1, 2 and so on.
DEVICE Index look_up(List list, Index nth) { return list.bytes ? (Index)list_get(list, nth) : nth; }

// How many of the first `len` numbers of a sorted list are less than `bound`.
DEVICE Index count_below(List sorted, Index len, u64 bound) {
    Index low = 0;
    while (len > 0) {
        const Index step = len / 2;
        const bool is_below = list_get(sorted, low + step) < bound;
        low += is_below ? step + 1 : 0;
        len = is_below ? len - step - 1 : step;
    }
    return low;
}
