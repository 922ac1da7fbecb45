// A complete binary tree over records. The root is node 1, the children of node n are 2n and 2n + 1,
// and the leaves are `depth` levels down and have `leaf_len` slots each. A cloud keeps its own slots.
//
// Records 2n and 2n + 1 of `corners` are the low and the high corner of node n's bounding box. The low
// one has the node's lowest row. The root has no box.

typedef struct {
    Records points, corners;
    Index depth, leaf_len;
} Tree;

typedef struct {
    Index start, end;
} Slots;

// Returns the slots that a node at `level` shares with `wanted`. If none, `end` is at most `start`.
DEVICE Slots slots_of(const Tree* tree, u32 node, int level, Slots wanted) {
    const Index len = tree->leaf_len << (tree->depth - level), start = (Index)(node - (1u << level)) * len;
    const Slots shared = {start > wanted.start ? start : wanted.start, index_min(start + len, wanted.end)};
    return shared;
}

// A point and its squared distance, or a lower bound on both.
typedef struct {
    Real squared;
    u32 row;
} Candidate;

DEVICE bool precedes(Candidate a, Candidate b) {
    return (a.squared < b.squared) | ((a.squared == b.squared) & (a.row < b.row));
}

// One record of an array, with its first quad in registers.
typedef struct {
    Records records;
    Index nth;
    Quad first;
} Query;

DEVICE Query query_at(Records records, Index nth) {
    const Query query = {records, nth, *quad_at(records, 0, nth)};
    return query;
}

// The squared distances from a query to the nearest and the farthest point of a box.
typedef struct {
    Candidate nearest;
    Real farthest;
} BoxDistances;

DEVICE void add_gaps(BoxDistances* sums, Quad low, Quad high, Quad query, int first_lane) {
    EACH(lane, 4) if (lane >= first_lane) {
        const Real below = low.at[lane] - query.at[lane], above = query.at[lane] - high.at[lane];
        const Real least = fmax(fmax(below, above), (Real)0), most = fmin(below, above);
        sums->nearest.squared += least * least;
        sums->farthest += most * most;
    }
}

DEVICE BoxDistances box_distances(const Tree* tree, u32 node, const Query* query) {
    GLOBAL const Quad* corners = quad_at(tree->corners, 0, 2 * (Index)node);
    const Quad low = corners[0];
    BoxDistances sums = {{0, row_of(low)}, 0};
    add_gaps(&sums, low, corners[1], query->first, 1);
    for (Index plane = 1; plane < tree->corners.planes; plane++) {
        corners += tree->corners.size;
        add_gaps(&sums, corners[0], corners[1], *quad_at(query->records, plane, query->nth), 0);
    }
    return sums;
}
