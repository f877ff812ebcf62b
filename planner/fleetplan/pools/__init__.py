"""The pools that could be run, what each can carry, and their replay."""
