//! The kernels' sources, each with the headers that it needs.

/// A kernel: the file `kernels/NAME.c`, whose entry point has that name.
#[derive(Debug)]
pub struct Source {
    pub name: &'static str,
    pub parts: &'static [&'static str],
}

macro_rules! sources {
    ($($constant:ident = $name:literal $(+ $header:literal)*;)*) => {
        $(pub static $constant: Source = Source {
            name: $name,
            parts: &[
                include_str!("../../kernels/base.h"),
                $(include_str!(concat!("../../kernels/", $header, ".h")),)*
                include_str!(concat!("../../kernels/", $name, ".c")),
            ],
        };)*
    };
}

sources! {
    BOUNDS = "bounds";
    CLAIM = "claim";
    COUNT_DIGITS = "count_digits";
    COUNT_PIECES = "count_pieces";
    GATHER = "gather" + "dtypes" + "indices";
    MAP = "map" + "dtypes" + "numbers";
    MASKED = "masked" + "group_sum";
    MATMUL = "matmul" + "dtypes" + "numbers";
    PACK_MASK = "pack_mask" + "group_sum";
    PLACE_DIGITS = "place_digits" + "group_sum";
    PREFIX_SUM = "prefix_sum" + "dtypes" + "group_sum";
    RAMP = "ramp" + "dtypes" + "numbers";
    REDUCE = "reduce" + "dtypes" + "numbers";
    RUNS = "runs" + "dtypes" + "numbers";
    SEARCH_SORTED = "search_sorted" + "dtypes" + "keys";
    SEGMENT_REDUCE = "segment_reduce" + "dtypes" + "numbers" + "indices" + "segments";
    SEGMENT_SCAN = "segment_scan" + "dtypes" + "numbers";
    SEGMENT_SOFTMAX = "segment_softmax" + "dtypes" + "numbers" + "indices" + "segments";
    SEGMENT_SPREAD = "segment_spread" + "dtypes" + "numbers" + "indices" + "segments";
    SLOTS = "slots" + "dtypes" + "indices";
    SORT_KEYS = "sort_keys" + "dtypes" + "keys";
    SURVEY = "survey";
    TRANSFER = "transfer";
    TRANSPOSE = "transpose";
}
