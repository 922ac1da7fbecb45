//! Single values: a [`Scalar`] has no dtype yet, and an [`Item`] has a dtype.

use std::fmt;

use crate::{Complex64, DType, Element, Kind, Result, ensure, with_element};

/// A number without a dtype, like a Python number. In an operation it takes the array's dtype.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// A truth value.
    Bool(bool),
    /// An integer.
    Int(i128),
    /// An integer beyond `i128`, rounded. Only floats can hold it.
    HugeInt(f64),
    /// A real number.
    Float(f64),
    /// A complex number.
    Complex(Complex64),
}

impl Scalar {
    /// The dtype that the number takes when the operation has no array operand.
    pub fn default_dtype(self) -> DType {
        match self {
            Self::Bool(_) => DType::Bool,
            Self::Int(_) | Self::HugeInt(_) => DType::Int64,
            Self::Float(_) => DType::Float64,
            Self::Complex(_) => DType::Complex128,
        }
    }

    /// The nearest complex number.
    pub fn to_complex(self) -> Complex64 {
        match self {
            Self::Bool(value) => value.cast(),
            Self::Int(value) => (value as f64).cast(),
            Self::HugeInt(value) | Self::Float(value) => value.cast(),
            Self::Complex(value) => value,
        }
    }

    /// Converts the number to `dtype`. Unlike a cast, this refuses a value that is out of range.
    pub fn to_item(self, dtype: DType) -> Result<Item> {
        ensure!(
            !matches!(self, Self::Complex(_)) || matches!(dtype.kind(), Kind::Complex | Kind::Bool),
            Type,
            "the complex number {self} cannot be stored as {dtype}"
        );
        let Some(range) = dtype.integer_range() else {
            return Ok(Item::new(self.to_complex()).cast(dtype));
        };
        let whole = match self {
            Self::Int(value) => value,
            other => {
                let real = other.to_complex().re;
                ensure!(!real.is_nan(), Value, "NaN cannot be stored as {dtype}");
                real as i128
            }
        };
        ensure!(
            range.contains(&whole),
            Overflow,
            "{self} is out of bounds for {dtype}, which holds {} to {}",
            range.start(),
            range.end()
        );
        Ok(Item::new(whole as u64).cast(dtype))
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::HugeInt(value) | Self::Float(value) => write!(f, "{value:?}"),
            Self::Complex(value) => write!(f, "({}{:+}j)", value.re, value.im),
        }
    }
}

impl<T: Element> From<T> for Scalar {
    #[inline]
    fn from(value: T) -> Self {
        match T::DTYPE.kind() {
            Kind::Bool => Self::Bool(value.cast()),
            Kind::Unsigned => Self::Int(value.cast::<u64>().into()),
            Kind::Signed => Self::Int(value.cast::<i64>().into()),
            Kind::Float => Self::Float(value.cast()),
            Kind::Complex => Self::Complex(value.cast()),
        }
    }
}

/// One element in host memory, as an array of its dtype would store it.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(8))]
pub struct Item {
    bytes: [u8; 16],
    dtype: DType,
}

impl Item {
    /// Zero, or `false`.
    pub fn zero(dtype: DType) -> Self {
        Self { bytes: [0; 16], dtype }
    }

    /// Holds `value`, with the dtype of its Rust type.
    #[inline]
    pub fn new<T: Element>(value: T) -> Self {
        let mut item = Self::zero(T::DTYPE);
        // SAFETY: no element is larger than the 16 bytes, and none has padding.
        unsafe { item.bytes.as_mut_ptr().cast::<T>().write_unaligned(value) };
        item
    }

    /// The element's dtype.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The element's bytes, in native byte order.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.dtype.size()]
    }

    /// The element's bytes, as the destination of a download.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.dtype.size()]
    }

    /// The value, cast to `T`.
    pub fn get<T: Element>(&self) -> T {
        with_element!(self.dtype, Stored => self.read::<Stored>().cast())
    }

    /// The value, cast to `dtype`.
    pub fn cast(&self, dtype: DType) -> Self {
        with_element!(dtype, T => Self::new(self.get::<T>()))
    }

    /// The value without its dtype.
    pub fn to_scalar(&self) -> Scalar {
        with_element!(self.dtype, Stored => self.read::<Stored>().into())
    }

    fn read<T: Element>(&self) -> T {
        // SAFETY: no element is larger than the 16 bytes.
        unsafe { T::read(self.bytes.as_ptr()) }
    }
}
