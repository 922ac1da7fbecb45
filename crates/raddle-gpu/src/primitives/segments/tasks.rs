//! Reducing, spreading and scanning the rows of segments.

use raddle_core::{
    AxisIndex, Backend, DType, Fold, IndexMode, IndexPlan, Item, MapOp, Result, SegmentPlan,
};
use raddle_core::{SegmentReduce, SegmentRows, Term, View, ensure, interleaved_rows};

use crate::Gpu;
use crate::primitives::index::gather::Record;
use crate::runtime::launch::arguments::Launch;
use crate::runtime::launch::sources::{
    SEGMENT_MAP, SEGMENT_REDUCE, SEGMENT_SCAN, SEGMENT_SOFTMAX, Source,
};
use crate::runtime::launch::walk::{widest, with_steps};

/// From this mean length on, narrow rows are read by a team, side by side. Shorter segments lie
/// close enough together for one work-item each.
const TEAM_LENGTH: usize = 32;

/// How the jobs of `segments.h` are shared out.
#[derive(Clone, Copy)]
struct Schedule {
    team: usize,
    only_long: bool,
}

fn elements(rows: &SegmentRows<'_>) -> usize {
    rows.segments.rows().max(rows.segments.count()).saturating_mul(rows.width)
}

/// Launches a kernel over `segments.h`, once `add_own` has given the rest of its arguments.
fn launch(
    gpu: &Gpu,
    source: &'static Source,
    rows: &SegmentRows<'_>,
    Schedule { team, only_long }: Schedule,
    out: &View,
    add_own: impl FnOnce(&mut Launch<'_>),
) -> Result<()> {
    let SegmentRows { segments, width, accumulator, values, .. } = *rows;
    let (long, indices) = (segments.long(), rows.indices.filter(|_| values.is_some()));
    let [row_stride, column_stride] =
        values.map_or([0; 2], |values| [0, 1].map(|axis| values.strides()[axis]));
    let table_rows = values.map_or(0, |values| values.shape()[0]);
    ensure!(
        indices.is_none_or(|indices| indices.size() == 0) || table_rows > 0,
        Index,
        "the table has no rows"
    );
    assert!(
        out.is_c_contiguous() && values.is_some() == rows.term.reads(raddle_core::TermInput::X)
    );
    assert!(values.is_none() || indices.map_or(table_rows, View::size) == segments.rows());

    let largest = values
        .map_or(0, |values| values.dtype().size())
        .max(out.dtype().size())
        .max(accumulator.size() / 2);
    let lanes = widest(16 / largest, |lanes| {
        let is_packed = |values: &View| {
            let size = values.dtype().size();
            column_stride == size as isize
                && with_steps(values.address(), [(table_rows, row_stride)])
                    .is_multiple_of(lanes * size)
        };
        team == 1
            && gpu.specializes(elements(rows))
            && width.is_multiple_of(lanes)
            && out.address().is_multiple_of(16)
            && values.is_none_or(is_packed)
    });
    let pieces = long.map_or(0, |long| long.pieces.rows());
    let jobs = pieces + if only_long { 0 } else { segments.count() };
    let per_job = if team > 1 { 8 } else { width / lanes };
    let record = indices.map(|_| Record::new(gpu)).transpose()?;

    let is_float = accumulator.is_inexact();
    let mut launch = gpu.kernel(source, elements(rows));
    add_own(&mut launch);
    launch
        .computes_in(accumulator)
        .terms(Term::ALL.iter().copied().filter(|term| term.takes_integers() || is_float))
        .define("LANES", lanes)
        .items(1)
        .typed("out", out)
        .pointer("record", record.as_ref().map(|record| &record.0))
        .nested("Schedule", "schedule", |schedule| {
            schedule
                .number("", jobs)
                .number("", pieces)
                .number("", long.map_or(0, |long| long.ids.size()));
            schedule
                .knob("", team)
                .divisor("", per_job)
                .divisor("", width / lanes)
                .list("", segments.offsets());
            schedule
                .list("", long.map(|long| &long.ids))
                .list("", long.map(|long| long.pieces.offsets()))
        })
        .nested("Rows", "rows", |fields| {
            fields.knob("", rows.term as usize).number("", width).number("", column_stride);
            fields.number("", indices.map_or(0, |indices| indices.strides()[0])).typed("", values);
            fields.axis("", indices, table_rows, row_stride);
            fields
                .list("", rows.per_segment[0])
                .list("", rows.per_segment[1])
                .list("", rows.weights)
        })
        .run(jobs.saturating_mul(per_job))?;
    ensure!(
        record.map_or(Ok(true), |record| record.is_clean(gpu))?,
        Index,
        "an index is out of bounds"
    );
    Ok(())
}

pub fn reduce(gpu: &Gpu, job: &SegmentReduce<'_>, out: &View) -> Result<()> {
    let mut job = *job;
    // The extremes of 32-bit integers are planned in float64, which some devices lack.
    if job.rows.term == Term::Value
        && matches!(job.fold, Fold::Min | Fold::Max)
        && out.dtype().is_integer()
        && job.rows.accumulator == DType::Float64
    {
        job.rows.accumulator = DType::Int64;
    }
    let totals = job.average.then(|| job.rows.segments.offsets());
    Sink { fold: job.fold, empty: job.empty, totals, out }.reduce(gpu, &job.rows, None, false)
}

/// How a reduction ends, however many levels of pieces it takes.
struct Sink<'a> {
    fold: Fold,
    empty: Item,
    /// The offsets that a mean is taken by.
    totals: Option<&'a View>,
    out: &'a View,
}

