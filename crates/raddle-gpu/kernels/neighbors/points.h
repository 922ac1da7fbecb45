// The coordinates of a neighbour search, and the layout in which its kernels keep them. The host
// defines IS_DOUBLE.

#if IS_DOUBLE
typedef f64 Real;
#define real_of_bits f64_of_bits
#define bits_of_real bits_of_f64
#else
typedef f32 Real;
#define real_of_bits(bits) f32_of_bits((u32)(bits))
#define bits_of_real bits_of_f32
#endif

// A record is the bits of a point's row number, then its coordinates, then zeros, which change no
// distance. It is cut into quads, so a point of three dimensions takes one load. An array of records
// has a plane for each quad, so that adjacent work-items read adjacent quads.
typedef struct __attribute__((aligned(16))) {
    Real at[4];
} Quad;

typedef struct {
    GLOBAL char* at;
    Index size, planes;
} Records;

DEVICE GLOBAL Quad* quad_at(Records records, Index plane, Index nth) {
    return (GLOBAL Quad*)records.at + (plane * records.size + nth);
}

DEVICE u32 row_of(Quad first) { return (u32)bits_of_real(first.at[0]); }

// Above the number of any row.
#define NO_ROW 0x7fffffffu
