"""`plan.xlsx`: its sheets, and the writer that they share with a comparison's."""
