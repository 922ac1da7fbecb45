//! Adds the fields of a kernel's `Args` struct.
//!
//! Each method takes the field's name. An empty name instead fills the next member of the struct or
//! array that is open, so those calls must follow the order of the C declaration.

use raddle_core::{Buffer, DType, Item, View};

use super::builder::{LaunchBuilder, RuntimeNumber};
use super::definitions::{ABSENT, Token, shift_for};
use super::joint_layout::{JointAxis, JointLayout};

impl LaunchBuilder<'_> {
    /// Adds an `Index` that is always passed at run time.
    pub fn number(&mut self, name: &'static str, value: impl TryInto<i64>) -> &mut Self {
        let value = value.try_into().unwrap_or(i64::MAX);
        self.largest_index = self.largest_index.max(value.unsigned_abs() as usize);
        self.field("Index", name).value(Token::Number, RuntimeNumber::Known(value))
    }

    /// Adds a specialization parameter: an `Index` that is a constant in a specialized kernel.
    pub fn specialize(&mut self, name: &'static str, value: impl Into<usize>) -> &mut Self {
        let value: usize = value.into();
        match self.is_specialized {
            true => self.field("Index", name).push(Token::Constant(value as i64)),
            false => self.number(name, value),
        }
    }

    /// Adds a dtype's code, or `ABSENT`, as a specialization parameter.
    pub fn dtype(&mut self, name: &'static str, dtype: Option<DType>) -> &mut Self {
        self.needs_float64 |= dtype.is_some_and(|dtype| dtype.real_part() == DType::Float64);
        self.specialize(name, dtype.map_or(ABSENT, |dtype| dtype as usize))
    }

    /// Adds the bits of a scalar, as an array of two `u64`.
    pub fn item(&mut self, name: &'static str, item: Item) -> &mut Self {
        let mut bytes = [0; 16];
        bytes[..item.bytes().len()].copy_from_slice(item.bytes());
        let bits = u128::from_le_bytes(bytes);
        self.array("u64", name, 2, |launch, nth| {
            launch.value(Token::Bits, RuntimeNumber::Known((bits >> (64 * nth)) as i64));
        })
    }

    /// Adds a pointer to a byte offset in a buffer.
    pub fn bytes(&mut self, name: &'static str, buffer: &Buffer, offset: isize) -> &mut Self {
        assert_eq!(buffer.backend().device(), self.gpu.device);
        self.largest_index = self.largest_index.max(buffer.byte_len());
        self.blocks.push(buffer.address());
        self.field("GLOBAL char*", name).value(Token::Pointer, RuntimeNumber::Known(offset as i64))
    }

    /// Adds a pointer to a view's first element, or a null pointer.
    pub fn pointer<'v>(
        &mut self,
        name: &'static str,
        view: impl Into<Option<&'v View>>,
    ) -> &mut Self {
        match view.into() {
            Some(view) => self.bytes(name, view.buffer(), view.layout().offset()),
            None if self.is_specialized => self.field("GLOBAL char*", name).push(Token::Null),
            None => {
                self.blocks.push(0);
                self.field("GLOBAL char*", name).value(Token::Pointer, RuntimeNumber::Known(0))
            }
        }
    }

    /// Adds a `TypedPointer`: a view's first element and its dtype.
    pub fn typed<'v>(
        &mut self,
        name: &'static str,
        view: impl Into<Option<&'v View>>,
    ) -> &mut Self {
        let view = view.into();
        self.nested("TypedPointer", name, |typed| {
            typed.pointer("", view).dtype("", view.map(View::dtype))
        })
    }

    /// Adds an `IntList` for a contiguous view of 4-byte or 8-byte integers.
    pub fn list<'v>(&mut self, name: &'static str, view: impl Into<Option<&'v View>>) -> &mut Self {
        let view = view.into();
        assert!(
            view.is_none_or(|view| view.is_c_contiguous() && matches!(view.dtype().size(), 4 | 8))
        );
        self.nested("IntList", name, |list| {
            list.pointer("", view).specialize("", view.map_or(0, |view| view.dtype().size()))
        })
    }

    /// Adds a `Divisor`, with which the kernel divides by `len`.
    pub fn divisor(&mut self, name: &'static str, len: usize) -> &mut Self {
        self.nested("Divisor", name, |divisor| {
            divisor
                .number("", len)
                .value(Token::Number, RuntimeNumber::MagicFor(len))
                .number("", shift_for(len))
        })
    }

    /// Adds a `Divisor` that is a specialization parameter.
    pub fn specialized_divisor(&mut self, name: &'static str, len: usize) -> &mut Self {
        if !self.is_specialized {
            return self.divisor(name, len);
        }
        self.nested("Divisor", name, |divisor| {
            divisor
                .specialize("", len)
                .push(Token::ConstantMagic(len))
                .specialize("", shift_for(len))
        })
    }

    /// Adds a `JointLayout`, with the strides of the first `operands` arrays. A general kernel has
    /// room for a multiple of four axes, so that few forms of it are compiled.
    pub fn layout(
        &mut self,
        name: &'static str,
        layout: &JointLayout,
        operands: usize,
    ) -> &mut Self {
        let rank = layout.axes.len();
        let room = if self.is_specialized { rank.max(1) } else { rank.max(1).next_multiple_of(4) };
        self.rank = self.rank.max(room);
        let add_axis = |launch: &mut Self, nth: usize| {
            let axis = layout.axes.get(nth).copied().unwrap_or(JointAxis::UNIT);
            launch.nested("", "", |launch| {
                launch.divisor("", axis.len).array("", "", operands, |launch, k| {
                    launch.number("", axis.strides[k]);
                })
            });
        };
        self.nested("JointLayout", name, |launch| {
            launch.number("", layout.size()).specialize("", rank).array("", "", room, add_axis)
        })
    }

    /// Adds a struct, whose members `fill` adds in order.
    pub fn nested(
        &mut self,
        c_type: &'static str,
        name: &'static str,
        fill: impl FnOnce(&mut Self) -> &mut Self,
    ) -> &mut Self {
        fill(self.field(c_type, name).push(Token::Open)).push(Token::Close)
    }

    /// Adds an array, whose elements `fill` adds one at a time.
    pub fn array(
        &mut self,
        c_type: &'static str,
        name: &'static str,
        len: usize,
        mut fill: impl FnMut(&mut Self, usize),
    ) -> &mut Self {
        if !name.is_empty() {
            self.push(Token::Field(c_type, name, Some(len)));
        }
        self.push(Token::Open);
        (0..len).for_each(|nth| fill(self, nth));
        self.push(Token::Close)
    }

    fn field(&mut self, c_type: &'static str, name: &'static str) -> &mut Self {
        if name.is_empty() { self } else { self.push(Token::Field(c_type, name, None)) }
    }

    fn value(&mut self, token: Token, value: RuntimeNumber) -> &mut Self {
        self.numbers.push(value);
        self.push(token)
    }
}
