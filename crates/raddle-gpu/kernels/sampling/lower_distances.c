// Lowers the distance of each point of some large clouds to the latest choices, and finds the best
// two points of each slice for choose_farthest.c.
//
// Row r is in slice r % SLICES, so that neighbouring rows, which are often neighbouring points, fall
// in different slices. A group covers `width` adjacent slices, and GROUP / width work-items share each.
//
// Low occupancy: each work-item needs the registers for several independent sums.

ARGS

#if HELD_AXES

#define ROWS_AT_ONCE 4

// Lowers the distance of each of ROWS_AT_ONCE points to that from each of `count` centers.
DEVICE void lower_all(Real* least, const Point* points, Cloud cloud, LOCAL const Point* centers, u32 count) {
    for (u32 choice = 0; choice < count; choice++) {
        const Point center = centers[choice];
        EACH(nth, ROWS_AT_ONCE) least[nth] = lowered(least[nth], cloud, points[nth], center);
    }
}

#else

// The loads of a wide point do not coalesce, so each serves several centers.
#define ROWS_AT_ONCE 1
#define CENTERS_AT_ONCE 8

DEVICE void lower_all(Real* least, const Point* points, Cloud cloud, LOCAL const Point* centers, u32 count) {
    for (u32 first = 0; first < count; first += CENTERS_AT_ONCE) {
        Point some[CENTERS_AT_ONCE];
        Real sums[CENTERS_AT_ONCE] = {0};
        EACH(nth, CENTERS_AT_ONCE) some[nth] = centers[first + nth < count ? first + nth : first];
        for (int axis = 0; axis < cloud.dimensions; axis++) {
            const Real x = points[0].at[axis];
            EACH(nth, CENTERS_AT_ONCE) sums[nth] += (x - some[nth].at[axis]) * (x - some[nth].at[axis]);
        }
        EACH(nth, CENTERS_AT_ONCE) least[0] = fmin(least[0], sums[nth]);
    }
}

#endif

DEVICE Leaders joined(Leaders a, Candidate other) {
    const bool is_best = precedes(other, a.best);
    const Leaders both = {better(other, a.best), is_best ? a.best : better(other, a.second)};
    return both;
}

ENTRY_FITTING(lower_distances, 2 * GROUP) {
    SHARED Point centers[MOST_CHOICES];
    SHARED Leaders shared_leaders[GROUP];
    const Args a = ARGUMENTS;
    const u32 id = (u32)local_id(0), width = (u32)a.width, groups_per_cloud = SLICES / width;
    const u32 nth_cloud = (u32)group_id(0) / groups_per_cloud;
    const u32 slice = (u32)group_id(0) % groups_per_cloud * width + id % width, stride = GROUP / width * SLICES;
    const Cloud cloud = CLOUD_OF(a, (Index)list_get(a.cloud_ids, nth_cloud));
    GLOBAL Real* const distances = (GLOBAL Real*)a.distances + cloud.first_row;
    GLOBAL const Progress* const progress = (GLOBAL const Progress*)a.progress + nth_cloud;
    const u32 applied = a.is_first ? 0 : progress->applied, made = a.is_first ? 1 : progress->made;
    for (u32 nth = id; nth < made - applied; nth += GROUP) {
        centers[nth] = point_at(cloud, a.is_first ? cloud.start : (u32)(cloud.out[applied + nth] - cloud.first_row));
    }
    local_barrier();

    Leaders own = {NO_CANDIDATE, NO_CANDIDATE};
    const u32 end = made < cloud.count ? cloud.len : 0;
    for (u32 first = id / width * SLICES + slice; first < end; first += ROWS_AT_ONCE * stride) {
        Point points[ROWS_AT_ONCE];
        Real least[ROWS_AT_ONCE];
        EACH(nth, ROWS_AT_ONCE) {
            const u32 row = first + nth * stride;
            points[nth] = point_at(cloud, row);
            least[nth] = row >= end || row == cloud.start ? EXCLUDED : a.is_first ? (Real)INFINITY : distances[row];
        }
        lower_all(least, points, cloud, centers, made - applied);
        EACH(nth, ROWS_AT_ONCE) {
            const u32 row = first + nth * stride;
            if (row < end) distances[row] = least[nth];
            own = joined(own, candidate_of(least[nth], row));
        }
    }
    shared_leaders[id] = own;
    local_barrier();
    if (id < width) {
        for (u32 other = id + width; other < GROUP; other += width) {
            own = joined(own, shared_leaders[other].best);
            own.second = better(own.second, shared_leaders[other].second);
        }
        ((GLOBAL Leaders*)a.leaders)[(u64)nth_cloud * SLICES + slice] = own;
    }
}
