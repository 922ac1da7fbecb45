// What the two kernels of farthest-point sampling share. raddle_core::FarthestPoints defines the result.
//
// The host defines HELD_AXES as 3 if a point's coordinates fit in that many registers, and otherwise
// as 0. Rows count from the start of their cloud.

#if NUMBER == FLOAT64
typedef f64 Real;
#else
typedef f32 Real;
#endif

// The distance of a point that is chosen already or does not exist.
#define EXCLUDED ((Real)-1)
#define SLICES (SLICES_PER_ITEM * GROUP)

typedef struct {
    GLOBAL const Real* points;
    // The sample's rows, which count from the start of all points.
    GLOBAL i64* out;
    i64 first_row;
    u32 len, count, start;
    int dimensions;
} Cloud;

// Fills a Cloud from the arguments that both kernels have.
#define CLOUD_OF(a, nth) cloud_of(a.points, a.dimensions, a.clouds, a.samples, a.starts, a.out, nth)

DEVICE Cloud cloud_of(GLOBAL char* points, Index dimensions, IntList clouds, IntList samples, IntList starts,
                      GLOBAL char* out, Index nth) {
    const i64 first_row = list_get(clouds, nth), first_out = list_get(samples, nth);
    const u32 len = (u32)(list_get(clouds, nth + 1) - first_row), start = (u32)list_get(starts, nth);
    const u32 count = (u32)(list_get(samples, nth + 1) - first_out);
    const Cloud cloud = {(GLOBAL const Real*)points + first_row * dimensions, (GLOBAL i64*)out + first_out, first_row,
                         len, count < len ? count : len, start < len ? start : 0, (int)dimensions};
    return cloud;
}

#if HELD_AXES

// Missing axes are zero, which changes no distance.
typedef struct {
    Real at[HELD_AXES];
} Point;

DEVICE Point point_at(Cloud cloud, u32 row) {
    GLOBAL const Real* const at = cloud.points + (u64)(row < cloud.len ? row : 0) * (u32)cloud.dimensions;
    Point point;
    EACH(axis, HELD_AXES) point.at[axis] = axis < cloud.dimensions ? at[axis] : 0;
    return point;
}

#define EACH_LATER_AXIS(axis, cloud) UNROLL for (int axis = 1; axis < HELD_AXES; axis++)

#else

typedef struct {
    GLOBAL const Real* at;
} Point;

DEVICE Point point_at(Cloud cloud, u32 row) {
    const Point point = {cloud.points + (u64)(row < cloud.len ? row : 0) * (u32)cloud.dimensions};
    return point;
}

#define EACH_LATER_AXIS(axis, cloud) for (int axis = 1; axis < cloud.dimensions; axis++)

#endif

// Returns the lesser of `least` and the squared distance between two points.
DEVICE Real lowered(Real least, Cloud cloud, Point a, Point b) {
    Real sum = (a.at[0] - b.at[0]) * (a.at[0] - b.at[0]);
    EACH_LATER_AXIS(axis, cloud) sum += (a.at[axis] - b.at[axis]) * (a.at[axis] - b.at[axis]);
    return fmin(least, sum);
}

// A point, with its least squared distance to the chosen points.
typedef struct {
    Real distance;
    u32 row;
} Candidate;

DEVICE Candidate candidate_of(Real distance, u32 row) {
    const Candidate candidate = {distance, row};
    return candidate;
}

#define NO_CANDIDATE candidate_of(EXCLUDED, 0xffffffffu)

DEVICE bool precedes(Candidate a, Candidate b) {
    return (a.distance > b.distance) | ((a.distance == b.distance) & (a.row < b.row));
}

DEVICE Candidate better(Candidate a, Candidate b) {
    const bool is_first = precedes(a, b);
    return candidate_of(is_first ? a.distance : b.distance, is_first ? a.row : b.row);
}

// The best two points of a slice.
typedef struct {
    Candidate best, second;
} Leaders;

// How many of a cloud's choices the stored distances reflect, and how many have been made.
typedef struct {
    u32 applied, made;
} Progress;
