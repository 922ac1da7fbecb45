// Lists the long segments of all `levels`. For each level in turn, `lists` gets the numbers of its
// long segments, and then zero and the running sums of their pieces, which are the offsets of the
// next level.
//
// A group takes the same span of segments as in check_offsets.c, whose summaries say where its
// entries go. There are at most GROUP spans. At each later level, a group reads only its own entries.

ARGS

DEVICE GroupSum sum_and_wait(u64 own, LOCAL u64* scratch) {
    const GroupSum sums = group_sum(own, scratch);
    local_barrier();
    return sums;
}

ENTRY(list_long_segments) {
    SHARED u64 scratch[SUM_SCRATCH];
    const Args a = ARGUMENTS;
    const int id = (int)local_id(0), group = (int)group_id(0);
    GLOBAL const SpanSummary* const summaries = (GLOBAL const SpanSummary*)a.summaries;
    GLOBAL const i64* offsets = (GLOBAL const i64*)a.offsets;
    GLOBAL i64* ids = (GLOBAL i64*)a.lists;
    Index first = group * a.span, count = index_min(a.span, a.count - first);
    i64 start = summaries[group].start;

    for (int level = 0; level < a.levels; level++) {
        const u64 listed = id < num_groups(0) ? summaries[id].levels[level].long_segments : 0;
        const Index all = (Index)sum_and_wait(listed, scratch).total;
        const Index first_rank = (Index)sum_and_wait(id < group ? listed : 0, scratch).total;
        const i64 first_piece = sum_and_wait(id < group ? summaries[id].levels[level].pieces : 0, scratch).total;
        const Index last_rank = first_rank + (Index)summaries[group].levels[level].long_segments;
        GLOBAL i64* const piece_offsets = ids + all;
        if (global_id(0) == 0) piece_offsets[0] = 0;

        i64 piece = first_piece;
        for (Index rank = first_rank, done = 0; rank < last_rank; done += GROUP) {
            const Index n = first + done + id;
            const u64 pieces = done + id < count ? pieces_if_long(offsets[n + 1] - (n == first ? start : offsets[n])) : 0;
            const GroupSum ranks = sum_and_wait(pieces != 0, scratch), sums = sum_and_wait(pieces, scratch);
            if (pieces != 0) {
                ids[rank + ranks.before] = n;
                piece_offsets[rank + ranks.before + 1] = piece + sums.before + pieces;
            }
            rank += (Index)ranks.total;
            piece += sums.total;
        }
        // The barriers at the top of the loop make these entries visible to the next level.
        offsets = piece_offsets;
        ids = piece_offsets + all + 1;
        first = first_rank;
        count = last_rank - first_rank;
        start = first_piece;
    }
}
