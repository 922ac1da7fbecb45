// Finds the lanes of a warp that hold equal numbers.

#define WARP 32

#if HAS_WARPS

#define ALL_LANES 0xffffffffu

// Returns a bit for each lane whose `number` has the same low `bits` bits as this lane's. The whole
// warp must call this. Unlike match.any, votes need no recent GPU, and take a fixed time.
DEVICE u32 matching_lanes(u32 number, int bits) {
    u32 differing = 0;
    EACH(bit, bits) {
        const i32 own_bit_everywhere = (i32)(number << (31 - bit)) >> 31;
        differing |= __ballot_sync(ALL_LANES, own_bit_everywhere < 0) ^ (u32)own_bit_everywhere;
    }
    return ~differing;
}

#endif
