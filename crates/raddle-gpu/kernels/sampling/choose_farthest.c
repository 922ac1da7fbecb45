// Makes one cloud's choices in each group, among CANDIDATES points that each work-item holds in
// registers. A step lowers their distances and finds the best of them, with one barrier on CUDA.
//
// Without IS_SLICED, the candidates are all points of a small cloud, and one launch makes all choices.
//
// With IS_SLICED, they are the best point of each slice of a large cloud, from lower_distances.c.
// Distances only fall, so no other point can ever beat the best of the slices' second points. The
// group chooses for as long as its best candidate beats that bound, which is at least once.
//
// Low occupancy: the steps are sequential, so holding more points in registers beats more groups.

ARGS

#if HAS_WARPS

#define BEST_SCRATCH (GROUP / 32)

DEVICE Candidate best_in_warp(Candidate own) {
#if __CUDA_ARCH__ >= 800 && NUMBER == FLOAT32
    const int bits = (int)bits_of_f32(own.distance), most = __reduce_max_sync(0xffffffffu, bits);
    return candidate_of(f32_of_bits((u32)most), __reduce_min_sync(0xffffffffu, bits == most ? own.row : 0xffffffffu));
#else
    EACH(level, 5) {
        own = better(own, candidate_of(__shfl_xor_sync(0xffffffffu, own.distance, 1 << level),
                                       __shfl_xor_sync(0xffffffffu, own.row, 1 << level)));
    }
    return own;
#endif
}

// Returns the best candidate of all work-items. Consecutive calls must use different `scratch`.
DEVICE Candidate best_in_group(Candidate own, LOCAL Candidate* scratch) {
    const u32 id = (u32)local_id(0);
    own = best_in_warp(own);
    if (id % 32 == 0) scratch[id / 32] = own;
    local_barrier();
    return best_in_warp(scratch[id % BEST_SCRATCH]);
}

#else

#define BEST_SCRATCH (GROUP + 8)

DEVICE Candidate best_in_group(Candidate own, LOCAL Candidate* scratch) {
    const int id = (int)local_id(0);
    scratch[id] = own;
    local_barrier();
    if (id < 8) {
        for (int other = id + 8; other < GROUP; other += 8) own = better(own, scratch[other]);
        scratch[GROUP + id] = own;
    }
    local_barrier();
    EACH(nth, 8) own = better(own, scratch[GROUP + nth]);
    return own;
}

#endif

ENTRY_FITTING(choose_farthest, GROUP) {
    SHARED Candidate scratch[2][BEST_SCRATCH];
    const Args a = ARGUMENTS;
    const u32 id = (u32)local_id(0);
    const Cloud cloud = CLOUD_OF(a, list_get_or_nth(a.cloud_ids, (Index)group_id(0)));
    Candidate own[CANDIDATES];
    Point points[CANDIDATES];
#if IS_SLICED
    GLOBAL Progress* const progress = (GLOBAL Progress*)a.progress + group_id(0);
    const u32 earlier = a.is_first ? 1 : progress->made;
    const u32 end = cloud.count - earlier < MOST_CHOICES ? cloud.count : earlier + MOST_CHOICES;
    Candidate bound = NO_CANDIDATE;
    EACH(nth, CANDIDATES) {
        const Leaders leaders = ((GLOBAL const Leaders*)a.leaders)[group_id(0) * SLICES + nth * GROUP + id];
        own[nth] = leaders.best;
        points[nth] = point_at(cloud, own[nth].row);
        bound = better(bound, leaders.second);
    }
    bound = best_in_group(bound, scratch[(earlier + 1) % 2]);
#else
    const u32 earlier = 1, end = cloud.len <= CANDIDATES * GROUP ? cloud.count : 0;
    if (end == 0) return;
    EACH(nth, CANDIDATES) {
        const u32 row = nth * GROUP + id;
        points[nth] = point_at(cloud, row);
        const Real distance = lowered(INFINITY, cloud, points[nth], point_at(cloud, cloud.start));
        own[nth] = candidate_of(row < cloud.len && row != cloud.start ? distance : EXCLUDED, row);
    }
#endif
    if (id == 0) cloud.out[0] = cloud.first_row + cloud.start;

    u32 made = earlier;
    for (; made < end; made++) {
        Candidate best = own[0];
        // In a small cloud, a work-item's rows ascend, so the first of equal distances is the best.
        EACH(nth, CANDIDATES) if (IS_SLICED ? precedes(own[nth], best) : own[nth].distance > best.distance) best = own[nth];
        best = best_in_group(best, scratch[made % 2]);
#if IS_SLICED
        if (made > earlier && !precedes(best, bound)) break;
        if (id == 0 && best.row < cloud.len) ((GLOBAL Real*)a.distances)[cloud.first_row + best.row] = EXCLUDED;
#endif
        if (id == 0) cloud.out[made] = cloud.first_row + best.row;
        const Point center = point_at(cloud, best.row);
        EACH(nth, CANDIDATES) {
            const Real least = own[nth].row == best.row ? EXCLUDED : own[nth].distance;
            own[nth].distance = HELD_AXES || least > 0 ? lowered(least, cloud, points[nth], center) : least;
        }
    }
#if IS_SLICED
    if (id == 0) {
        progress->applied = earlier;
        progress->made = made;
    }
#endif
}
