"""Whether linear rows give conditions (5) and (6), decided in exact arithmetic. docs/theory.md has the argument."""
