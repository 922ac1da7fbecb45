// The periodic images of a search, whose fields raddle_core's `Images` explains. The tree then holds
// images, and a "row" in it is an image's number. `rows` is absent if the search has no cell.

typedef struct {
    IntList rows;
    GLOBAL char *shifts, *query_shifts, *points, *queries, *cells;
    Index dimensions, cell_step;
} Images;

DEVICE i32 shift_of(const Images* images, Index image, Index query, Index axis) {
    const i32 to_image = ((GLOBAL const i32*)images->shifts)[image * images->dimensions + axis];
    return to_image - ((GLOBAL const i32*)images->query_shifts)[query * images->dimensions + axis];
}

DEVICE bool is_own_image(const Images* images, Index image, Index query) {
    bool is_own = (Index)list_get(images->rows, image) == query;
    for (Index axis = 0; is_own && axis < images->dimensions; axis++) is_own = shift_of(images, image, query, axis) == 0;
    return is_own;
}

// The squared distance that defines the result, from the original points and the shift.
DEVICE Real defined_distance(const Images* images, Index image, Index query, Index cloud) {
    const Index dimensions = images->dimensions;
    GLOBAL const Real* const to = (GLOBAL const Real*)images->points + (Index)list_get(images->rows, image) * dimensions;
    GLOBAL const Real* const from = (GLOBAL const Real*)images->queries + query * dimensions;
    GLOBAL const Real* const cell = (GLOBAL const Real*)images->cells + cloud * images->cell_step;
    Real squared = 0;
    for (Index axis = 0; axis < dimensions; axis++) {
        Real offset = 0;
        for (Index nth = 0; nth < dimensions; nth++) offset += (Real)shift_of(images, image, query, nth) * cell[nth * dimensions + axis];
        const Real gap = (to[axis] - from[axis]) + offset;
        squared += gap * gap;
    }
    return squared;
}
