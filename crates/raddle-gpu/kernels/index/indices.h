// Users' indices. Each is checked on the value that is used.

// In the order of raddle_core::IndexMode.
enum { RAISE, WRAP, CLIP };

// Positions along an axis of `len` elements, which are `stride` apart.
typedef struct {
    Typed positions;
    Index len, stride;
} Axis;

DEVICE u64 load_index(Axis axis, Index offset) {
    return load_word(axis.positions.at + offset, size_of(axis.positions.dtype)).x;
}

// The position that an index stands for. A bad one sets `failed`, and gives 0.
DEVICE Index resolve(Axis axis, u64 bits, int mode, bool* failed) {
    const i64 index = integer_of(axis.positions.dtype, bits);
    const bool is_negative = axis.positions.dtype != UINT64 && index < 0;
    const u64 len = axis.len, position = is_negative && mode != CLIP ? (u64)index + len : (u64)index;
    if (position < len) return (Index)position;
    if (mode == RAISE || len == 0) {
        *failed = true;
        return 0;
    }
    if (mode == CLIP) return is_negative ? 0 : axis.len - 1;
    const u64 rest = (u64)(is_negative ? ~index : index) % len;
    return (Index)(is_negative ? len - 1 - rest : rest);
}

DEVICE void report(GLOBAL char* record, bool failed) {
    if (failed) atomic_or((GLOBAL u32*)record, 1u);
}
