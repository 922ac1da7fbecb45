// A sorted vector, and the buckets that shorten a search in it. The range from its first key to its
// last is cut into at most 1 << `bucket_bits` buckets of equal width. Entry b of `bucket_starts` is
// the number of elements in the buckets before b.

typedef struct {
    KeyOrder key_order;
    GLOBAL char* at;
    Index stride, len;
    IntList bucket_starts;
    Index bucket_bits;
} SortedVector;

DEVICE Key key_at(KeyOrder order, GLOBAL const char* at) {
    return key_of(key_map(order), (Key)load_word(at, size_of(order.dtype)).x);
}

DEVICE Key sorted_key(const SortedVector* sorted, Index nth) {
    return key_at(sorted->key_order, sorted->at + nth * sorted->stride);
}

typedef struct {
    Key first, range;
    int shift;
} Buckets;

DEVICE Buckets buckets_of(const SortedVector* sorted) {
    const Key first = sorted_key(sorted, 0), range = sorted_key(sorted, sorted->len - 1) - first;
    Buckets buckets = {first, range, 0};
    UNROLL for (int step = 4 * KEY_BYTES; step > 0; step /= 2) {
        if (range >> (int)sorted->bucket_bits >> (buckets.shift + step - 1)) buckets.shift += step;
    }
    return buckets;
}

DEVICE Index bucket_of(Buckets buckets, Key key) {
    return key < buckets.first ? 0 : (Index)(min((Key)(key - buckets.first), buckets.range) >> buckets.shift);
}
