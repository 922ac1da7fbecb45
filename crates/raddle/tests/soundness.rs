//! Checks that safe code which misuses the lower crates gets an error or a panic, and never an
//! invalid memory access.

use std::panic::{AssertUnwindSafe, catch_unwind};

use raddle::{Array, Blank, DType, Device, Index, Item, MapOp, Result};
use raddle_core::{
    AxisIndex, Backend, Boundaries, Fold, IndexMode, IndexPlan, Input, Layout, Scan,
};
use raddle_core::{SegmentReduce, SegmentRows, Term, View};
use raddle_cpu::Cpu;

fn view_of(array: &Array) -> View {
    let Index::Array(view) = Index::from(array) else { unreachable!() };
    view.clone()
}

fn filled(backend: &'static dyn Backend, shape: &[usize], dtype: DType, value: i64) -> View {
    let view = View::allocate(backend, shape, dtype).unwrap();
    backend.copy(Input::Item(Item::new(value).cast(dtype)), &view).unwrap();
    view
}

fn backends() -> Vec<&'static dyn Backend> {
    let on = |device| view_of(&Blank::new(&[], DType::Bool).device(device).empty().unwrap());
    raddle::devices().into_iter().map(|device| on(device).backend()).collect()
}

fn is_refused<T>(call: impl FnOnce() -> Result<T>) -> bool {
    !matches!(catch_unwind(AssertUnwindSafe(call)), Ok(Ok(_)))
}

#[test]
fn the_memory_of_a_segment_plan_cannot_be_written() -> Result<()> {
    for backend in backends() {
        let lengths = filled(backend, &[2], DType::Int64, 1000);
        let plan = backend.plan_segments(Boundaries::Lengths(&lengths))?.unwrap();
        let long = plan.long().unwrap();
        for trusted in [plan.offsets(), &long.ids, long.pieces.offsets()] {
            assert!(!trusted.buffer().is_writeable());
            assert!(backend.copy(Input::Item(Item::new(1_i64 << 40)), trusted).is_err());
        }
    }
    Ok(())
}

#[test]
fn no_primitive_writes_a_read_only_buffer() -> Result<()> {
    for backend in backends() {
        let new = |shape: &[usize], dtype| filled(backend, shape, dtype, 1);
        let frozen = |shape: &[usize], dtype| new(shape, dtype).frozen();
        let (ints, mask) = (new(&[2], DType::Int64), new(&[2], DType::Bool));
        let (floats, cube) = (new(&[2, 2], DType::Float32), new(&[1, 2, 1], DType::Int64));
        let (out, matrix) = (frozen(&[2], DType::Int64), frozen(&[2, 2], DType::Float32));
        let (one, kept) = (Item::new(1_i64), backend.plan_mask(&mask)?);
        let indices = [AxisIndex { positions: &ints, source_axis: 0 }];
        let plan = |base| IndexPlan::new(base, 0, &indices, IndexMode::Raise);
        let segments = backend.plan_segments(Boundaries::Lengths(&ints))?.unwrap();
        let rows = SegmentRows::of_values(&floats, &segments, DType::Float32);
        let scaled = SegmentRows { term: Term::Scaled, per_segment: [Some(&floats), None], ..rows };
        let (fold, empty) = (Fold::Sum, Item::zero(DType::Float32));
        let outcomes = [
            backend.upload([0_u8; 16][..].into(), &out),
            backend.copy(Input::Item(one), &out),
            backend.fill_where(&mask, one, &out),
            backend.arange(one, one, &out),
            backend.map(MapOp::Negative, DType::Int64, &[Input::View(&ints)], &out),
            backend.scan(&Scan { values: &cube, fold, block: 2 }, &cube.frozen()),
            backend.search_sorted(&ints, &ints, false, &out),
            backend.is_in(&ints, &ints, &mask.frozen()),
            backend.matmul(&floats, &floats, &matrix),
            backend.nonzero(&kept, &[2], &out),
            backend.compress(&kept, 1, &ints, &out),
            backend.expand(&kept, 1, &ints, &out),
            backend.gather(&plan(&ints)?, &out),
            backend.scatter(&plan(&out)?, &ints, None),
            backend.segment_reduce(&SegmentReduce { rows, fold, average: false, empty }, &matrix),
            backend.segment_map(&scaled, None, &matrix),
            backend.segment_softmax(&rows, None, &matrix),
            backend.segment_scan(fold, &floats, &segments, false, &matrix),
        ];
        for (nth, outcome) in outcomes.into_iter().enumerate() {
            let message = outcome.expect_err(&format!("primitive {nth} wrote")).to_string();
            assert!(message.contains("read-only"), "primitive {nth}: {message}");
        }
    }
    Ok(())
}

#[test]
fn operands_that_do_not_fit_together_are_refused() -> Result<()> {
    let new = |shape: &[usize], dtype| filled(&Cpu, shape, dtype, 1);
    let floats = |shape: &[usize]| new(shape, DType::Float32);
    assert!(IndexPlan::new(&floats(&[4]), 0, &[], IndexMode::Raise).is_err());

    // The output has the right size, but its axes are too long for the source's strides.
    let kept = Cpu.plan_mask(&new(&[1], DType::Bool))?;
    let from = floats(&[64]).with_layout(Layout::new(&[1, 2, 8], &[0, 64, 4], 0)?)?;
    assert!(is_refused(|| Cpu.compress(&kept, 1, &from, &floats(&[1, 4, 4]))));

    // A surplus axis of length zero leaves the left operand without elements.
    let (hollow, square) = (floats(&[2, 2, 0]), floats(&[2, 2]));
    assert!(is_refused(|| Cpu.matmul(&hollow, &square, &floats(&[2, 2]))));

    // Complex results would overrun a scratch buffer that is sized for real numbers.
    let segments = Cpu.plan_segments(Boundaries::Lengths(&new(&[2], DType::Int64)))?.unwrap();
    let rows = SegmentRows::of_values(&square, &segments, DType::Float32);
    let empty = Item::zero(DType::Complex128);
    let job = SegmentReduce { rows, fold: Fold::Sum, average: false, empty };
    assert!(is_refused(|| Cpu.segment_reduce(&job, &new(&[2, 2], DType::Complex128))));
    Ok(())
}

#[test]
fn an_empty_array_never_shows_what_the_heap_held() -> Result<()> {
    for len in [64, 1000, 100_000] {
        drop(std::hint::black_box(vec![0xab_u8; len]));
        let empty = Blank::new(&[len], DType::UInt8).device(Device::Cpu).empty()?;
        assert!(!empty.to_vec::<u8>()?.contains(&0xab));
    }
    Ok(())
}
