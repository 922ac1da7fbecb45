// Copies between arrays that are contiguous along different axes. A group reads one tile along the
// contiguous axis of `from` into shared memory, and writes it along the contiguous axis of `to`, so
// that both the loads and the stores coalesce.
//
// `batch` covers the remaining axes. Its operands are `to` and `from`.

// How one array sees a tile: as lines of `line` adjacent elements, with `stride` bytes between
// lines. Its contiguous axis has `len` elements in `tiles` tiles, and each access moves `lanes`
// elements.
typedef struct {
    Index len, stride, lanes;
    Divisor line, tiles;
} TransposeOperand;

ARGS

ENTRY(transpose) {
    SHARED Word storage[6 * GROUP];
    const Args a = ARGUMENTS;
    const TransposeOperand in = a.in, out = a.out;
    LOCAL char* const tile = (LOCAL char*)storage;

    const Index group = (Index)group_id(0), band = quotient(group, in.tiles), matrix = quotient(band, out.tiles);
    const Index first_in = (group - band * in.tiles.len) * in.line.len;
    const Index first_out = (band - matrix * out.tiles.len) * out.line.len;
    const Index left_in = in.len - first_in, left_out = out.len - first_out;
    const Offsets batch = offsets_of(&a.batch, matrix);
    // An odd pitch puts the elements of a column in different banks of shared memory.
    const Index size = in.line.len * out.line.len, pitch = in.line.len | 1;

    GLOBAL const char* from = a.from + (batch.of[1] + first_out * in.stride + first_in * a.bytes);
    for (Index start = (Index)local_id(0) * in.lanes; start < size; start += ITEMS * GROUP * in.lanes) {
        Word words[ITEMS];
        EACH(item, ITEMS) {
            const Index n = start + item * GROUP * in.lanes, y = quotient(n, in.line), x = n - y * in.line.len;
            words[item] = word_of(0, 0);
            if (n < size && y < left_out && x < left_in) {
                words[item] = load_word(from + (y * in.stride + x * a.bytes), in.lanes * a.bytes);
            }
        }
        EACH(item, ITEMS) EACH(lane, 4) if (lane < in.lanes) {
            const Index n = start + item * GROUP * in.lanes + lane, y = quotient(n, in.line);
            const Index in_tile = n + y * (pitch - in.line.len);
            if (n < size) store_shared(tile + in_tile * a.bytes, a.bytes, get_lane(words[item], a.bytes, lane));
        }
    }
    local_barrier();

    GLOBAL char* to = a.to + (batch.of[0] + first_in * out.stride + first_out * a.bytes);
    for (Index n = (Index)local_id(0) * out.lanes; n < size; n += GROUP * out.lanes) {
        Word word = word_of(0, 0);
        EACH(lane, 4) if (lane < out.lanes) {
            const Index x = quotient(n + lane, out.line), y = n + lane - x * out.line.len;
            word = set_lane(word, a.bytes, lane, load_shared(tile + (y * pitch + x) * a.bytes, a.bytes));
        }
        const Index x = quotient(n, out.line), y = n - x * out.line.len;
        if (y < left_out && x < left_in) store_word(to + (x * out.stride + y * a.bytes), out.lanes * a.bytes, word);
    }
}
