// Finds the source of each row of some new lists, and stores its number or its element of `values`.
//
// Each work-item takes ITEMS rows, so the load is balanced however skewed the lengths are. A group
// first searches all offsets for the lists of its first and last rows. Each row's own search then
// covers only the few cached offsets between those.

// In the order of raddle_core::RowRule.
enum { STEPS, GIVEN, TAIL };

ARGS

DEVICE u64 clamp_below(i64 nth, Index count) { return (u64)nth < (u64)count ? (u64)nth : (u64)count - 1; }

ENTRY(list_rows) {
    SHARED Index end_lists[2];
    const Args a = ARGUMENTS;
    for (int end = (int)local_id(0); end < 2; end += GROUP) {
        const Index row = ((Index)group_id(0) + end) * (ITEMS * GROUP) - end;
        end_lists[end] = count_below(a.offsets, a.list_count, index_min(row + 1, a.size)) - 1;
    }
    local_barrier();

    const Index first_list = end_lists[0], later_lists = end_lists[1] - first_list;
    const IntList later_offsets = {a.offsets.at + 8 * (first_list + 1), 8};
    bool failed = false;
    EACH(item, ITEMS) {
        const Index row = index_min(element_index(item), a.size - 1);
        const Index list = first_list + count_below(later_offsets, later_lists, row + 1);
        const u64 start = a.starts.bytes ? list_get(a.starts, list) : 0;
        u64 source;
        if (a.rule == STEPS) {
            source = start + ((u64)row - list_get(a.offsets, list)) * (u64)(i64)a.step;
        } else if (a.rule == GIVEN) {
            const u64 position = list_get(a.distances, row), end = list_get(a.ends, list);
            source = position + ((i64)position < 0 ? end : start);
            failed |= source - start >= end - start;
        } else {
            const i64 nth = (i64)a.distance_count + row - (i64)list_get(a.offsets, list + 1);
            source = start + list_get(a.distances, (Index)clamp_below(nth, a.distance_count));
        }
        const int bytes = a.value_bytes ? (int)a.value_bytes : 8;
        const Word word = a.value_bytes
            ? load_word(a.values + (Index)clamp_below((i64)source, a.value_count) * bytes, bytes)
            : word_of(source, 0);
        if (element_index(item) < a.size) store_word(a.out + row * bytes, bytes, word);
    }
    flag_bad_index(a.bad_index_flag, failed);
}
