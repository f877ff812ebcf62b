"""A comparison in words, as a table, as a page and as a workbook."""
