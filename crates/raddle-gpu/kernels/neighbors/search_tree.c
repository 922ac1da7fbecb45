// Searches a tree for each query's neighbours. Its `task` is one of:
// - COUNTS writes to `counts` the number of candidates within the limit, the query's own point
//   included. It may stop once that number exceeds `enough`.
// - LISTS writes their rows to `found`, in any order.
// - KEEPS fills each list of `found` with the nearest, in order. If HAS_ROUNDS, a list may be longer
//   than KEPT, and each further walk finds the KEPT candidates that follow those of the walk before.
//
// A work-item takes one query and one of `slices` equal parts of its cloud. Several slices keep the
// device busy when the queries are few. Each has its own counts and nearest candidates, and to list,
// it takes places from the query's counter in `counts`, which starts at the length of its list.
//
// The walk needs no stack, because one bit for each level says whether the sibling is still to be
// visited. A tree of depth 0 gives a brute-force search, in which the work-items of a warp all read
// the same BATCH points, and use each quad of their queries for all of them.

ARGS

#define COUNTS 0
#define LISTS 1
#define KEEPS 2

typedef struct {
    Query query;
    Index row, cloud;
    Slots slots;
    // No point whose squared distance in the tree exceeds this can be a neighbour.
    Real reach;
    // The number of candidates so far.
    u32 count;
    Nearest list;
    // The last candidate of the previous round.
    Candidate listed;
} Search;

DEVICE bool has_cell(const Args* a) { return a->images.rows.bytes != 0; }

DEVICE Real widened(const Args* a, Real squared) {
    if (!has_cell(a)) return squared;
    const Real distance = sqrt(squared) * real_of_bits(a->stretch[0]) + real_of_bits(a->slack[0]);
    return distance * distance;
}

// Returns whether a node must be visited, and sets `bound` to its distance and lowest row. It counts
// a node that is wholly within the limit, so a result too large for memory is refused quickly.
DEVICE bool must_visit(const Args* a, Search* search, u32 node, int level, Candidate* bound) {
    const Slots slots = slots_of(&a->tree, node, level, search->slots);
    const BoxDistances box = box_distances(&a->tree, node, &search->query);
    *bound = box.nearest;
    if (slots.start >= slots.end || box.nearest.squared > search->reach) return false;
    if (a->task == COUNTS && box.farthest < real_of_bits(a->surely_within[0])) {
        search->count += (u32)(slots.end - slots.start);
        return false;
    }
    if (HAS_ROUNDS && widened(a, box.farthest) < search->listed.squared) return false;
    // Comparing rows too prunes the duplicates of the last candidate.
    const Candidate least = {has_cell(a) ? 0 : box.nearest.squared, box.nearest.row};
    return a->task != KEEPS || precedes(least, last_kept(&search->list));
}

DEVICE void list_row(const Args* a, Search* search, u32 row) {
    const u32 place = a->slices == 1 ? search->count++ : atomic_add((GLOBAL u32*)a->counts + search->row, ~0u) - 1;
    // The list can be full only if another thread has changed the points since they were counted.
    if (place < search->list.len) list_set(a->found, search->list.start + place, row);
}

DEVICE void consider(const Args* a, Search* search, Candidate candidate) {
    if (candidate.squared > search->reach) return;
    if (a->task != COUNTS && a->skips_own) {
        const bool is_own = has_cell(a) ? candidate.squared <= widened(a, 0) && is_own_image(&a->images, candidate.row, search->row)
                                        : candidate.row == search->row;
        if (is_own) return;
    }
    if (has_cell(a) && (a->task == KEEPS || candidate.squared >= real_of_bits(a->surely_within[0]))) {
        candidate.squared = defined_distance(&a->images, candidate.row, search->row, search->cloud);
    }
    if (a->task == KEEPS) {
        if (!precedes(candidate, last_kept(&search->list))) return;
        if (HAS_ROUNDS && !precedes(search->listed, candidate)) return;
        keep(&search->list, candidate);
        search->reach = widened(a, last_kept(&search->list).squared);
    } else if (candidate.squared < real_of_bits(a->limit[0])) {
        if (a->task == COUNTS) search->count++;
        else list_row(a, search, candidate.row);
    }
}

DEVICE Real add_squares(Real sum, Quad point, Quad query, int first_lane) {
    EACH(lane, 4) if (lane >= first_lane) {
        const Real gap = point.at[lane] - query.at[lane];
        sum += gap * gap;
    }
    return sum;
}

DEVICE bool has_counted_enough(const Args* a, const Search* search) { return a->task == COUNTS && search->count > a->enough; }

