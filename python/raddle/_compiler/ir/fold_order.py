"""The order in which ``rd.group`` adds values, which the compiler and the interpreter both follow.

A *chain* is a set of a group's values that are added one after another, in the order of their
work-items.
"""

# In a sum, work-item `k` is in chain `k % SUM_CHAINS`. The second half of the chains' totals is
# then added to the first half, until one total is left.
SUM_CHAINS = 16
# In a cumulative sum, work-item `k` is in chain `k // CUMSUM_CHAIN_LENGTH`. Its result is the sum
# of the earlier chains' totals, plus its own chain's running total.
CUMSUM_CHAIN_LENGTH = 32
