// Turns the low `row_bits` bits of each sorted key into a row of the result. With a cell those bits
// are an image's number, which also gives the shift.

ARGS

ENTRY(write_neighbors) {
    const Args a = ARGUMENTS;
    const Index pair = element_index(0);
    if (pair >= a.pairs) return;
    // A key is out of bounds only if another thread changed the points during the search.
    const Index found = index_min((Index)(list_get(a.keys, pair) & (((u64)1 << a.row_bits) - 1)), a.size - 1);
    list_set(a.rows, pair, list_get_or_nth(a.images.rows, found));
    if (!a.shifts) return;
    const Index query = segment_of(a.lists, pair), dimensions = a.images.dimensions;
    for (Index axis = 0; axis < dimensions; axis++) {
        ((GLOBAL i32*)a.shifts)[pair * dimensions + axis] = shift_of(&a.images, found, query, axis);
    }
}