DEVICE void scan_leaf(const Args* a, Search* search, Slots slots) {
    for (Index slot = slots.start; slot < slots.end && !has_counted_enough(a, search); slot += BATCH) {
        // A batch may run past the leaf, into other records or the padding that follows them.
        GLOBAL const Quad* points = quad_at(a->tree.points, 0, slot);
        Candidate batch[BATCH];
        EACH(nth, BATCH) {
            const Quad point = points[nth];
            batch[nth].row = row_of(point);
            batch[nth].squared = add_squares(0, point, search->query.first, 1);
        }
        for (Index plane = 1; plane < a->tree.points.planes; plane++) {
            const Quad query = *quad_at(a->queries, plane, search->query.nth);
            points += a->tree.points.size;
            EACH(nth, BATCH) batch[nth].squared = add_squares(batch[nth].squared, points[nth], query, 0);
        }
        EACH(nth, BATCH) if (slot + nth < slots.end) consider(a, search, batch[nth]);
    }
}

typedef struct {
    u32 node;
    int level;
    // Bit n is set if the sibling of the node's nth ancestor is still to be visited.
    u32 pending;
    // Whether the node is still to be visited.
    bool is_open;
} Walk;

// Moves to the next leaf that must be visited, and returns whether there is one.
DEVICE bool find_leaf(const Args* a, Search* search, Walk* walk) {
    Candidate left, right;
    while (!walk->is_open || walk->level < a->tree.depth) {
        if (!walk->is_open) {
            if (!walk->pending || has_counted_enough(a, search)) return false;
            const int up = popcount(~walk->pending & (walk->pending - 1));
            walk->node = walk->node >> up ^ 1;
            walk->pending = walk->pending >> up ^ 1;
            walk->level -= up;
            // The reach may have shrunk since the node was put off.
            walk->is_open = a->task != KEEPS || must_visit(a, search, walk->node, walk->level, &left);
        }
        if (walk->is_open && walk->level < a->tree.depth) {
            const bool visits_left = must_visit(a, search, 2 * walk->node, ++walk->level, &left);
            const bool visits_right = must_visit(a, search, 2 * walk->node + 1, walk->level, &right);
            walk->node = 2 * walk->node + (!visits_left || (a->task == KEEPS && visits_right && precedes(right, left)));
            walk->pending = walk->pending << 1 | (visits_left && visits_right);
            walk->is_open = visits_left || visits_right;
        }
    }
    return true;
}

// Low occupancy: the nearest candidates stay in registers, where a heap in memory is slower.
ENTRY_FITTING(search_tree, KEPT > 16 || IS_DOUBLE ? 256 : 512) {
    const Args a = ARGUMENTS;
    const Index id = element_index(0), slice = quotient(id, a.query_count);
    if (slice >= a.slices) return;
    Search search;
    search.query = query_at(a.queries, id - slice * a.query_count.len);
    search.row = row_of(search.query.first);
    search.cloud = segment_of(a.query_clouds, search.row);
    const Index start = segment_start(a.clouds, search.cloud), end = segment_start(a.clouds, search.cloud + 1);
    const Index slice_len = (end - start + a.slices - 1) / a.slices;
    search.slots.start = start + slice * slice_len;
    search.slots.end = index_min(search.slots.start + slice_len, end);
    search.count = 0;
    search.listed.squared = -1;
    search.listed.row = 0;
    Index unlisted = 1;
    if (a.task != COUNTS) {
        search.list.start = (Index)list_get(a.offsets, search.row);
        unlisted = (Index)list_get(a.offsets, search.row + 1) - search.list.start;
        if (unlisted == 0) return;
    }
    if (a.task == KEEPS) {
        search.list.rows = a.found;
        search.list.squares = (GLOBAL Real*)a.squares;
        search.list.start += slice * a.pairs;
    }

    const Candidate bound = {real_of_bits(a.limit[0]), a.has_limit ? 0 : NO_ROW};
    while (true) {
        search.list.len = HAS_ROUNDS ? index_min(unlisted, KEPT) : unlisted;
        search.reach = widened(&a, bound.squared);
        if (a.task == KEEPS) start_keeping(&search.list, bound);
        for (Walk walk = {1, 0, 0, true}; find_leaf(&a, &search, &walk); walk.is_open = false) {
            scan_leaf(&a, &search, slots_of(&a.tree, walk.node, walk.level, search.slots));
        }
        if (a.task == KEEPS) store_in_order(&search.list);
        if (!HAS_ROUNDS || unlisted <= KEPT) break;
        unlisted -= KEPT;
        search.list.start += KEPT;
        search.listed = last_kept(&search.list);
    }
    if (a.task == COUNTS) ((GLOBAL u32*)a.counts)[slice * a.query_count.len + search.row] = search.count;
}
