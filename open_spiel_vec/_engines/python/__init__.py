"""The engine that steps OpenSpiel's own Python objects."""
