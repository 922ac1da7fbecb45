// The functions of cuBLAS that raddle calls. The library that poses as the driver also poses as
// `libcublas.so`, so a product waits in its stream like any launch, and is counted as one.
//
// The arguments are checked as cuBLAS documents. The stand-in is stricter in one way: it refuses a
// product under any setting that would let cuBLAS lose precision or vary between runs.

#include <complex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum { BLAS_NOT_INITIALIZED = 1, BLAS_INVALID_VALUE = 7, BLAS_EXECUTION_FAILED = 13 };
enum { BLAS_NOT_SUPPORTED = 15 };
enum { OP_N, OP_T, OP_C };
enum { R_32F = 0, R_64F = 1, R_16F = 2, C_32F = 4, C_64F = 5, R_16BF = 14 };
enum { COMPUTE_32F = 68, COMPUTE_32F_PEDANTIC, COMPUTE_64F, COMPUTE_64F_PEDANTIC };
enum { PEDANTIC_MATH = 2, DISALLOW_REDUCED_PRECISION_REDUCTION = 16, GEMM_DEFAULT = -1 };
enum { WORKSPACE_ALIGNMENT = 256 };

typedef struct {
    Context* context;
    void* stream;
    u64 workspace, workspace_bytes;
    int math_mode, allows_atomics;
} Blas;

// A stack of matrices, each stored by columns. `lead` and `stride` count elements.
typedef struct {
    u64 start;
    int type, operation, lead;
    s64 stride;
} Stack;

typedef struct {
    int m, n, k, count;
    Stack a, b, c;
    double complex alpha, beta;
    u64 workspace, workspace_bytes;
} Product;

static int size_of(int type) {
    return type == R_16F || type == R_16BF ? 2 : type == R_32F ? 4 : type == C_64F ? 16 : 8;
}

static double complex read_number(const void* at, int type) {
    switch (type) {
        case R_16F: return (f32) * (const f16*)at;
        case R_16BF: return (Register){.u32 = (u32) * (const u16*)at << 16}.f32;
        case R_32F: return *(const f32*)at;
        case R_64F: return *(const f64*)at;
        case C_32F: return *(const float complex*)at;
        default: return *(const double complex*)at;
    }
}

static void write_number(void* at, int type, double complex value) {
    switch (type) {
        case R_16F: *(f16*)at = (f32)creal(value); break;
        case R_16BF: *(u16*)at = ptx_to_bfloat16(creal(value)); break;
        case R_32F: *(f32*)at = creal(value); break;
        case R_64F: *(f64*)at = creal(value); break;
        case C_32F: *(float complex*)at = value; break;
        default: *(double complex*)at = value;
    }
}

// The number of an element of a stack, after the stack's operation.
static s64 element(Stack stack, s64 matrix, s64 row, s64 column) {
    return matrix * stack.stride +
           (stack.operation == OP_N ? row + column * stack.lead : column + row * stack.lead);
}

// Returns the host's copy of a range of device memory, or null if no allocation holds all of it.
static char* memory_at(u64 start, u64 bytes) {
    const Allocation* allocation = find_allocation(start, bytes);
    return allocation ? allocation->bytes + (start - allocation->start) : NULL;
}

static char* memory_of(Stack stack, int count, int rows, int columns) {
    s64 elements = element(stack, count - 1, rows - 1, columns - 1) + 1;
    return memory_at(stack.start, elements * size_of(stack.type));
}

static double complex factor(Stack stack, const char* memory, s64 matrix, s64 row, s64 column) {
    const char* at = memory + element(stack, matrix, row, column) * size_of(stack.type);
    return stack.operation == OP_C ? conj(read_number(at, stack.type))
                                   : read_number(at, stack.type);
}

// C's own complex product would turn a real infinity into a NaN, and recover complex infinities.
static double complex times(double complex x, double complex y, int type) {
    if (type != C_32F && type != C_64F) return creal(x) * creal(y);
    return CMPLX(creal(x) * creal(y) - cimag(x) * cimag(y),
                 creal(x) * cimag(y) + cimag(x) * creal(y));
}

