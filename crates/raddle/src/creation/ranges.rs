//! New arrays.

use std::sync::Arc;

use raddle_core::{Backend, Complex64, DType, Device, During, Item, Kind, Layout, Result};
use raddle_core::{Scalar, Shape, View, checked_size, ensure};

use crate::devices::backend_or_default;
use crate::{Array, Operand, Order, add, divide, greater, key, multiply, subtract};

/// The shape, dtype, order and device of an array that is yet to be made.
///
/// ```
/// use raddle::{Blank, DType};
///
/// let x = Blank::new(&[2, 3], DType::Int16).fortran_order().full(7)?;
/// assert_eq!(x.strides(), [2, 4]);
/// # Ok::<(), raddle::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Blank {
    shape: Shape,
    dtype: DType,
    slowest_first: Shape,
    device: Option<Device>,
}

impl Blank {
    /// In C order, on the default device.
    pub fn new(shape: &[usize], dtype: DType) -> Self {
        Self { shape: shape.into(), dtype, slowest_first: (0..shape.len()).collect(), device: None }
    }

    /// With the shape, dtype and device of `model`.
    pub fn like(model: &Array, order: Order) -> Self {
        let blank = Self::new(model.shape(), model.dtype()).device(model.device());
        blank.axis_order(model.axes_in(order))
    }

    /// With another dtype.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }

    /// With another shape. The order stays if the number of axes does.
    pub fn shape(self, shape: &[usize]) -> Self {
        let fresh = Self { device: self.device, ..Self::new(shape, self.dtype) };
        if shape.len() == self.shape.len() { fresh.axis_order(self.slowest_first) } else { fresh }
    }

    /// With the first axis varying fastest.
    pub fn fortran_order(self) -> Self {
        let axes = (0..self.shape.len()).rev().collect();
        self.axis_order(axes)
    }

    /// On this device.
    pub fn device(self, device: Device) -> Self {
        Self { device: Some(device), ..self }
    }

    pub(crate) fn axis_order(self, slowest_first: Shape) -> Self {
        Self { slowest_first, ..self }
    }

    /// An array whose elements are unspecified, but safe to read: zeros, or what an earlier array held.
    pub fn empty(&self) -> Result<Array> {
        let run = || {
            // A small block comes from the process's heap, and may hold any other library's data.
            let bytes = checked_size(&self.shape, self.dtype)? * self.dtype.size();
            let is_on_cpu = backend_or_default(self.device)?.device() == Device::Cpu;
            self.allocate(is_on_cpu && bytes < raddle_cpu::MAPPED_BYTES)
        };
        run().during("empty")
    }

    /// As [`empty`](Self::empty), for a caller that goes on to write every element.
    pub(crate) fn uncleared(&self) -> Result<Array> {
        self.allocate(false)
    }

    /// An array of zeros.
    pub fn zeros(&self) -> Result<Array> {
        self.allocate(true).during("zeros")
    }

    /// An array filled with `value`, which is broadcast.
    pub fn full<'a>(&self, value: impl Into<Operand<'a>>) -> Result<Array> {
        self.allocate(false).and_then(|array| array.fill(value).map(|()| array)).during("full")
    }

    fn allocate(&self, zeroed: bool) -> Result<Array> {
        let bytes = checked_size(&self.shape, self.dtype)? * self.dtype.size();
        let buffer = backend_or_default(self.device)?.allocate(bytes, zeroed)?;
        // NumPy gives a new empty array strides of zero.
        let itemsize = if bytes == 0 { 0 } else { self.dtype.size() };
        let layout =
            Layout::packed(&self.shape, itemsize, self.slowest_first.iter().rev().copied());
        View::new(Arc::new(buffer), layout, self.dtype).map(Array::owning)
    }
}

impl Array {
    /// Zeros in C order, on the default device. [`Blank`] has the other choices.
    pub fn zeros(shape: &[usize], dtype: DType) -> Result<Self> {
        Blank::new(shape, dtype).zeros()
    }

    /// `start`, `start + step` and so on, up to but excluding `stop`. Without a `dtype` it is
    /// `int64` if all three are such integers, otherwise `float64`.
    pub fn arange(
        start: impl Into<Scalar>,
        stop: impl Into<Scalar>,
        step: impl Into<Scalar>,
        dtype: Option<DType>,
        device: Option<Device>,
    ) -> Result<Self> {
        arange([start.into(), stop.into(), step.into()], dtype, device).during("arange")
    }

    /// `count` evenly spaced numbers from `start` to `stop`, which is left out unless `endpoint`.
    /// They are computed in `float64` or `complex128`, and rounded down for an integer `dtype`.
    pub fn linspace(
        start: impl Into<Scalar>,
        stop: impl Into<Scalar>,
        count: usize,
        endpoint: bool,
        dtype: Option<DType>,
        device: Option<Device>,
    ) -> Result<Self> {
        linspace([start.into(), stop.into()], count, endpoint, dtype, device).during("linspace")
    }

