"""What needs the tracer, and so is imported only by the fits that use it."""