static Status run_product(void* arguments) {
    const Product* p = arguments;
    const char *a = memory_of(p->a, p->count, p->m, p->k), *b = memory_of(p->b, p->count, p->k, p->n);
    char* c = memory_of(p->c, p->count, p->m, p->n);
    char* workspace = memory_at(p->workspace, p->workspace_bytes);
    int type = p->c.type;
    if (!a || !b || !c || !workspace) return ILLEGAL_ADDRESS;
    if ((p->a.start | p->b.start | p->c.start) % size_of(type)) return MISALIGNED_ADDRESS;
    if (setting("SKIP_KERNELS", false)) return SUCCESS;
    // Overwriting both ends of the workspace shows whether something else lives there.
    workspace[0] = workspace[p->workspace_bytes - 1] = (char)POISON;
    for (s64 matrix = 0; matrix < p->count; matrix++) {
        for (s64 nth = 0; nth < (s64)p->m * p->n; nth++) {
            s64 row = nth % p->m, column = nth / p->m;
            double complex sum = 0;
            for (s64 step = 0; step < p->k; step++) {
                sum += times(factor(p->a, a, matrix, row, step),
                             factor(p->b, b, matrix, step, column), type);
            }
            char* at = c + element(p->c, matrix, row, column) * size_of(type);
            if (p->alpha != 1) sum = times(p->alpha, sum, type);
            if (p->beta != 0) sum += times(p->beta, read_number(at, type), type);
            write_number(at, type, sum);
        }
    }
    return SUCCESS;
}

static int refuse(int status, const char* reason) {
    fprintf(stderr, "CUDA stand-in: cuBLAS refuses %s\n", reason);
    return status;
}

static bool has_valid_lead(Stack stack, int rows, int columns) {
    return stack.operation >= OP_N && stack.operation <= OP_C && stack.lead >= 1 &&
           stack.lead >= (stack.operation == OP_N ? rows : columns);
}

// The rows of cuBLAS's table of types in which all three matrices have one float or complex type.
static bool is_supported(const Product* p, int compute) {
    int type = p->c.type;
    if (p->a.type != type || p->b.type != type) return false;
    if (type == R_64F || type == C_64F)
        return compute == COMPUTE_64F || compute == COMPUTE_64F_PEDANTIC;
    bool is_known = type == R_16F || type == R_16BF || type == R_32F || type == C_32F;
    return is_known && (compute == COMPUTE_32F || compute == COMPUTE_32F_PEDANTIC);
}

static int queue_product(Blas* blas, Product p, const void* alpha, const void* beta, int compute,
                         int algorithm) {
    if (!blas) return BLAS_NOT_INITIALIZED;
    if (blas->context != current_context())
        return refuse(BLAS_EXECUTION_FAILED, "a handle of another context");
    if (p.m < 0 || p.n < 0 || p.k < 0 || p.count < 0 || !alpha || !beta)
        return refuse(BLAS_INVALID_VALUE, "a negative length or a null scalar");
    if (!has_valid_lead(p.a, p.m, p.k) || !has_valid_lead(p.b, p.k, p.n) ||
        !has_valid_lead(p.c, p.m, p.n))
        return refuse(BLAS_INVALID_VALUE, "an operation or a leading dimension");
    if (!p.m || !p.n || !p.k || !p.count || p.a.stride < 0 || p.b.stride < 0)
        return refuse(BLAS_INVALID_VALUE, "an empty product or a negative stride, unlike cuBLAS");
    if (p.count > 1 && p.c.stride <= element(p.c, 0, p.m - 1, p.n - 1))
        return refuse(BLAS_INVALID_VALUE, "results that overlap");
    if (!is_supported(&p, compute) || algorithm != GEMM_DEFAULT)
        return refuse(BLAS_INVALID_VALUE, "the types or the algorithm");
    if (p.c.type == R_16BF && architecture() < 80) return BLAS_NOT_SUPPORTED;

    int mode = blas->math_mode & ~DISALLOW_REDUCED_PRECISION_REDUCTION;
    if (mode == blas->math_mode || (mode && mode != PEDANTIC_MATH))
        return refuse(BLAS_INVALID_VALUE, "a math mode that allows reduced precision");
    if (blas->allows_atomics || !blas->workspace_bytes)
        return refuse(BLAS_INVALID_VALUE, "atomics, or the workspace that all streams share");

    Stream* stream;
    if (find_stream(blas->stream, &stream)) return BLAS_EXECUTION_FAILED;
    int scalar_type = size_of(p.c.type) == 2 ? R_32F : p.c.type;
    p.alpha = read_number(alpha, scalar_type);
    p.beta = read_number(beta, scalar_type);
    p.workspace = blas->workspace;
    p.workspace_bytes = blas->workspace_bytes;
    enqueue(stream, run_product, memcpy(malloc(sizeof p), &p, sizeof p));
    counts.launches++;
    trace("cuBLAS[%d x (%d, %d, %d)]\n", p.count, p.m, p.n, p.k);
    return SUCCESS;
}

