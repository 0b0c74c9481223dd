"""Private. Busy envs, argument checks, and the choice of backend."""
