"""The functions of NumPy that scripts use, composed from the primitives and the compiler."""
