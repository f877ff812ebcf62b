"""Tables too large to hold as text, a block of rows at a time: CSV, JSON and Parquet.

Arrow parses the rows that are plain. The others are parsed one by one, by the same code as small
tables, which knows titles, totals and gaps, and can name the line of a fault.
"""

from fleetplan.inputs.streams.blocks import Block, Stream
from fleetplan.inputs.streams.formats import open_stream

__all__ = ["Block", "Stream", "open_stream"]
