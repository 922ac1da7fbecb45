//! What a compiler tells about a kernel's parameters, and which arguments suit them.

use raddle_core::{DType, Input, Item, Kind, Result, Scalar, ensure, error};

/// How a parameter takes its argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// The compiler was not asked.
    Unknown,
    /// A number or a struct.
    Value,
    /// An array that the kernel may write.
    Pointer,
    /// An array that it only reads.
    ConstPointer,
    /// [`Argument::Shared`](super::Argument::Shared).
    Shared,
}

/// One of a kernel's parameters.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// How it takes its argument.
    pub passing: Passing,
    /// Its size, if that is known.
    pub bytes: Option<usize>,
    /// The dtype of the numbers that it holds or points to, also as the lanes of a vector. It is
    /// `None` for a struct, and for `void` and plain `char`, through which C may read any type.
    pub element: Option<DType>,
}

impl Passing {
    const ALL: [Self; 5] =
        [Self::Unknown, Self::Value, Self::Pointer, Self::ConstPointer, Self::Shared];
}

impl Parameter {
    /// A list as one line of text, which is stored ahead of a kernel's binary.
    pub(super) fn write_list(parameters: &[Self]) -> String {
        let word = |parameter: &Self| {
            let (bytes, element) = (parameter.bytes.unwrap_or(0), parameter.element);
            format!(" {:?},{bytes},{}", parameter.passing, element.map_or("", DType::name))
        };
        parameters.iter().map(word).collect()
    }

    /// The reverse of [`write_list`](Self::write_list).
    pub(super) fn read_list(line: &str) -> Option<Vec<Self>> {
        let read = |word: &str| {
            let mut fields = word.split(',');
            let (passing, bytes, element) = (fields.next()?, fields.next()?, fields.next()?);
            Some(Self {
                passing: Passing::ALL.into_iter().find(|own| format!("{own:?}") == passing)?,
                bytes: Some(bytes.parse().ok()?).filter(|&bytes| bytes > 0),
                element: DType::ALL.into_iter().find(|dtype| dtype.name() == element),
            })
        };
        line.split_whitespace().map(read).collect()
    }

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

/// Whether C holds `dtype` in `element`s. The portable prelude has no bool, complex or 16-bit float.
fn is_stored_as(dtype: DType, element: DType) -> bool {
    dtype.real_part() == element
        || dtype.is_half() && element == DType::UInt16
        || dtype.kind() == Kind::Bool && element.size() == 1
}

/// Whether an integer's bits mean the same with the other signedness, as a count passed for `size_t`.
fn is_same_integer_in(item: &Item, element: DType) -> bool {
    let (Scalar::Int(value), Some(range)) = (item.to_scalar(), element.integer_range()) else {
        return false;
    };
    item.dtype().size() == element.size() && range.contains(&value)
}
