//! A kernel's parameters as its compiler reports them, and the check of arguments against them.

use raddle_core::{DType, Input, Item, Kind, Result, Scalar, ensure, error};

/// How a parameter takes its argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// The compiler was not asked for the parameter's type.
    Unknown,
    /// A number or a struct.
    Value,
    /// An array that the kernel may write.
    Pointer,
    /// An array that the kernel only reads.
    ConstPointer,
    /// Shared memory that the launch sizes, with [`Argument::Shared`](super::Argument::Shared).
    Shared,
}

/// One of a kernel's parameters.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// Whether the argument is a value, an array or shared memory.
    pub passing: Passing,
    /// The size of the argument in bytes, if the compiler reported one.
    pub bytes: Option<usize>,
    /// The dtype that the parameter holds or points to; for a vector type such as `float4`, that of
    /// one lane. `None` for a struct, and for `void` and unqualified `char`, through which C may
    /// read any type.
    pub element: Option<DType>,
}

impl Parameter {
    /// Fails with a `Type` error if the kernel would misread this argument.
    pub(crate) fn check(&self, nth: usize, input: &Input<'_>) -> Result<()> {
        let (dtype, is_array) = (input.dtype(), matches!(input, Input::View(_)));
        let kind = |is_array| if is_array { "an array" } else { "a scalar" };
        ensure!(
            self.passing == Passing::Unknown || is_array == (self.passing != Passing::Value),
            Type,
            "argument {nth} is {}, but the kernel takes {}",
            kind(is_array),
            kind(!is_array)
        );
        let bytes = if is_array { size_of::<u64>() } else { dtype.size() };
        let wanted = self.bytes.unwrap_or(bytes);
        ensure!(
            wanted == bytes,
            Type,
            "argument {nth} is {} of {dtype}, passed in {bytes} bytes, but the kernel takes {wanted}",
            kind(is_array)
        );
        let Some(element) = self.element.filter(|&element| !is_stored_as(dtype, element)) else {
            return Ok(());
        };
        match input {
            Input::Item(item) if is_same_integer_in(item, element) => Ok(()),
            Input::Item(_) => Err(error!(
                Type,
                "argument {nth} is a scalar of {dtype}, but the kernel takes {element}"
            )),
            Input::View(_) => Err(error!(
                Type,
                "argument {nth} is an array of {dtype}, but the kernel takes one of {element}; \
                 convert it with astype, or reinterpret its bytes with view"
            )),
        }
    }
}

/// Whether C code may store `dtype` as `element`. The portable prelude has no type for bool,
/// complex numbers or 16-bit floats, so those use a byte, their real type and `u16`.
fn is_stored_as(dtype: DType, element: DType) -> bool {
    dtype.real_part() == element
        || dtype.is_half() && element == DType::UInt16
        || dtype.kind() == Kind::Bool && element.size() == 1
}

/// Whether `item` is an integer whose bits mean the same in `element`, which differs only in
/// signedness. This lets an `int64` count be passed for a `size_t`.
fn is_same_integer_in(item: &Item, element: DType) -> bool {
    let (Scalar::Int(value), Some(range)) = (item.to_scalar(), element.integer_range()) else {
        return false;
    };
    item.dtype().size() == element.size() && range.contains(&value)
}