impl Sink<'_> {
    /// `targets` has the row of `out` for each segment, unless that is its own number.
    fn reduce(
        &self,
        gpu: &Gpu,
        rows: &SegmentRows<'_>,
        targets: Option<&View>,
        only_long: bool,
    ) -> Result<()> {
        let SegmentRows { segments, width, accumulator, .. } = *rows;
        let turns = interleaved_rows(width);
        let is_short = !only_long && segments.rows() < TEAM_LENGTH * segments.count();
        let team = if is_short && gpu.specializes(elements(rows)) { 1 } else { turns };
        let matrix = |long: &raddle_core::LongSegments| {
            View::allocate(gpu.leaked(), &[long.pieces.rows(), width], accumulator)
        };
        let partials = segments.long().map(matrix).transpose()?;
        launch(gpu, &SEGMENT_REDUCE, rows, Schedule { team, only_long }, self.out, |launch| {
            launch.define("IN_TEAMS", (team > 1).into()).define("OWN", turns / team).batch(8);
            launch
                .knob("fold", self.fold as usize)
                .item("empty", self.empty)
                .pointer("partials", partials.as_ref());
            launch.list("targets", targets).list("totals", self.totals);
        })?;

        let (Some(long), Some(partials)) = (segments.long(), partials) else { return Ok(()) };
        let mut ids = long.ids.clone();
        if let Some(targets) = targets {
            ids = gpu.vector(ids.size(), DType::Int64)?;
            let picks = [AxisIndex { positions: &long.ids, source_axis: 0 }];
            gpu.gather(&IndexPlan::new(targets, 0, &picks, IndexMode::Raise)?, &ids)?;
        }
        self.reduce(
            gpu,
            &SegmentRows::of_values(&partials, &long.pieces, accumulator),
            Some(&ids),
            false,
        )
    }
}

pub fn spread(gpu: &Gpu, rows: &SegmentRows<'_>, places: Option<&View>, out: &View) -> Result<()> {
    let schedule = Schedule { team: interleaved_rows(rows.width), only_long: false };
    launch(gpu, &SEGMENT_MAP, rows, schedule, out, |launch| {
        launch.batch(4).list("places", places);
    })
}

pub fn softmax(gpu: &Gpu, rows: &SegmentRows<'_>, places: Option<&View>, out: &View) -> Result<()> {
    let of_long = |fold, rows: &SegmentRows<'_>| {
        let out =
            View::allocate(gpu.leaked(), &[rows.segments.count(), rows.width], rows.accumulator)?;
        Sink { fold, empty: Item::zero(rows.accumulator), totals: None, out: &out }
            .reduce(gpu, rows, None, true)?;
        Ok::<_, raddle_core::Error>(out)
    };
    let maxima = rows.segments.long().map(|_| of_long(Fold::Max, rows)).transpose()?;
    let exp = SegmentRows { term: Term::Exp, per_segment: [maxima.as_ref(), None], ..*rows };
    let sums = rows.segments.long().map(|_| of_long(Fold::Sum, &exp)).transpose()?;
    let rows = SegmentRows { per_segment: [maxima.as_ref(), sums.as_ref()], ..*rows };
    launch(gpu, &SEGMENT_SOFTMAX, &rows, Schedule { team: 1, only_long: false }, out, |launch| {
        launch.batch(4).list("places", places);
    })
}

pub fn scan(
    gpu: &Gpu,
    fold: Fold,
    values: &View,
    segments: &SegmentPlan,
    reverse: bool,
    out: &View,
) -> Result<()> {
    assert!(values.is_c_contiguous() && out.is_c_contiguous() && values.dtype() == out.dtype());
    assert!(
        values.shape() == out.shape() && values.shape()[0] == segments.rows() && out.size() > 0
    );
    let width = values.size() / segments.rows();
    gpu.kernel(&SEGMENT_SCAN, out.size())
        .operation(Some(if fold == Fold::Sum { MapOp::Add } else { MapOp::Multiply }), out.dtype())
        .items(1)
        .batch(8)
        .dtype("dtype", Some(out.dtype()))
        .pointer("values", values)
        .pointer("out", out)
        .list("offsets", segments.offsets())
        .number("count", segments.count())
        .divisor("width", width)
        .knob("reverse", reverse)
        .run(segments.count().saturating_mul(width))
}
