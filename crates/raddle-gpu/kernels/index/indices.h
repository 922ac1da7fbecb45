// Reads and bounds-checks users' indices. An index is loaded once, and the loaded value is both
// checked and used, so a concurrent write to the index array cannot cause a stray access.

// In the order of raddle_core::IndexMode.
enum { RAISE, WRAP, CLIP };

// An array of indices into an axis of `len` elements that are `stride` apart.
typedef struct {
    TypedPointer indices;
    Index len, stride;
} IndexedAxis;

DEVICE u64 load_index(IndexedAxis axis, Index offset) {
    return load_word(axis.indices.at + offset, size_of(axis.indices.dtype)).x;
}

// Converts an index to a position in 0..len, as `mode` says. A bad index sets `failed` and gives 0.
DEVICE Index resolve_index(IndexedAxis axis, u64 bits, int mode, bool* failed) {
    const i64 index = integer_of(axis.indices.dtype, bits);
    const bool is_negative = axis.indices.dtype != UINT64 && index < 0;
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

// Tells the host that some index was bad. The host then finds the first such index in a second
// pass. The flag is null if the host knows that no index is bad.
DEVICE void flag_bad_index(GLOBAL char* bad_index_flag, bool failed) {
    if (failed && bad_index_flag) atomic_or((GLOBAL u32*)bad_index_flag, 1u);
}
