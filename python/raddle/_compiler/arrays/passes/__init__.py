"""The passes over the array IR. Each changes a program in place; ``pipeline`` lists their order."""
