//! The table of elementwise operations. Eager calls, segment terms, compiled kernels and the pygpu
//! layer all read it, so a new function needs only an entry here and its test.

/// Calls a macro with the table of elementwise operations. An entry has:
///
/// 1. Its [`MapOp`](crate::MapOp) variant, its name, its operands and its documentation.
/// 2. In brackets, its CPU code for each family of dtypes. The `raddle` crate composes the
///    operation from others for any remaining dtype, or refuses that dtype.
/// 3. In braces, the fields of [`Operation`](crate::Operation) that differ from the defaults.
///
/// | family | dtypes | code |
/// |---|---|---|
/// | `any` | all | an expression for one element |
/// | `signless` | all | the same, where signed integers can share the loops of unsigned ones |
/// | `arithmetic` | all | as `signless`, with an extra loop for updates in place |
/// | `inexact` | real and complex floats | an expression, with an extra loop for updates in place |
/// | `bitwise` | booleans and integers | an expression that ignores the sign |
/// | `boolean`, `integer`, `float` | that kind | an expression |
/// | `simd_math` | real floats | the name of a function in `raddle-math` |
/// | `swapped` | all | another entry, to be called with its operands swapped |
/// | `select` | all | none: the loop copies the bits of one operand or the other |
#[doc(hidden)]
#[macro_export]
macro_rules! operation_table {
    ($callback:ident) => { $callback! {
        Add "add"(a, b) "`a + b`. Integers wrap around; on booleans it is `or`."
            [arithmetic(Number::add(a, b))]
            { c: "add(a, b)", operator: Some("+"), derivatives: &["1", "1"] }
        Subtract "subtract"(a, b) "`a - b`. Integers wrap around."
            [arithmetic(Number::subtract(a, b))]
            { c: "subtract(a, b)", operator: Some("-"), derivatives: &["1", "-1"] }
        Multiply "multiply"(a, b) "`a * b`. Integers wrap around; on booleans it is `and`."
            [arithmetic(Number::multiply(a, b))]
            { c: "multiply(a, b)", operator: Some("*"), derivatives: &["b", "a"] }
        Divide "divide"(a, b) "`a / b`, always in floating point."
            [inexact(Inexact::divide(a, b))]
            {
                c: "divide(a, b)",
                promotion: ToFloat64,
                operator: Some("/"),
                aliases: &["true_divide"],
                derivatives: &["1 / b", "-y / b"],
            }
        FloorDivide "floor_divide"(a, b)
            "`a // b`, rounded down. An integer divided by zero gives 0."
            [integer(a.floor_divide(b)), simd_math(floor_divide)]
            { c: "floor_divide(a, b)", promotion: BoolToInt8, derivatives: &["0", "0"] }
        Remainder "remainder"(a, b)
            "`a % b`, with the sign of `b`. An integer divided by zero leaves 0."
            [integer(a.remainder(b)), simd_math(remainder)]
            {
                c: "modulo(a, b)",
                promotion: BoolToInt8,
                aliases: &["mod"],
                derivatives: &["1", "-floor_divide(a, b)"],
            }
        Fmod "fmod"(a, b) "The remainder of `a / b`, with the sign of `a`."
            [integer(a.fmod(b)), simd_math(fmod)]
            {
                c: "truncated_modulo(a, b)",
                promotion: BoolToInt8,
                derivatives: &["1", "-trunc(a / b)"],
            }
        Power "pow"(a, b) "`a ** b`. An integer cannot be raised to a negative power."
            [integer(a.power(b)), simd_math(pow)]
            {
                c: "power(a, b)",
                promotion: BoolToInt8,
                aliases: &["power"],
                derivatives: &["where(b == 0, 0, b * a ** (b - 1))", "where(a == 0, 0, y * log(a))"],
            }
        Negative "negative"(a) "`-a`."
            [signless(a.negative())] { c: "negative(a)", operator: Some("-"), derivatives: &["-1"] }
        Positive "positive"(a) "`+a`, which is a copy."
            [] { c: "a", operator: Some("+"), derivatives: &["1"] }
        Abs "abs"(a) "The distance of `a` from zero."
            [integer(a.magnitude()), float(a.abs())]
            { c: "magnitude(a)", aliases: &["absolute"], derivatives: &["sign(a)"] }
        Sign "sign"(a) "-1, 0 or 1; for a complex number, `a / abs(a)`."
            [integer(a.sign()), float(a.sign())] { c: "sign_of(a)", derivatives: &["0"] }
        Square "square"(a) "`a * a`."
            [signless(a.multiply(a))]
            { c: "multiply(a, a)", promotion: BoolToInt8, derivatives: &["2 * a"] }
        Reciprocal "reciprocal"(a) "`1 / a`, which is truncated for an integer."
            [integer(a.reciprocal()), float(1.0 / a)]
            { c: "reciprocal(a)", promotion: BoolToInt8, derivatives: &["-y * y"] }
        Conj "conj"(a) "The complex conjugate of `a`."
            [] { c: "a", promotion: BoolToInt8, aliases: &["conjugate"], derivatives: &["1"] }
        Maximum "maximum"(a, b)
            "The greater of `a` and `b`. NaN propagates, and +0 is greater than -0."
            [any(Number::maximum(a, b))]
            { c: "maximum(a, b)", derivatives: &["(1 + sign(a - b)) / 2", "(1 + sign(b - a)) / 2"] }
        Minimum "minimum"(a, b)
            "The lesser of `a` and `b`. NaN propagates, and -0 is less than +0."
            [any(Number::minimum(a, b))]
            { c: "minimum(a, b)", derivatives: &["(1 + sign(b - a)) / 2", "(1 + sign(a - b)) / 2"] }
        Clip "clip"(a, b, c) "`a`, but at least `b` and at most `c`."
            [boolean((a | b) & c), integer(a.max(b).min(c)), float(Number::minimum(Number::maximum(a, b), c))]
            {
                c: "minimum(maximum(a, b), c)",
                derivatives: &["(b <= a) & (a <= c)", "(a < b) & (b <= c)", "c < maximum(a, b)"],
            }
        Where "where"(a, b, c) "`b` where `a` is true, otherwise `c`."
            [select()] { c: "a ? b : c", derivatives: &["0", "a != 0", "a == 0"] }

        Equal "equal"(a, b) "`a == b`."
            [signless(a.equal(b))] { c: "equal(a, b)", returns_bool: true, operator: Some("==") }
        NotEqual "not_equal"(a, b) "`a != b`."
            [signless(!a.equal(b))] { c: "!equal(a, b)", returns_bool: true, operator: Some("!=") }
        Less "less"(a, b) "`a < b`."
            [any(a.less(b))] { c: "less(a, b)", returns_bool: true, operator: Some("<") }
        LessEqual "less_equal"(a, b) "`a <= b`."
            [any(a.less_equal(b))]
            { c: "less_equal(a, b)", returns_bool: true, operator: Some("<=") }
        Greater "greater"(a, b) "`a > b`."
            [swapped(Less)] { c: "less(b, a)", returns_bool: true, operator: Some(">") }
        GreaterEqual "greater_equal"(a, b) "`a >= b`."
            [swapped(LessEqual)] { c: "less_equal(b, a)", returns_bool: true, operator: Some(">=") }
        IsNan "isnan"(a) "Whether `a` is NaN."
            [float(a.is_nan())] { c: "a != a", returns_bool: true }
        IsInf "isinf"(a) "Whether `a` is infinite."
            [float(a.is_infinite())] { c: "fabs(a) == INFINITY", returns_bool: true }
        IsFinite "isfinite"(a) "Whether `a` is neither infinite nor NaN."
            [float(a.is_finite())] { c: "fabs(a) < INFINITY", returns_bool: true }
        SignBit "signbit"(a) "Whether `a` has a minus sign, as -0 does."
            [float(a.is_sign_negative())]
            { c: "copysign((Real)1, a) < 0", promotion: ToFloat, returns_bool: true }

        LogicalAnd "logical_and"(a, b) "Whether neither `a` nor `b` is zero."
            [boolean(a & b)] { c: "a & b", promotion: ToBool }
        LogicalOr "logical_or"(a, b) "Whether `a` or `b` is not zero."
            [boolean(a | b)] { c: "a | b", promotion: ToBool }
        LogicalXor "logical_xor"(a, b) "Whether exactly one of `a` and `b` is zero."
            [boolean(a ^ b)] { c: "a ^ b", promotion: ToBool }
        LogicalNot "logical_not"(a) "Whether `a` is zero."
            [boolean(!a)] { c: "!a", promotion: ToBool }
        BitwiseAnd "bitwise_and"(a, b) "`a & b`, on integers or booleans."
            [bitwise(a & b)] { c: "a & b", operator: Some("&") }
        BitwiseOr "bitwise_or"(a, b) "`a | b`, on integers or booleans."
            [bitwise(a | b)] { c: "a | b", operator: Some("|") }
        BitwiseXor "bitwise_xor"(a, b) "`a ^ b`, on integers or booleans."
            [bitwise(a ^ b)] { c: "a ^ b", operator: Some("^") }
        Invert "bitwise_invert"(a) "`~a`, on integers or booleans."
            [bitwise(!a)]
            { c: "dtype == BOOL ? !a : ~a", operator: Some("~"), aliases: &["invert"] }
        LeftShift "bitwise_left_shift"(a, b)
            "`a << b`. A shift by the whole width or more gives 0."
            [integer(a.shift_left(b))]
            {
                c: "(u64)b < 64 ? (u64)a << b : 0",
                promotion: BoolToInt8,
                operator: Some("<<"),
                aliases: &["left_shift"],
            }
        RightShift "bitwise_right_shift"(a, b) "`a >> b`, which keeps the sign."
            [integer(a.shift_right(b))]
            {
                c: "(u64)b < 64 ? a >> b : a >> 63 >> 1",
                promotion: BoolToInt8,
                operator: Some(">>"),
                aliases: &["right_shift"],
            }

        Floor "floor"(a) "The greatest whole number that is at most `a`."
            [float(a.floor())] { c: "floor(a)", derivatives: &["0"] }
        Ceil "ceil"(a) "The least whole number that is at least `a`."
            [float(a.ceil())] { c: "ceil(a)", derivatives: &["0"] }
        Trunc "trunc"(a) "`a` without its fraction."
            [float(a.trunc())] { c: "trunc(a)", derivatives: &["0"] }
        Rint "rint"(a) "The nearest whole number, with ties to even, as a float."
            [float(a.round_ties_even())] { c: "rint(a)", promotion: ToFloat, derivatives: &["0"] }
        CopySign "copysign"(a, b) "The magnitude of `a` with the sign of `b`."
            [float(a.copysign(b))]
            { c: "copysign(a, b)", promotion: ToFloat, derivatives: &["sign(a) * sign(y)", "0"] }
        NextAfter "nextafter"(a, b) "The float next to `a`, towards `b`."
            [] { promotion: ToFloat, derivatives: &["1", "0"] }

        Sqrt "sqrt"(a) "The square root of `a`."
            [float(a.sqrt())] { c: "sqrt(a)", promotion: ToFloat, derivatives: &["0.5 / y"] }
        Cbrt "cbrt"(a) "The cube root of `a`."
            [simd_math(cbrt)]
            { c: "cbrt(a)", promotion: ToFloat, derivatives: &["1 / (3 * y * y)"] }
        Hypot "hypot"(a, b) "`sqrt(a * a + b * b)`, without overflow."
            [simd_math(hypot)]
            { c: "hypot(a, b)", promotion: ToFloat, derivatives: &["a / y", "b / y"] }
        Exp "exp"(a) "e to the power of `a`."
            [simd_math(exp)] { c: "exp(a)", promotion: ToFloat, derivatives: &["y"] }
        Exp2 "exp2"(a) "2 to the power of `a`."
            [simd_math(exp2)] { c: "exp2(a)", promotion: ToFloat, derivatives: &["y * log(2)"] }
        Expm1 "expm1"(a) "`exp(a) - 1`, which is accurate near zero."
            [simd_math(expm1)] { c: "expm1(a)", promotion: ToFloat, derivatives: &["exp(a)"] }
        Log "log"(a) "The natural logarithm of `a`."
            [simd_math(log)] { c: "log(a)", promotion: ToFloat, derivatives: &["1 / a"] }
        Log2 "log2"(a) "The logarithm of `a` to base 2."
            [simd_math(log2)]
            { c: "log2(a)", promotion: ToFloat, derivatives: &["1 / (a * log(2))"] }
        Log10 "log10"(a) "The logarithm of `a` to base 10."
            [simd_math(log10)]
            { c: "log10(a)", promotion: ToFloat, derivatives: &["1 / (a * log(10))"] }
        Log1p "log1p"(a) "`log(1 + a)`, which is accurate near zero."
            [simd_math(log1p)] { c: "log1p(a)", promotion: ToFloat, derivatives: &["1 / (1 + a)"] }
        LogAddExp "logaddexp"(a, b) "`log(exp(a) + exp(b))`, without overflow."
            [simd_math(logaddexp)]
            {
                c: "(a > b ? a : b) + log1p(exp(a == b ? 0 : -fabs(a - b)))",
                promotion: ToFloat,
                derivatives: &["exp(a - y)", "exp(b - y)"],
            }
        Sin "sin"(a) "The sine of `a`, which is in radians."
            [simd_math(sin)] { c: "sin(a)", promotion: ToFloat, derivatives: &["cos(a)"] }
        Cos "cos"(a) "The cosine of `a`, which is in radians."
            [simd_math(cos)] { c: "cos(a)", promotion: ToFloat, derivatives: &["-sin(a)"] }
        Tan "tan"(a) "The tangent of `a`, which is in radians."
            [simd_math(tan)] { c: "tan(a)", promotion: ToFloat, derivatives: &["1 + y * y"] }
        Asin "asin"(a) "The inverse sine of `a`, in radians."
            [simd_math(asin)]
            {
                c: "asin(a)",
                promotion: ToFloat,
                aliases: &["arcsin"],
                derivatives: &["1 / sqrt(1 - a * a)"],
            }
        Acos "acos"(a) "The inverse cosine of `a`, in radians."
            [simd_math(acos)]
            {
                c: "acos(a)",
                promotion: ToFloat,
                aliases: &["arccos"],
                derivatives: &["-1 / sqrt(1 - a * a)"],
            }
        Atan "atan"(a) "The inverse tangent of `a`, in radians."
            [simd_math(atan)]
            {
                c: "atan(a)",
                promotion: ToFloat,
                aliases: &["arctan"],
                derivatives: &["1 / (1 + a * a)"],
            }
        Atan2 "atan2"(a, b) "The angle of the point with x = `b` and y = `a`, in radians."
            [simd_math(atan2)]
            {
                c: "atan2(a, b)",
                promotion: ToFloat,
                aliases: &["arctan2"],
                derivatives: &["b / (a * a + b * b)", "-a / (a * a + b * b)"],
            }
        Sinh "sinh"(a) "The hyperbolic sine of `a`."
            [simd_math(sinh)] { c: "sinh(a)", promotion: ToFloat, derivatives: &["cosh(a)"] }
        Cosh "cosh"(a) "The hyperbolic cosine of `a`."
            [simd_math(cosh)] { c: "cosh(a)", promotion: ToFloat, derivatives: &["sinh(a)"] }
        Tanh "tanh"(a) "The hyperbolic tangent of `a`."
            [simd_math(tanh)] { c: "tanh(a)", promotion: ToFloat, derivatives: &["1 - y * y"] }
        Asinh "asinh"(a) "The inverse hyperbolic sine of `a`."
            [simd_math(asinh)]
            {
                c: "asinh(a)",
                promotion: ToFloat,
                aliases: &["arcsinh"],
                derivatives: &["1 / hypot(a, 1)"],
            }
        Acosh "acosh"(a) "The inverse hyperbolic cosine of `a`."
            [simd_math(acosh)]
            {
                c: "acosh(a)",
                promotion: ToFloat,
                aliases: &["arccosh"],
                derivatives: &["1 / sqrt(a * a - 1)"],
            }
        Atanh "atanh"(a) "The inverse hyperbolic tangent of `a`."
            [simd_math(atanh)]
            {
                c: "atanh(a)",
                promotion: ToFloat,
                aliases: &["arctanh"],
                derivatives: &["1 / (1 - a * a)"],
            }
        Erf "erf"(a) "The error function of `a`."
            [simd_math(erf)]
            { c: "erf(a)", promotion: ToFloat, derivatives: &["2 / sqrt(pi) * exp(-a * a)"] }
        Erfc "erfc"(a) "`1 - erf(a)`, which is accurate for large `a`."
            [simd_math(erfc)]
            { c: "erfc(a)", promotion: ToFloat, derivatives: &["-2 / sqrt(pi) * exp(-a * a)"] }
        Gamma "gamma"(a) "The gamma function of `a`."
            [simd_math(tgamma)] { c: "tgamma(a)", promotion: ToFloat }
        LogGamma "lgamma"(a) "`log(abs(gamma(a)))`, without overflow."
            [simd_math(lgamma)] { c: "lgamma(a)", promotion: ToFloat }
    } };
}
