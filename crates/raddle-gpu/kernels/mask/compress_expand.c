// Moves the rows that a bit mask selects. COMPRESS copies them from `base` to consecutive rows of
// `dense`, EXPAND copies them back, and LIST_OFFSETS writes their offsets to `dense`.
//
// Each tile of 32 * GROUP mask bits has `parts` groups. Each group first lists the tile's set bits
// in shared memory, so that no work-item idles on an unset bit. The groups then divide the words of
// the selected rows among them.
//
// `starts` has the number of set bits before each tile. The layout `mask` turns a mask position
// into an offset in `base`. The layout `row` covers the `width` words of a row, in `base` and
// `dense`.

// In the order of `Action` in compress_expand.rs.
enum { LIST_OFFSETS, COMPRESS, EXPAND };

ARGS

ENTRY(compress_expand) {
    SHARED u16 kept[32 * GROUP];
    SHARED u32 scratch[SUM_SCRATCH];
    const Args a = ARGUMENTS;
    const int id = (int)local_id(0);
    const Index tile = quotient((Index)group_id(0), a.parts), part = (Index)group_id(0) - tile * a.parts.len;

    u32 bits = ((GLOBAL const u32*)a.words)[tile * GROUP + id];
    const GroupSum sums = group_sum(popcount(bits), scratch);
    for (u32 next = sums.before; bits != 0; bits &= bits - 1) {
        kept[next++] = 32 * id + popcount(~bits & (bits - 1));
    }
    local_barrier();

    const Index first = (Index)((GLOBAL const i64*)a.starts)[tile], size = sums.total * a.width.len;
    // Start `lead` words before this tile's part of `dense`, so each warp's accesses align to 32 words.
    const Index lead = size ? first * a.width.len % 32 : 0;
    for (Index start = part * ITEMS * GROUP + id - lead; start < size; start += a.parts.len * ITEMS * GROUP) {
        Word words[ITEMS];
        Index destinations[ITEMS];
        EACH(item, ITEMS) {
            const Index n = start + item * GROUP < 0 ? 0 : index_min(start + item * GROUP, size - 1);
            const Index nth = a.row.rank ? quotient(n, a.width) : n;
            const Offsets column = offsets_of(&a.row, n - nth * a.width.len);
            const Index in_base = offsets_of(&a.mask, tile * 32 * GROUP + kept[nth]).of[0] + column.of[0];
            const Index in_dense = (first + nth) * a.dense_stride + column.of[1];
            destinations[item] = a.action == EXPAND ? in_base : in_dense;
            if (a.action == LIST_OFFSETS) words[item] = word_of(in_base, 0);
            else words[item] = load_word(a.action == EXPAND ? a.dense + in_dense : a.base + in_base, a.bytes);
        }
        EACH(item, ITEMS) if (start + item * GROUP >= 0 && start + item * GROUP < size) {
            store_word((a.action == EXPAND ? a.base : a.dense) + destinations[item], a.bytes, words[item]);
        }
    }
}
