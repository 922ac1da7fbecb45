// Computes running sums or products (OP) within each segment, from its end if `reverse`. One
// work-item takes one column of one segment. Each `block` rows, a multiple of BATCH, are combined
// in order, and then with the final result of the block before.

ARGS

ENTRY(segment_scan) {
    const Args a = ARGUMENTS;
    const Index segment = quotient(element_index(0), a.width);
    if (segment >= a.count) return;
    const Index start = (Index)list_get(a.offsets, segment), len = (Index)list_get(a.offsets, segment + 1) - start;
    const Index column = element_index(0) - segment * a.width.len, bytes = size_of(a.dtype);
    const Index origin = ((a.reverse ? start + len - 1 : start) * a.width.len + column) * bytes;
    const Index step = (a.reverse ? -bytes : bytes) * a.width.len;
    Number total = widen(a.dtype, word_of(0, 0)), carry = total, result = total;
    Index block_start = 0;
    for (Index first = 0; first < len; first += BATCH) {
        if (first - block_start == a.block) {
            block_start = first;
            carry = result;
        }
        Number batch[BATCH];
        EACH(k, BATCH) batch[k] = widen(a.dtype, load_item(a.values + (origin + index_min(first + k, len - 1) * step), a.dtype));
        EACH(k, BATCH) if (first + k < len) {
            total = first + k == block_start ? batch[k] : OP(total, batch[k]);
            result = block_start == 0 ? total : OP(total, carry);
            store_item(a.out + (origin + (first + k) * step), a.dtype, narrow(a.dtype, result));
        }
    }
}