    /// The `int64` numbers `0..len`.
    pub(crate) fn count_up(backend: &'static dyn Backend, len: usize) -> Result<Self> {
        evenly_spaced(backend, len, Item::new(0_i64), Item::new(1_i64))
    }
}

fn evenly_spaced(
    backend: &'static dyn Backend,
    len: usize,
    start: Item,
    step: Item,
) -> Result<Array> {
    let view = View::allocate(backend, &[len], start.dtype())?;
    backend.arange(start, step, &view)?;
    Ok(Array::owning(view))
}

fn arange(bounds: [Scalar; 3], dtype: Option<DType>, device: Option<Device>) -> Result<Array> {
    let [start, stop, step] = bounds;
    let is_complex = |bound: &Scalar| matches!(bound, Scalar::Complex(_));
    ensure!(!bounds.iter().any(is_complex), Type, "{start}, {stop} and {step} must all be real");
    let [from, to, by] = bounds.map(|bound| bound.to_complex().re);
    ensure!(by != 0.0, Value, "the step cannot be zero");
    let integers = bounds.map(|bound| match bound {
        Scalar::Bool(value) => Some(i128::from(value)),
        Scalar::Int(value) if value.unsigned_abs() < 1 << 100 => Some(value),
        _ => None,
    });
    let (len, second, natural) = if let [Some(from), Some(to), Some(by)] = integers {
        let len = ((to - from) * by.signum() + by.abs() - 1) / by.abs();
        let fits = [from, to, by].iter().all(|&bound| i64::try_from(bound).is_ok());
        (len as f64, Scalar::Int(from + by), if fits { DType::Int64 } else { DType::Float64 })
    } else {
        // A step so large that the quotient vanishes still leaves room for the start.
        let least = if to != from && (to > from) == (by > 0.0) { 1.0 } else { 0.0 };
        let len = ((to - from) / by).ceil();
        (if len == 0.0 { least } else { len }, Scalar::Float(from + by), DType::Float64)
    };
    ensure!(
        len < isize::MAX as f64,
        Value,
        "from {start} to {stop} by {step} is {len} elements; the limit is {}",
        isize::MAX
    );
    let (len, dtype) = (len as usize, dtype.unwrap_or(natural));
    ensure!(dtype != DType::Bool || len <= 2, Type, "bool has 2 values, too few for {len}");

    // NumPy rounds the first two elements to the dtype, and steps by their difference.
    let work = if dtype.is_half() { DType::Float32 } else { dtype };
    let element = |value: Scalar, nth| match nth < len {
        true => value.to_item(dtype).map(|item| item.cast(work)),
        false => Ok(Item::zero(work)),
    };
    let (first, second) = (element(start, 0)?, element(second, 1)?);
    let step = match work.kind() {
        Kind::Float | Kind::Complex => Item::new(second.get::<f64>() - first.get::<f64>()),
        _ => Item::new(second.get::<u64>().wrapping_sub(first.get())),
    };
    let array = evenly_spaced(backend_or_default(device)?, len, first, step.cast(work))?;
    if !dtype.is_integer() {
        array.set(key![..1], first.to_scalar())?;
        array.set(key![1..2], second.to_scalar())?;
    }
    if work == dtype { Ok(array) } else { array.astype(dtype, Order::C) }
}

fn linspace(
    ends: [Scalar; 2],
    count: usize,
    endpoint: bool,
    dtype: Option<DType>,
    device: Option<Device>,
) -> Result<Array> {
    let is_complex = ends.iter().any(|end| matches!(end, Scalar::Complex(_)));
    let work = if is_complex { DType::Complex128 } else { DType::Float64 };
    let item = |value: Complex64| Item::new(value).cast(work);
    let [start, stop] = ends.map(Scalar::to_complex);
    let gaps = count.saturating_sub(usize::from(endpoint)).max(1) as f64;
    let step = if is_complex { (stop - start) * (1.0 / gaps) } else { (stop - start) / gaps };
    let backend = backend_or_default(device)?;
    let mut spaced = if step == Complex64::ZERO {
        // The step has underflowed, so scale the fractions of the whole instead.
        let fractions = divide(&Array::count_up(backend, count)?, gaps)?;
        add(&multiply(&fractions, item(stop - start).to_scalar())?, item(start).to_scalar())?
    } else {
        evenly_spaced(backend, count, item(start), item(step))?
    };
    if endpoint && count > 1 {
        spaced.set(key![-1], item(stop).to_scalar())?;
    }
    if dtype.is_some_and(DType::is_integer) && !is_complex {
        let truncated = spaced.astype(dtype.unwrap_or(work), Order::C)?;
        spaced = subtract(&truncated, &greater(&truncated, &spaced)?)?;
    }
    match dtype {
        Some(dtype) if dtype != spaced.dtype() => spaced.astype(dtype, Order::C),
        _ => Ok(spaced),
    }
}
