//! Evenly spaced numbers: `arange` and `linspace`.

use raddle_core::{Complex64, DType, Device, During, Item, Kind, Result, Scalar, ensure};

use crate::array::{Array, Order, arange_vector};
use crate::devices::backend_or_default;
use crate::elementwise::{add, divide, greater, multiply, subtract};
use crate::key;

impl Array {
    /// Returns `start`, `start + step` and so on, up to but excluding `stop`. The default dtype is
    /// `int64` if all three numbers are integers that fit it, and otherwise `float64`.
    pub fn arange(
        start: impl Into<Scalar>,
        stop: impl Into<Scalar>,
        step: impl Into<Scalar>,
        dtype: Option<DType>,
        device: Option<Device>,
    ) -> Result<Self> {
        arange([start.into(), stop.into(), step.into()], dtype, device).during("arange")
    }

    /// Returns `count` evenly spaced numbers from `start` to `stop`. `stop` is included only if
    /// `endpoint` is set. The numbers are computed in `float64` or `complex128`, and rounded down
    /// for an integer `dtype`.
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
    let (len, second, default_dtype) = if let [Some(from), Some(to), Some(by)] = integers {
        let len = ((to - from) * by.signum() + by.abs() - 1) / by.abs();
        let fits = [from, to, by].iter().all(|&bound| i64::try_from(bound).is_ok());
        (len as f64, Scalar::Int(from + by), if fits { DType::Int64 } else { DType::Float64 })
    } else {
        // If the step is so large that the quotient underflows to zero, the range still holds
        // `start`.
        let min_len = if to != from && (to > from) == (by > 0.0) { 1.0 } else { 0.0 };
        let len = ((to - from) / by).ceil();
        (if len == 0.0 { min_len } else { len }, Scalar::Float(from + by), DType::Float64)
    };
    ensure!(
        len < isize::MAX as f64,
        Value,
        "from {start} to {stop} by {step} is {len} elements; the limit is {}",
        isize::MAX
    );
    let (len, dtype) = (len as usize, dtype.unwrap_or(default_dtype));
    ensure!(dtype != DType::Bool || len <= 2, Type, "bool has 2 values, too few for {len}");

    // NumPy rounds the first two elements to the dtype, and steps by their difference.
    let work_dtype = if dtype.is_half() { DType::Float32 } else { dtype };
    let element = |value: Scalar, nth| match nth < len {
        true => value.to_item(dtype).map(|item| item.cast(work_dtype)),
        false => Ok(Item::zero(work_dtype)),
    };
    let (first, second) = (element(start, 0)?, element(second, 1)?);
    let step = match work_dtype.kind() {
        Kind::Float | Kind::Complex => Item::new(second.get::<f64>() - first.get::<f64>()),
        _ => Item::new(second.get::<u64>().wrapping_sub(first.get())),
    };
    let array = arange_vector(backend_or_default(device)?, len, first, step.cast(work_dtype))?;
    if !dtype.is_integer() {
        array.set(key![..1], first.to_scalar())?;
        array.set(key![1..2], second.to_scalar())?;
    }
    if work_dtype == dtype { Ok(array) } else { array.astype(dtype, Order::C) }
}

fn linspace(
    ends: [Scalar; 2],
    count: usize,
    endpoint: bool,
    dtype: Option<DType>,
    device: Option<Device>,
) -> Result<Array> {
    let is_complex = ends.iter().any(|end| matches!(end, Scalar::Complex(_)));
    let work_dtype = if is_complex { DType::Complex128 } else { DType::Float64 };
    let item = |value: Complex64| Item::new(value).cast(work_dtype);
    let [start, stop] = ends.map(Scalar::to_complex);
    let intervals = count.saturating_sub(usize::from(endpoint)).max(1) as f64;
    let step =
        if is_complex { (stop - start) * (1.0 / intervals) } else { (stop - start) / intervals };
    let backend = backend_or_default(device)?;
    let mut spaced = if step == Complex64::ZERO {
        // The step underflowed to zero, so compute `start + (i / intervals) * (stop - start)`.
        let fractions = divide(&Array::arange_on(backend, count)?, intervals)?;
        add(&multiply(&fractions, item(stop - start).to_scalar())?, item(start).to_scalar())?
    } else {
        arange_vector(backend, count, item(start), item(step))?
    };
    if endpoint && count > 1 {
        spaced.set(key![-1], item(stop).to_scalar())?;
    }
    if dtype.is_some_and(DType::is_integer) && !is_complex {
        // A cast rounds towards zero, so subtract one wherever it rounded up.
        let truncated = spaced.astype(dtype.unwrap_or(work_dtype), Order::C)?;
        spaced = subtract(&truncated, &greater(&truncated, &spaced)?)?;
    }
    match dtype {
        Some(dtype) if dtype != spaced.dtype() => spaced.astype(dtype, Order::C),
        _ => Ok(spaced),
    }
}
