// Fills in the `bucket_starts` of search_buckets.h. Each work-item does one binary search.

ARGS

ENTRY(search_buckets) {
    const Args a = ARGUMENTS;
    const Index bucket = element_index(0);
    if (bucket > (Index)1 << a.sorted.bucket_bits) return;
    const Buckets buckets = buckets_of(&a.sorted);
    Index low = 0;
    for (Index len = a.sorted.len; len > 0; len /= 2) {
        const Index step = len - len / 2;
        low += bucket_of(buckets, sorted_key(&a.sorted, low + step - 1)) < bucket ? step : 0;
    }
    list_set(a.sorted.bucket_starts, bucket, low);
}
