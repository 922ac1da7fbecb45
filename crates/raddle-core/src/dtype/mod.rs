//! Dtypes, the Rust type behind each, and single values.

pub mod element;
mod float16;
pub mod scalar;

use std::fmt;

/// The category of a [`DType`]. Kinds are ordered as NumPy's `same_kind` casting orders them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// `bool`.
    Bool,
    /// Unsigned integers.
    Unsigned,
    /// Signed integers.
    Signed,
    /// Real floating point.
    Float,
    /// Complex floating point.
    Complex,
}

macro_rules! dtypes {
    ($($variant:ident $name:literal $kind:ident $size:literal,)*) => {
        /// The type of an array's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum DType {
            $(#[doc = concat!("NumPy's `", $name, "`.")] $variant,)*
        }

        impl DType {
            /// Every dtype, in the order of the variants.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant,)*];

            /// NumPy's name for the dtype.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The dtype's kind.
            #[inline]
            pub const fn kind(self) -> Kind {
                match self { $(Self::$variant => Kind::$kind,)* }
            }

            /// Bytes per element.
            #[inline]
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => $size,)* }
            }
        }
    };
}

dtypes! {
    Bool "bool" Bool 1,
    Int8 "int8" Signed 1,
    Int16 "int16" Signed 2,
    Int32 "int32" Signed 4,
    Int64 "int64" Signed 8,
    UInt8 "uint8" Unsigned 1,
    UInt16 "uint16" Unsigned 2,
    UInt32 "uint32" Unsigned 4,
    UInt64 "uint64" Unsigned 8,
    Float16 "float16" Float 2,
    BFloat16 "bfloat16" Float 2,
    Float32 "float32" Float 4,
    Float64 "float64" Float 8,
    Complex64 "complex64" Complex 8,
    Complex128 "complex128" Complex 16,
}

impl DType {
    /// The first dtype of this kind and size: `float16` rather than `bfloat16`.
    pub fn of(kind: Kind, size: usize) -> Option<Self> {
        Self::ALL.into_iter().find(|dtype| dtype.kind() == kind && dtype.size() == size)
    }

    /// The dtype of the real part of a complex dtype. Any other dtype returns itself.
    #[inline]
    pub const fn real_part(self) -> Self {
        match self {
            Self::Complex64 => Self::Float32,
            Self::Complex128 => Self::Float64,
            real => real,
        }
    }

    /// The number that every element's address is a multiple of.
    #[inline]
    pub const fn alignment(self) -> usize {
        self.real_part().size()
    }

    /// Whether this is a signed or unsigned integer.
    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed | Kind::Unsigned)
    }

    /// Whether this is a real or complex float.
    #[inline]
    pub const fn is_inexact(self) -> bool {
        matches!(self.kind(), Kind::Float | Kind::Complex)
    }

    /// Whether this is one of the two 16-bit floats.
    #[inline]
    pub const fn is_half(self) -> bool {
        matches!(self, Self::Float16 | Self::BFloat16)
    }

    /// The range of an integer dtype's values, or `None` for any other dtype.
    pub const fn integer_range(self) -> Option<std::ops::RangeInclusive<i128>> {
        let bits = 8 * self.size();
        match self.kind() {
            Kind::Signed => Some(-(1 << (bits - 1))..=(1 << (bits - 1)) - 1),
            Kind::Unsigned => Some(0..=(1 << bits) - 1),
            _ => None,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
