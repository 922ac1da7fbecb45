// The counter-based generator Philox4x32-10. It makes the same draws as raddle_core::RandomStream,
// which documents them, and needs only the driver's prelude.

typedef struct {
    u64 seed, key;
} RandomStream;

// The 128 bits of a stream's `nth` draw.
DEVICE Word random_bits(RandomStream stream, u64 nth) {
    u32 a = (u32)nth, b = (u32)(nth >> 32), c = (u32)stream.key, d = (u32)(stream.key >> 32);
    u32 low_key = (u32)stream.seed, high_key = (u32)(stream.seed >> 32);
    _Pragma("unroll") for (int turn = 0; turn < 10; turn++) {
        const u64 from_a = (u64)a * 0xd2511f53u, from_c = (u64)c * 0xcd9e8d57u;
        a = (u32)(from_c >> 32) ^ b ^ low_key;
        b = (u32)from_c;
        c = (u32)(from_a >> 32) ^ d ^ high_key;
        d = (u32)from_a;
        low_key += 0x9e3779b9u;
        high_key += 0xbb67ae85u;
    }
    return word_of(a | (u64)b << 32, c | (u64)d << 32);
}

// The `nth` draw as an integer below `bound`.
DEVICE u64 random_below(RandomStream stream, u64 nth, u64 bound) {
    const Word bits = random_bits(stream, nth);
    const u64 carried = mul_high_u64((u64)bits.x, bound), middle = bits.y * bound + carried;
    return mul_high_u64((u64)bits.y, bound) + (middle < carried);
}
