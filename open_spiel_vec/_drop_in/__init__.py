"""Private. All that only AsyncVectorEnv's TimeSteps need."""
