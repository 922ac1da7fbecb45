// Packs a contiguous mask, aligned to 16 bytes, into bits. Each work-item writes one 32-bit word. A
// group's 32 * GROUP elements are one tile, whose number of set bits goes to `counts`.

ARGS

// Returns one bit for each of eight bytes, set if the byte is not zero.
DEVICE u32 bits_of_bytes(u64 bytes) {
    const u64 low = 0x7f7f7f7f7f7f7f7f, flags = (((bytes & low) + low) | bytes) & ~low;
    return (u32)((flags >> 7) * 0x0102040810204080 >> 56);
}

ENTRY(pack_mask) {
    SHARED u32 scratch[SUM_SCRATCH];
    const Args a = ARGUMENTS;
    const Index id = (Index)global_id(0), first = 32 * id;
    u32 bits = 0;
    if (first + 32 <= a.size) {
        EACH(k, 2) {
            const Word bytes = load_word(a.mask + first + 16 * k, 16);
            bits |= (bits_of_bytes(bytes.x) | bits_of_bytes(bytes.y) << 8) << 16 * k;
        }
    } else {
        for (Index n = first; n < a.size; n++) bits |= (u32)(a.mask[n] != 0) << (n - first);
    }
    ((GLOBAL u32*)a.words)[id] = bits;
    const GroupSum sums = group_sum(popcount(bits), scratch);
    if (local_id(0) == 0) list_set(a.counts, (Index)group_id(0), sums.total);
}
