"""Plain NumPy code, run once on symbols, then differentiated and compiled.

`symbols` records the graph, `derivatives` extends it, and `graph` walks it. `operations` turns it
into an operation for kernels, and `sweeps` into a whole loop over points. A function that cannot be
traced enters the graph as one node (`opaque`), and NumPy then runs the loop (`interpreter`).
"""
