# The CPU kernels, compiled once per instruction set.
