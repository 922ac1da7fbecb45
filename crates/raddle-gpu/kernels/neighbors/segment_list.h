// Consecutive segments of rows: the clouds of a batch, or the lists of a result.

typedef struct {
    IntList offsets;
    Index count;
} SegmentList;

DEVICE Index segment_start(SegmentList segments, Index nth) { return (Index)list_get(segments.offsets, nth); }

DEVICE Index segment_of(SegmentList segments, Index row) {
    return segments.count == 1 ? 0 : count_below(segments.offsets, segments.count, row + 1) - 1;
}
