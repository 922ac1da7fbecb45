// Computes out[i] = i * step + start. Each work-item takes ITEMS elements.

ARGS

ENTRY(arange) {
    const Args a = ARGUMENTS;
    const int dtype = a.out.dtype;
    const Number start = widen(dtype, word_of(a.start[0], a.start[1]));
    const Number step = widen(dtype, word_of(a.step[0], a.step[1]));
    EACH(item, ITEMS) if (element_index(item) < a.size) {
        const Number i = number_from(INT64, word_of(element_index(item), 0));
        const Word value = narrow(dtype, add(multiply(i, step), start));
        store_item(a.out.at + element_index(item) * size_of(dtype), dtype, value);
    }
}
