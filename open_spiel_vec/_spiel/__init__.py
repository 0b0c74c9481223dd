"""Private. All that the library knows of OpenSpiel."""
