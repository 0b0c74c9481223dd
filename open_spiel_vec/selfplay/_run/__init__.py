"""A call of `train`: its request, its plan, and each rank's session, loop and report."""
