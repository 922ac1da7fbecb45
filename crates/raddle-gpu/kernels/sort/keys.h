// Maps integers and real floats to unsigned keys that sort in the same order. NaNs sort last in
// either direction. The host defines KEY_BYTES, which is at least the size of an element.

#if KEY_BYTES == 8
typedef u64 Key;
#else
typedef u32 Key;
#endif

// An element or a key in memory.
#if KEY_BYTES == 1
typedef u8 Stored;
#elif KEY_BYTES == 2
typedef u16 Stored;
#else
typedef Key Stored;
#endif

// If `merges_equal`, -0 and +0 get one key, and so do all NaNs. Otherwise each element has a key of
// its own, in the order that the CPU's `sort` gives, and `element_of` restores the element's bits.
typedef struct {
    Index dtype, descending, merges_equal;
} KeyOrder;

typedef struct {
    // `magnitude` is the bits to invert in a negative element, and `flip` those to invert in all.
    Key all, sign, infinity, magnitude, flip;
    // The number of NaNs of each sign. Subtracting it wraps those that would be first to the end.
    Key nans;
    bool merges_equal;
} KeyMap;

DEVICE KeyMap key_map(KeyOrder order) {
    const int dtype = order.dtype;
    const bool is_float = dtype >= FLOAT16;
    KeyMap map;
    map.all = (Key)(~(u64)0 >> (64 - 8 * size_of(dtype)));
    map.sign = map.all ^ map.all >> 1;
    map.infinity = (Key)(dtype == FLOAT16 ? 0x7c00 : dtype == BFLOAT16 ? 0x7f80 : dtype == FLOAT32 ? 0x7f800000 : 0x7ff0000000000000);
    map.magnitude = is_float ? map.sign - 1 : 0;
    map.flip = (order.descending ? map.all : 0) ^ (is_float || is_signed(dtype) ? map.sign : 0);
    map.nans = is_float ? map.magnitude - map.infinity : 0;
    map.merges_equal = is_float && order.merges_equal;
    return map;
}

DEVICE Key key_of(KeyMap map, Key bits) {
    if (map.merges_equal && bits == map.sign) bits = 0;
    const Key key = ((bits ^ (bits & map.sign ? map.magnitude : 0) ^ map.flip) - map.nans) & map.all;
    return map.merges_equal && (bits & map.magnitude) > map.infinity ? map.all : key;
}

DEVICE Stored element_of(KeyMap map, Key key) {
    const Key bits = (key + map.nans) ^ map.flip;
    return (Stored)(bits ^ (bits & map.sign ? map.magnitude : 0));
}
