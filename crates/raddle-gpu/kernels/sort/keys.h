// Maps integers and real floats to unsigned keys that sort in the same order. NaNs sort last in
// either direction, and equal elements, such as -0 and +0, get equal keys.

DEVICE u64 key_at(TypedPointer array, Index nth, bool descending) {
    const int dtype = array.dtype, bytes = size_of(dtype);
    const u64 all = ~(u64)0 >> (64 - 8 * bytes), sign = all ^ all >> 1, flip = descending ? all : 0;
    const u64 bits = load_word(array.at + nth * bytes, bytes).x;
    if (dtype < FLOAT16) return bits ^ (is_signed(dtype) ? sign : 0) ^ flip;
    const u64 infinity = dtype == FLOAT16 ? 0x7c00 : dtype == BFLOAT16 ? 0x7f80 : dtype == FLOAT32 ? 0x7f800000 : 0x7ff0000000000000;
    if ((bits & ~sign) > infinity) return all;
    return (bits > sign ? bits ^ all : bits | sign) ^ flip;
}
