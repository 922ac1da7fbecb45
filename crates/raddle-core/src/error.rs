//! The one error type. Its text names the operation, the offending value and the limit.

use std::fmt;

/// The result of anything in raddle that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an [`Error`]. Each maps to the Python exception that NumPy would raise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An index is out of range, or a key does not fit the array.
    Index,
    /// An axis number is out of range.
    Axis,
    /// An argument has a wrong value or shape.
    Value,
    /// An argument has a wrong dtype.
    Type,
    /// A number does not fit the dtype it must take.
    Overflow,
    /// Memory ran out.
    Memory,
    /// A device is missing or failed.
    Device,
    /// A user's kernel cannot be compiled.
    Kernel,
    /// The caller asked a long call to stop.
    Interrupted,
}

/// What went wrong, and in which operation.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    operation: Option<&'static str>,
    detail: String,
    fields: ErrorFields,
}

/// The values that an error's text mentions, so that callers need not parse the text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ErrorFields {
    /// The index or segment id that is out of bounds.
    pub index: Option<i128>,
    /// The axis that `index` was applied to.
    pub axis: Option<usize>,
    /// The length of that axis, or the number of segments.
    pub size: Option<usize>,
    /// The segment that has no result.
    pub segment: Option<usize>,
}

impl Error {
    /// An error with no operation's name yet. [`During::during`] adds the name.
    #[cold]
    pub fn new(kind: ErrorKind, message: fmt::Arguments<'_>) -> Self {
        let (detail, fields) = (message.to_string(), ErrorFields::default());
        Self(Box::new(Details { kind, operation: None, detail, fields }))
    }

    /// Attaches the values that the text mentions.
    #[cold]
    pub fn with_fields(mut self, fields: ErrorFields) -> Self {
        self.0.fields = fields;
        self
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the operation that failed, once [`During::during`] has set it.
    pub fn operation(&self) -> Option<&'static str> {
        self.0.operation
    }

    /// The text without the operation's name.
    pub fn detail(&self) -> &str {
        &self.0.detail
    }

    /// The values that the text mentions.
    pub fn fields(&self) -> ErrorFields {
        self.0.fields
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(operation) = self.0.operation {
            write!(f, "{operation}: ")?;
        }
        f.write_str(&self.0.detail)
    }
}

impl std::error::Error for Error {}

/// Names the operation in which an error arose.
pub trait During {
    /// Sets the operation's name. A later call replaces it, so the error ends up naming the outermost
    /// operation, which is the one that the user called.
    fn during(self, operation: &'static str) -> Self;
}

impl During for Error {
    fn during(mut self, operation: &'static str) -> Self {
        self.0.operation = Some(operation);
        self
    }
}

impl<T> During for Result<T> {
    #[inline(always)]
    fn during(mut self, operation: &'static str) -> Self {
        if let Err(error) = &mut self {
            error.0.operation = Some(operation);
        }
        self
    }
}

/// Makes an [`Error`] from an [`ErrorKind`] variant and a format string.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error!($($error)+).into());
        }
    };
}

/// Shows a shape or strides as Python shows a tuple.
pub struct Tuple<'a, T>(pub &'a [T]);

impl<T: fmt::Display> fmt::Display for Tuple<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items: Vec<String> = self.0.iter().map(T::to_string).collect();
        write!(f, "({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
    }
}
