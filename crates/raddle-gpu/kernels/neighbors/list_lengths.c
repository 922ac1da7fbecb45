// Writes the length of each query's list: the sum of its slices' `counts`, or without those the size
// of its cloud, less the query's own point, and at most `most`. The two 64-bit flags of `report`
// say whether `most` cut a list short, and whether a list is longer than `longest_sorted`.

ARGS

ENTRY(list_lengths) {
    const Args a = ARGUMENTS;
    const Index query = element_index(0);
    if (query >= a.size) return;
    Index len = 0;
    if (a.counts.bytes) {
        for (Index slice = 0; slice < a.slices; slice++) len += (Index)list_get(a.counts, slice * a.size + query);
    } else {
        const Index cloud = segment_of(a.query_clouds, query);
        len = segment_start(a.clouds, cloud + 1) - segment_start(a.clouds, cloud);
    }
    if (a.skips_own && len > 0) len--;
    if (len > a.most && a.counts.bytes) atomic_or((GLOBAL u32*)a.report, 1u);
    len = index_min(len, a.most);
    list_set(a.lengths, query, len);
    if (len > a.longest_sorted) atomic_or((GLOBAL u32*)a.report + 2, 1u);
}
