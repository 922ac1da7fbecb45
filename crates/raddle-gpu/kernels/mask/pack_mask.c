// Packs a contiguous mask, aligned to 16 bytes, into bits. A group's 32 * GROUP elements are one
// tile, whose number of set bits goes to `counts`. Each work-item writes two halves of 32-bit words,
// GROUP halves apart, so that adjacent work-items load adjacent bytes.

ARGS

// Returns one bit for each of eight bytes, set if the byte is not zero.
DEVICE u32 bits_of_bytes(u64 bytes) {
    const u64 low = 0x7f7f7f7f7f7f7f7f, flags = (((bytes & low) + low) | bytes) & ~low;
    return (u32)((flags >> 7) * 0x0102040810204080 >> 56);
}

ENTRY(pack_mask) {
    SHARED u32 scratch[SUM_SCRATCH];
    const Args a = ARGUMENTS;
    const Index first_half = (Index)group_id(0) * 2 * GROUP + (Index)local_id(0);
    u32 bits[2];
    EACH(k, 2) {
        const Index first = 16 * (first_half + k * GROUP);
        bits[k] = 0;
        if (first + 16 <= a.size) {
            const Word bytes = load_word(a.mask + first, 16);
            bits[k] = bits_of_bytes(bytes.x) | bits_of_bytes(bytes.y) << 8;
        } else {
            for (Index n = first; n < a.size; n++) bits[k] |= (u32)(a.mask[n] != 0) << (n - first);
        }
    }
    EACH(k, 2) ((GLOBAL u16*)a.words)[first_half + k * GROUP] = bits[k];
    const GroupSum sums = group_sum(popcount(bits[0] | bits[1] << 16), scratch);
    if (local_id(0) == 0) list_set(a.counts, (Index)group_id(0), sums.total);
}
