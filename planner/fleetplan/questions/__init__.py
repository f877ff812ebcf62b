"""The buyer's questions: which option is cheapest, why this fleet, and how much it carries."""
