// Finds the last position that picks each slot.

ARGS

ENTRY(find_last_writes) {
    const Args a = ARGUMENTS;
    Index slots[ITEMS];
    EACH(item, ITEMS) slots[item] = (Index)list_get(a.slots, least(element(item), a.size - 1));
    EACH(item, ITEMS) if (element(item) < a.size) {
        atomic_max((GLOBAL u32*)a.winners + slots[item], (u32)element(item));
    }
}
