"""What the compiled kernels share: how they are compiled, and the form in which columns reach them."""
