"""Private. A backend decides where blocks of envs run, and knows no game."""
