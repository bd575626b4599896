"""One generator for each kind of input (see `interface`), and the drawing code that they share.

The gate compares bytes, so they must be the same on every machine. Pixels are therefore made only
with integer operations and with +, -, *, / and square roots, which IEEE 754 fixes to the last bit.
Other functions run in float64, and their results are rounded to a few digits.
"""
