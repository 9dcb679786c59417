"""How the kernels become machine code: numba compiles them once, and later runs load the result without it."""
