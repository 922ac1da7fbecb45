// How the TEAM work-items that run one group exchange values. They are adjacent lanes of one warp,
// and they take every branch together. The other teams of the warp may be anywhere, or may have
// exited, so each warp instruction names only the lanes of this team.

DEVICE u32 first_lane_of_team(void) { return (u32)local_id(0) & 31 & ~(TEAM - 1); }

DEVICE u32 team_mask(void) { return 0xffffffffu >> (32 - TEAM) << first_lane_of_team(); }

#define team_swap(x, distance) __shfl_xor_sync(team_mask(), x, distance, TEAM)
#define team_shift(x, distance) __shfl_up_sync(team_mask(), x, distance, TEAM)
#define team_pick(x, lane) __shfl_sync(team_mask(), x, lane, TEAM)

// Orders the accesses to memory that the team made before it, and those that it makes after it.
DEVICE void team_synchronize(void) { __syncwarp(team_mask()); }

// Bit n of the result is the vote of the team's lane n.
DEVICE u32 team_votes(bool vote) {
    return (__ballot_sync(team_mask(), vote) & team_mask()) >> first_lane_of_team();
}

// Loads from an argument that the kernel never writes, or gives 0 in an idle lane. Written as a
// branch, each such load would compute its address from scratch, which takes most of a light loop.
#define LOAD_IF(Type, ptx_type, constraint)                                                       \
    DEVICE Type load_if(bool is_active, const Type* at) {                                         \
        Type x = 0;                                                                               \
        asm("{\n.reg .pred p;\nsetp.ne.u32 p, %2, 0;\n@p ld.global.nc." ptx_type " %0, [%1];\n}"  \
            : "+" constraint(x)                                                                   \
            : "l"(at), "r"((u32)is_active));                                                      \
        return x;                                                                                 \
    }
LOAD_IF(f32, "f32", "f")
LOAD_IF(f64, "f64", "d")
LOAD_IF(i32, "s32", "r")
LOAD_IF(i64, "s64", "l")

// Finding the least key again and again beats a full sort for up to this many positions.
#define MOST_SELECTED 16

DEVICE void select_first(const u64* keys, i64 len, i64* order, i64 end, i32 lane) {
    u64 last_key = 0;
    for (i64 nth = 0, last = -1; nth < end; nth++) {
        u64 best_key = ~(u64)0;
        i64 best = len;
        for (i64 at = lane; at < len; at += TEAM) {
            const u64 key = keys[at];
            const bool is_left = key > last_key || (key == last_key && at > last);
            if (is_left && (key < best_key || best == len)) best_key = key, best = at;
        }
        for (int distance = TEAM / 2; distance > 0; distance /= 2) {
            const u64 key = team_swap(best_key, distance);
            const i64 at = team_swap(best, distance);
            if (key < best_key || (key == best_key && at < best)) best_key = key, best = at;
        }
        if (lane == 0) order[nth] = best;
        last_key = best_key, last = best;
    }
}

// A bitonic network whose every comparator puts the lesser item first. Items beyond `len` would
// never move, so their comparators are left out.
DEVICE void sort_all(const u64* keys, i64 len, i64* order, i32 lane) {
    for (i64 at = lane; at < len; at += TEAM) order[at] = at;
    for (i64 size = 2; size / 2 < len; size *= 2) {
        for (i64 distance = size / 2; distance > 0; distance /= 2) {
            team_synchronize();
            const i64 flipped_bits = distance == size / 2 ? size - 1 : distance;
            for (i64 pair = lane;; pair += TEAM) {
                const i64 low = 2 * pair - (pair & (distance - 1)), high = low ^ flipped_bits;
                if (low >= len) break;
                if (high >= len) continue;
                const i64 a = order[low], b = order[high];
                if (sorts_before(keys, b, a)) order[low] = b, order[high] = a;
            }
        }
    }
}

// Writes at least the first `end` positions of the sorted order.
OUT_OF_LINE void team_argsort(const u64* keys, i64 len, i64* order, i64 end) {
    const i32 lane = (i32)local_id(0) & (TEAM - 1);
    if (end <= MOST_SELECTED && end < len) select_first(keys, len, order, end, lane);
    else sort_all(keys, len, order, lane);
}
