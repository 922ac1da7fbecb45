// The portable prelude for CUDA, which precedes every kernel, including users' own. It defines the
// same names as opencl.h, so that one source compiles for both drivers.

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

#define KERNEL extern "C" __global__
#define DEVICE static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)

DEVICE i64 local_id(int d) { return d == 0 ? threadIdx.x : d == 1 ? threadIdx.y : threadIdx.z; }
DEVICE i64 group_id(int d) { return d == 0 ? blockIdx.x : d == 1 ? blockIdx.y : blockIdx.z; }
DEVICE i64 local_size(int d) { return d == 0 ? blockDim.x : d == 1 ? blockDim.y : blockDim.z; }
DEVICE i64 num_groups(int d) { return d == 0 ? gridDim.x : d == 1 ? gridDim.y : gridDim.z; }
DEVICE i64 global_id(int d) { return group_id(d) * local_size(d) + local_id(d); }
DEVICE i64 global_size(int d) { return num_groups(d) * local_size(d); }
DEVICE void local_barrier() { __syncthreads(); }

// GROUP is defined only for the kernels that raddle writes or generates, so users' C sources are
// free to use the names below.
#ifdef GROUP

#define ENTRY(name) KERNEL void __launch_bounds__(GROUP) name(PARAMETERS)
// Makes ptxas fit `items` work-items on a processor. Left to itself, it may spill to fit more.
#define ENTRY_FITTING(name, items) KERNEL void __launch_bounds__(GROUP, (items) / GROUP) name(PARAMETERS)
#define OUT_OF_LINE static __device__ __noinline__
#define HAS_WARPS 1

typedef ulonglong2 Word;
#define word_of make_ulonglong2

#define popcount __popc
#define mul_high_u32 __umulhi
#define mul_high_u64 __umul64hi
#define f32_of_bits __uint_as_float
#define bits_of_f32 __float_as_uint
#define f64_of_bits(bits) __longlong_as_double((i64)(bits))
#define bits_of_f64(x) ((u64)__double_as_longlong(x))

#define atomic_or atomicOr
#define atomic_add atomicAdd
#define atomic_min atomicMin
#define atomic_max atomicMax
#define atomic_cmpxchg atomicCAS
#define atom_add atomicAdd
#define atom_min atomicMin
#define atom_max atomicMax
#define atom_cmpxchg atomicCAS
#if __CUDA_ARCH__ >= 600
#define atomic_add_float atomicAdd
#endif

// CUDA's hypot may round the largest finite result up to infinity. This version does not: it scales
// the operands by a power of two, which is exact, and so is the square root of a single square.
#define SCALED_HYPOT(Real, threshold, shrink, grow)                                       \
    DEVICE Real scaled_hypot(Real a, Real b) {                                            \
        const bool is_first = fabs(a) > fabs(b);                                          \
        const Real large = fabs(is_first ? a : b), small = is_first ? b : a;              \
        const Real in = large > threshold ? shrink : large < 1 / threshold ? grow : 1;    \
        const Real out = large > threshold ? 1 / shrink : large < 1 / threshold ? 1 / grow : 1; \
        const Real x = large * in, y = small * in;                                        \
        return isinf(a) || isinf(b) ? (Real)INFINITY : sqrt(fma(x, x, y * y)) * out;      \
    }
SCALED_HYPOT(f32, 0x1p50f, 0x1p-80f, 0x1p100f)
SCALED_HYPOT(f64, 0x1p500, 0x1p-600, 0x1p600)
#define hypot scaled_hypot

DEVICE f32 f16_to_f32(u16 bits) {
    f32 x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

DEVICE u16 f32_to_f16(f32 x) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

#endif
