// Merges the slices' lists of nearest candidates, each of which is in order and as long as the result's.
// A work-item takes one candidate, and finds its place by a binary search of each slice.

ARGS

DEVICE Candidate candidate_at(const Args* a, Index nth) {
    const Candidate candidate = {((GLOBAL const Real*)a->squares)[nth], (u32)list_get(a->rows, nth)};
    return candidate;
}

ENTRY(merge_nearest) {
    const Args a = ARGUMENTS;
    const Index id = element_index(0), own_slice = quotient(id, a.pairs);
    if (own_slice >= a.slices) return;
    const Index query = segment_of(a.lists, id - own_slice * a.pairs.len);
    const Index start = segment_start(a.lists, query), len = segment_start(a.lists, query + 1) - start;
    const Candidate own = candidate_at(&a, id);
    Index place = 0;
    for (Index slice = 0; slice < a.slices && place < len; slice++) {
        Index low = 0, high = len;
        while (low < high) {
            const Index middle = low + (high - low) / 2;
            if (precedes(candidate_at(&a, slice * a.pairs.len + start + middle), own)) low = middle + 1;
            else high = middle;
        }
        place += low;
    }
    if (place < len) list_set(a.merged, start + place, own.row);
}