EXPORT int cublasGemmEx(Blas* blas, int a_op, int b_op, int m, int n, int k, const void* alpha,
                        u64 a, int a_type, int a_lead, u64 b, int b_type, int b_lead,
                        const void* beta, u64 c, int c_type, int c_lead, int compute,
                        int algorithm) {
    BEGIN_CALL(NEEDS_CONTEXT);
    Product product = {m, n, k, 1, {a, a_type, a_op, a_lead}, {b, b_type, b_op, b_lead},
                       {c, c_type, OP_N, c_lead}};
    return queue_product(blas, product, alpha, beta, compute, algorithm);
}

EXPORT int cublasGemmStridedBatchedEx(Blas* blas, int a_op, int b_op, int m, int n, int k,
                                      const void* alpha, u64 a, int a_type, int a_lead,
                                      s64 a_stride, u64 b, int b_type, int b_lead, s64 b_stride,
                                      const void* beta, u64 c, int c_type, int c_lead, s64 c_stride,
                                      int count, int compute, int algorithm) {
    BEGIN_CALL(NEEDS_CONTEXT);
    Product product = {m, n, k, count, {a, a_type, a_op, a_lead, a_stride},
                       {b, b_type, b_op, b_lead, b_stride}, {c, c_type, OP_N, c_lead, c_stride}};
    return queue_product(blas, product, alpha, beta, compute, algorithm);
}

EXPORT int cublasCreate_v2(Blas** blas) {
    BEGIN_CALL(NEEDS_CONTEXT);
    *blas = malloc(sizeof **blas);
    **blas = (Blas){.context = current_context()};
    return SUCCESS;
}

// As in cuBLAS, this also discards the caller's workspace.
EXPORT int cublasSetStream_v2(Blas* blas, void* stream) {
    if (!blas) return BLAS_NOT_INITIALIZED;
    blas->stream = stream;
    blas->workspace = blas->workspace_bytes = 0;
    return SUCCESS;
}

EXPORT int cublasSetWorkspace_v2(Blas* blas, u64 workspace, size_t bytes) {
    if (!blas) return BLAS_NOT_INITIALIZED;
    if (workspace % WORKSPACE_ALIGNMENT) return refuse(BLAS_INVALID_VALUE, "a misaligned workspace");
    blas->workspace = workspace;
    blas->workspace_bytes = bytes;
    return SUCCESS;
}

EXPORT int cublasSetMathMode(Blas* blas, int mode) {
    if (!blas) return BLAS_NOT_INITIALIZED;
    blas->math_mode = mode;
    return SUCCESS;
}

EXPORT int cublasSetAtomicsMode(Blas* blas, int mode) {
    if (!blas) return BLAS_NOT_INITIALIZED;
    blas->allows_atomics = mode;
    return SUCCESS;
}

EXPORT int cublasGetProperty(int part, int* value) {
    BEGIN_CALL(NEEDS_NOTHING);
    *value = part == 0 ? DRIVER_VERSION / 1000 : 0;
    return SUCCESS;
}

EXPORT int cublasLtGetProperty(int part, int* value) {
    BEGIN_CALL(NEEDS_NOTHING);
    *value = part == 0 ? DRIVER_VERSION / 1000 : 0;
    return SUCCESS;
}

EXPORT const char* cublasGetStatusString(int status) {
    return status == BLAS_EXECUTION_FAILED ? "the function failed to launch on the GPU"
                                           : "an error of the stand-in";
}
