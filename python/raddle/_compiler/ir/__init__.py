"""The intermediate representation (IR) and its analyses."""
