// Encodes the types of a CUDA kernel's parameters as integers in a template argument list. The host
// reads them back from the mangled name of `raddle_signature` (src/drivers/cuda/signature.rs). It
// defines RADDLE_INT8, RADDLE_FLOAT32 and so on as the dtypes' codes.

struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;

template <class T> struct raddle_element { static const int code = RADDLE_UNKNOWN; };
template <class T> struct raddle_element<volatile T> : raddle_element<T> {};
template <class T, size_t N> struct raddle_element<T[N]> : raddle_element<T> {};

#define RADDLE_ELEMENT(T, CODE) template <> struct raddle_element<T> { static const int code = CODE; };
#define RADDLE_VECTORS(T, name, CODE) \
    RADDLE_ELEMENT(T, CODE) RADDLE_ELEMENT(name##2, CODE) RADDLE_ELEMENT(name##3, CODE) RADDLE_ELEMENT(name##4, CODE)

RADDLE_ELEMENT(bool, RADDLE_BOOL)
RADDLE_VECTORS(signed char, char, RADDLE_INT8)
RADDLE_VECTORS(short, short, RADDLE_INT16)
RADDLE_VECTORS(int, int, RADDLE_INT32)
RADDLE_VECTORS(long, long, RADDLE_INT64)
RADDLE_VECTORS(long long, longlong, RADDLE_INT64)
RADDLE_VECTORS(unsigned char, uchar, RADDLE_UINT8)
RADDLE_VECTORS(unsigned short, ushort, RADDLE_UINT16)
RADDLE_VECTORS(unsigned int, uint, RADDLE_UINT32)
RADDLE_VECTORS(unsigned long, ulong, RADDLE_UINT64)
RADDLE_VECTORS(unsigned long long, ulonglong, RADDLE_UINT64)
RADDLE_VECTORS(float, float, RADDLE_FLOAT32)
RADDLE_VECTORS(double, double, RADDLE_FLOAT64)
RADDLE_ELEMENT(__half, RADDLE_FLOAT16)
RADDLE_ELEMENT(__half2, RADDLE_FLOAT16)
RADDLE_ELEMENT(__nv_bfloat16, RADDLE_BFLOAT16)
RADDLE_ELEMENT(__nv_bfloat162, RADDLE_BFLOAT16)

// A parameter's code is four times its dtype's, plus 1 for a pointer or 2 for a pointer to const.
template <class T> struct raddle_parameter { static const int code = 4 * raddle_element<T>::code; };
template <class T> struct raddle_parameter<T*> { static const int code = 4 * raddle_element<T>::code + 1; };
template <class T> struct raddle_parameter<const T*> { static const int code = 4 * raddle_element<T>::code + 2; };

template <int... Codes> struct raddle_codes {};
template <class... P> __device__ raddle_codes<raddle_parameter<P>::code...> raddle_codes_of(void (*)(P...));
template <class Codes> __device__ char raddle_signature;
